//! A process's place among the ranks of its host. Launchers tell it, so a device can be opened
//! before the job is joined.

/// Those of an inner launcher come first, since ranks inherit an outer one's too.
const VARIABLES: [&str; 7] = [
    // MPICH, Intel MPI and `sateen run`.
    "MPI_LOCALRANKID",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "JSM_NAMESPACE_LOCAL_RANK",
    "FLUX_TASK_LOCAL_ID",
    "PALS_LOCAL_RANKID",
    "SLURM_LOCALID",
];

/// From 0, which is also the answer without a launcher.
pub(crate) fn local_rank() -> usize {
    VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.parse().ok()).unwrap_or(0)
}
