//! The job, its teams and their collectives.

use std::ffi::{c_int, c_void};
use std::ptr::slice_from_raw_parts_mut;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes};
use sateen::raw::{Collective, Combiner, IdleThreads, Parts};
use sateen::{Error, ErrorKind, Job};

use crate::array::{Array, naturals};
use crate::waiting::{call_back, op_named, wait, wait_together};

/// The jobs that have not been finalised, by their numbers.
static JOBS: Mutex<Vec<Option<Job>>> = Mutex::new(Vec::new());

fn jobs() -> MutexGuard<'static, Vec<Option<Job>>> {
    JOBS.lock().unwrap_or_else(PoisonError::into_inner)
}

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// After a failure the other ranks may never come, so this one leaves as if it had died.
extern "C" fn finalize_at_exit(status: c_int, _: *mut c_void) {
    for job in
        JOBS.try_lock().iter_mut().flat_map(|jobs| jobs.drain(..)).flatten().filter(|_| status == 0)
    {
        // A forked child's is not open.
        if let Some(error) = job.finalize().err().filter(|error| error.kind() != ErrorKind::Closed)
        {
            eprintln!("sateen: {error}");
        }
    }
}

#[pyclass(frozen, module = "sateen._native")]
pub struct Team {
    pub team: sateen::Team,
    /// Its job's number, if it is a world.
    job: Option<usize>,
}

impl Team {
    fn of(job: Job) -> Self {
        static AT_EXIT: Once = Once::new();
        // SAFETY: Python never unloads a module's library.
        AT_EXIT.call_once(|| _ = unsafe { on_exit(finalize_at_exit, std::ptr::null_mut()) });
        let (team, mut jobs) = (job.world().clone(), jobs());
        jobs.push(Some(job));
        Self { team, job: Some(jobs.len() - 1) }
    }

    /// The collective `kind` on these arrays, if they hold what it reads and writes.
    fn describe(
        &self,
        kind: &str,
        [source, target]: [&Array; 2],
        root: usize,
        op: &str,
    ) -> PyResult<Collective<'static>> {
        let (members, is_root) = (self.team.size(), root == self.team.rank());
        let [mine, data] =
            [source, target].map(|array| slice_from_raw_parts_mut(array.start(), array.bytes()));
        let combiner = || {
            let op = op_named(op)?;
            target.item.require_for(op)?;
            Combiner::new(target.item.primitive(), op).map_err(crate::waiting::raise)
        };
        let parts = |part: usize, whole: usize, is_used: bool| match part.checked_mul(members)
            == Some(whole)
            || !is_used
        {
            true => Ok(Parts::Equal(part)),
            false => Err(PyValueError::new_err(format!(
                "the array does not have one part for each of {members} ranks"
            ))),
        };
        Ok(match kind {
            "broadcast" => Collective::Broadcast { root, data },
            "all_reduce" => Collective::AllReduce { data, combiner: combiner()? },
            "reduce" => Collective::Reduce { root, data, combiner: combiner()? },
            "scan" => Collective::Scan { data, combiner: combiner()?, is_exclusive: false },
            "all_gather" => Collective::AllGather {
                mine: mine.cast(),
                all: data.cast(),
                parts: parts(mine.len(), data.len(), true)?,
            },
            "gather" => Collective::Gather {
                root,
                mine,
                all: data.cast(),
                parts: parts(mine.len(), data.len(), is_root)?,
            },
            "scatter" => Collective::Scatter {
                root,
                all: mine.cast(),
                parts: parts(data.len(), mine.len(), is_root)?,
                mine: data,
            },
            _ => {
                let sent = parts(mine.len() / members, data.len(), true)?;
                Collective::AllToAll {
                    source: mine.cast(),
                    sent,
                    target: data.cast(),
                    received: sent,
                }
            }
        })
    }
}

#[pymethods]
impl Team {
    #[staticmethod]
    fn join(py: Python<'_>) -> PyResult<Self> {
        wait(py, None, Job::init).map(Self::of)
    }

    /// `all_gather(mine)` gives all ranks' bytes in a row.
    #[staticmethod]
    fn join_through(
        py: Python<'_>,
        rank: usize,
        size: usize,
        all_gather: Py<PyAny>,
    ) -> PyResult<Self> {
        let gather = |mine: &[u8], all: &mut [u8]| {
            Python::attach(|py| {
                match all_gather
                    .bind(py)
                    .call1((PyBytes::new(py, mine),))?
                    .cast::<PyBytes>()?
                    .as_bytes()
                {
                    given if given.len() != all.len() => {
                        Err(PyValueError::new_err("it gave the wrong number of bytes"))
                    }
                    given => {
                        all.copy_from_slice(given);
                        Ok(())
                    }
                }
            })
        };
        wait(py, None, || Job::from_all_gather(rank, size, gather)).map(Self::of)
    }

    fn set_idle_hook(&self, hook: Option<Py<PyAny>>, on_any_thread: bool) {
        let threads = if on_any_thread { IdleThreads::All } else { IdleThreads::Caller };
        match hook {
            Some(hook) => {
                self.team.set_idle_hook(threads, move || call_back(|py| hook.call0(py).map(drop)))
            }
            None => self.team.clear_idle_hook(),
        }
    }

    #[getter]
    fn rank(&self) -> usize {
        self.team.rank()
    }

    #[getter]
    fn size(&self) -> usize {
        self.team.size()
    }

    fn finalize(&self, py: Python<'_>) -> PyResult<()> {
        let job = self.job.and_then(|number| jobs().get_mut(number)?.take());
        wait(py, None, || job.map_or(Ok(()), Job::finalize))
    }

    fn abort(&self, py: Python<'_>, status: i32) {
        py.detach(|| self.team.abort(status))
    }

    fn split(&self, py: Python<'_>, colour: Option<u64>, key: i64) -> PyResult<Option<Self>> {
        Ok(wait(py, None, || self.team.split(colour, key))?.map(|team| Self { team, job: None }))
    }

    fn barrier(&self, py: Python<'_>) -> PyResult<()> {
        wait(py, None, || self.team.default_context().flush().and(self.team.barrier()))
    }

    /// Stands in for this rank's collective call, and fails it on the others.
    fn refuse(&self, py: Python<'_>, cause: &str) {
        drop(wait(py, None, || {
            self.team.together::<()>(|| Err(Error::new(ErrorKind::Argument, cause)))
        }));
    }

    fn collective(
        &self,
        kind: &str,
        source: &Bound<'_, PyAny>,
        target: &Bound<'_, PyAny>,
        root: usize,
        op: &str,
    ) -> PyResult<()> {
        let is_written = kind != "broadcast" || root != self.team.rank();
        let arrays = Array::hold_row(source, false)
            .and_then(|source| Ok([source, Array::hold_row(target, is_written)?]));
        let described = match &arrays {
            Ok(arrays) => self.describe(kind, arrays.each_ref(), root, op),
            Err(exception) => Err(exception.clone_ref(source.py())),
        };
        // SAFETY: `describe` has checked the sizes, and the arrays are held.
        wait_together(source.py(), described, |collective| unsafe { self.team.run(collective) })
    }

    /// The bytes of the records that come.
    fn exchange<'py>(
        &self,
        records: &Bound<'py, PyAny>,
        size: usize,
        owners: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyByteArray>> {
        let (py, mut received) = (records.py(), Vec::<u8>::new());
        let held =
            naturals(owners, "owners").and_then(|owners| match Array::hold_row(records, false)? {
                records if size.checked_mul(owners.len()) == Some(records.bytes()) => {
                    Ok((records, owners))
                }
                _ => Err(PyValueError::new_err("give one owner for each record")),
            });
        let room = |count: usize| match received.try_reserve_exact(count.saturating_mul(size)) {
            Ok(()) => Ok(received.as_mut_ptr()),
            Err(cause) => Err(Error::new(ErrorKind::System, cause)),
        };
        let given = held
            .as_ref()
            .map(|(records, owners)| (records.start().cast_const(), size, &owners[..]));
        // SAFETY: there is a record for each owner, and on success the room is filled.
        unsafe {
            let count = wait_together(py, given.map_err(|it| it.clone_ref(py)), |given| {
                self.team.exchange_bytes(given, room)
            })?;
            received.set_len(count * size);
        }
        PyByteArray::new_with(py, received.len(), |bytes| {
            bytes.copy_from_slice(&received);
            Ok(())
        })
    }
}
