//! Jobs under other projects' launchers. Each function says that the test is skipped without its own.

use crate::{Lack, Launch, job, needs_hosts, needs_program, repository, skip};

pub fn mpich(ranks: usize) -> Option<Launch> {
    needs_program("mpiexec.hydra").then(|| job(ranks).launcher(["mpiexec.hydra"]))
}

/// `TEST_MPIRUN` names another `mpirun`.
pub fn open_mpi(ranks: usize) -> Option<Launch> {
    let mpirun = std::env::var("TEST_MPIRUN").unwrap_or("mpirun.openmpi".into());
    let words = [&mpirun, "--allow-run-as-root", "--oversubscribe"];
    needs_program(&mpirun).then(|| job(ranks).launcher(words))
}

/// Under `srun --mpi=PLUGIN`, on a cluster of its own.
pub fn slurm(ranks: usize, plugin: &str) -> Option<Launch> {
    if !rustix::process::geteuid().is_root() {
        skip(Lack::Kernel, "Slurm's daemons need root");
        return None;
    }
    let script = repository().join("testkit/helpers/slurm.sh");
    let words = [script.to_str()?, "--overcommit", &format!("--mpi={plugin}")];
    (needs_program("srun") && needs_hosts()).then(|| job(ranks).launcher(words))
}
