//! Teams and their collectives.

use std::ffi::c_int;

use super::arguments::handle;
use super::status::{boundary, query};
use crate::{Job, Team};

/// An ordered set of ranks. All members call its collectives in the same order. If they disagree
/// on a call, or one passes a bad argument, all get an error and the team stays usable.
pub struct sateen_team {
    pub(super) team: Team,
    /// Set in the team that `sateen_init` gave.
    pub(super) job: Option<Job>,
}

impl From<Job> for sateen_team {
    fn from(job: Job) -> Self {
        Self { team: job.world().clone(), job: Some(job) }
    }
}

/// This process's rank in the team, from 0; -1 for a null team.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_team_rank(team: *const sateen_team) -> c_int {
    // SAFETY: the C contract.
    query("sateen_team_rank", -1, || unsafe { Ok(handle(team, "team")?.team.rank() as c_int) })
}

/// The number of ranks; -1 for a null team.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_team_size(team: *const sateen_team) -> c_int {
    // SAFETY: the C contract.
    query("sateen_team_size", -1, || unsafe { Ok(handle(team, "team")?.team.size() as c_int) })
}

/// Returns once every member has called it. Collective. It completes no operation: flush first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_barrier(team: *mut sateen_team) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_barrier", || unsafe { handle(team, "team")?.team.barrier() })
}
