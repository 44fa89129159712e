//! Notices an Open MPI program. It needs PMIx, and without that starts as a job of one rank in silence.
//!
//! Open MPI is asked to report its parameters to a file, which it does in `MPI_Init`, under a heading
//! with the size of its job. That sees through wrapper scripts and interpreters, and passes over a
//! program that only links the library.

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::time::Duration;

pub const NOTICE: &str = "warning: the program has started Open MPI, which cannot join this \
    launcher, so each rank is an MPI job of one rank; start it with Open MPI's `mpirun`";

/// How often to look for the report.
pub const PERIOD: Duration = Duration::from_millis(500);

const WHAT: &str = "OMPI_MCA_mpi_show_mca_params";
const WHERE: &str = "OMPI_MCA_mpi_show_mca_params_file";

/// The file, which exists only once Open MPI has started.
pub struct Report(PathBuf);

impl Report {
    /// `None` if the user has asked for a report of their own.
    pub fn ask() -> Option<Self> {
        let name = format!("sateen-run-{:016x}", RandomState::new().hash_one(()));
        let file = std::path::absolute(std::env::temp_dir().join(name)).ok()?;
        [WHAT, WHERE].iter().all(|name| std::env::var_os(name).is_none()).then(|| Self(file))
    }

    /// For the ranks' environment.
    pub fn variables(&self) -> [(&str, &std::ffi::OsStr); 2] {
        // The shortest report: the parameters that the program has set by calls.
        [(WHAT, "api".as_ref()), (WHERE, self.0.as_ref())]
    }

    /// A larger job is one that a rank has started with `mpirun`.
    pub fn shows_a_job_of_one(&self) -> bool {
        std::fs::read_to_string(&self.0).is_ok_and(|text| text.contains("out of a total of 1)"))
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}
