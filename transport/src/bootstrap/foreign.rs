//! Recognises launchers that offer neither PMI-1 nor PMIx, under which N tasks would otherwise run
//! as N jobs of one rank.

use crate::{Result, refuse};

/// What a variable's value says about the job.
enum Sign {
    /// The number of tasks. One task is a whole job.
    Size,
    /// The task's rank. Other variables may tell that the task is alone.
    Rank,
    /// Only that the launcher is there.
    Present,
}

const USE_PMI: &str = "start it with a launcher that offers PMI-1 or PMIx";

/// Variable, its meaning, the launcher that sets it, and the remedy.
const LAUNCHERS: &[(&str, Sign, &str, &str)] = &[
    ("PMI_PORT", Sign::Present, "a launcher that offers PMI on a port", "leave out `-pmi-port`"),
    ("OMPI_COMM_WORLD_SIZE", Sign::Size, "Open MPI without PMIx", "use Open MPI 3 or later"),
    ("MV2_COMM_WORLD_SIZE", Sign::Size, "MVAPICH's mpirun_rsh", "use MVAPICH's `mpiexec`"),
    ("SLURM_STEP_NUM_TASKS", Sign::Size, "Slurm", "use `srun --mpi=pmi2` or `srun --mpi=pmix`"),
    ("PALS_RANKID", Sign::Rank, "Cray PALS", "use `mpiexec --pmi=pmix`"),
    ("ALPS_APP_PE", Sign::Present, "Cray's aprun", USE_PMI),
    ("FLUX_JOB_SIZE", Sign::Size, "Flux", "use `flux run -o pmi=simple`"),
    ("JSM_NAMESPACE_SIZE", Sign::Size, "IBM's jsrun", USE_PMI),
    ("PMI_SIZE", Sign::Size, "a launcher that sets no PMI_FD", USE_PMI),
];

/// Where a launcher that imitates Cray PALS tells the number of tasks, innermost first.
const SIZES: [&str; 3] = ["PMI_SIZE", "FLUX_JOB_SIZE", "SLURM_STEP_NUM_TASKS"];

/// Fails if the environment, read through `variable`, shows that this is one task of several.
pub(super) fn refuse_other_launchers(variable: impl Fn(&str) -> Option<String>) -> Result<()> {
    for (name, sign, launcher, remedy) in LAUNCHERS {
        let Some(value) = variable(name) else { continue };
        let alone = match sign {
            Sign::Size => value.trim() == "1",
            Sign::Rank => {
                let size = SIZES.into_iter().find_map(&variable);
                // The size may be inherited from an outer launcher, so PALS's own must agree.
                value.trim() == "0"
                    && size.is_some_and(|size| size.trim() == "1")
                    && variable("PALS_LOCAL_SIZE").is_none_or(|size| size.trim() == "1")
            }
            Sign::Present => false,
        };
        if !alone {
            refuse!(
                Launcher,
                "this process was started by {launcher} ({name}={value}) in a way that Sateen \
                 cannot join: {remedy}, or start the job from an MPI communicator or an all-gather \
                 callback. To run alone, unset {name}"
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Result<()> {
        refuse_other_launchers(|asked| (asked == name).then(|| value.to_owned()))
    }

    #[test]
    fn one_task_of_several_is_refused_with_the_remedy() {
        let message = with("SLURM_STEP_NUM_TASKS", "4").unwrap_err().to_string();
        assert!(message.contains("--mpi=pmi2"), "{message}");
        assert!(with("PALS_RANKID", "1").is_err());
        assert!(with("PALS_RANKID", "0").is_err(), "the first of an unknown number");
    }

    #[test]
    fn a_size_inherited_from_slurm_does_not_outweigh_that_of_pals() {
        for (local_size, alone) in [(None, true), (Some("1"), true), (Some("4"), false)] {
            let outcome = refuse_other_launchers(|name| match name {
                "PALS_RANKID" => Some("0".into()),
                "SLURM_STEP_NUM_TASKS" => Some("1".into()),
                "PALS_LOCAL_SIZE" => local_size.map(str::to_owned),
                _ => None,
            });
            assert_eq!(outcome.is_ok(), alone);
        }
    }

    #[test]
    fn a_single_task_or_a_batch_script_runs_alone() {
        assert!(with("SLURM_STEP_NUM_TASKS", "1").is_ok());
        assert!(with("SLURM_NTASKS", "4").is_ok());
    }
}
