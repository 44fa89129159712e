//! Making, querying and freeing teams.

use std::ffi::{CString, c_int};
use std::sync::OnceLock;

use sateen::raw::refuse;
use sateen::{Job, Level, Result, Team};

use crate::arguments::{Output, array, handle, on_all, rank_from, take};
use crate::constants::LEVEL;
use crate::status::query;

/// The colour of a member that joins no team in a split.
pub const SATEEN_NO_COLOUR: i64 = -1;

/// A level of the machine's hierarchy: a SATEEN_LEVEL_* constant.
pub type sateen_level = u32;

/// Ranks on one host.
pub const SATEEN_LEVEL_HOST: sateen_level = 0x15_5a01;
/// Ranks on one NUMA node of one host.
pub const SATEEN_LEVEL_NUMA_NODE: sateen_level = 0x15_5a02;

/// An ordered set of ranks. All members call its collectives in the same order. If they disagree
/// on a call, or one passes a bad argument, all get an error and the team stays usable.
pub struct sateen_team {
    pub(crate) team: Team,
    /// Set in the team that `sateen_init` gave.
    pub(crate) job: Option<Job>,
    /// Keeps the text that `sateen_provider` gave.
    pub(crate) provider: OnceLock<CString>,
}

impl From<Job> for sateen_team {
    fn from(job: Job) -> Self {
        Self { team: job.world().clone(), job: Some(job), provider: OnceLock::new() }
    }
}

impl From<Team> for sateen_team {
    fn from(team: Team) -> Self {
        Self { team, job: None, provider: OnceLock::new() }
    }
}

fn colour_from(colour: i64) -> Result<Option<u64>> {
    if colour < 0 && colour != SATEEN_NO_COLOUR {
        refuse!(Argument, "{colour} is not a colour; use 0 or more, or SATEEN_NO_COLOUR");
    }
    Ok(u64::try_from(colour).ok())
}

fn level_from(level: sateen_level) -> Result<Level> {
    match level {
        SATEEN_LEVEL_HOST => Ok(Level::Host),
        SATEEN_LEVEL_NUMA_NODE => Ok(Level::NumaNode),
        _ => Err(LEVEL.refusal(level)),
    }
}

/// The body of a split. A member with a bad argument sends its error in place of its choice.
///
/// # Safety
/// The C contract.
unsafe fn divide<C>(
    team: *const sateen_team,
    choice: Result<C>,
    out: *mut *mut sateen_team,
    split: impl FnOnce(&Team, C) -> Result<Option<Team>>,
) -> Result<()> {
    // SAFETY: as the caller promises.
    let (team, out) = unsafe { (&handle(team, "team")?.team, Output::new(out, "out")) };
    let (choice, out) = on_all(team, || Ok((choice?, out?)))?;
    match split(team, choice)? {
        Some(team) => out.give(team.into()),
        None => out.set(std::ptr::null_mut()),
    }
    Ok(())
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

calls!(
    /// Gives the rank in the whole job of the member `rank`.
    fn sateen_team_world_rank(team: *const sateen_team, rank: c_int, world_rank: *mut c_int) {
        let found = handle(team, "team")?.team.world_rank(rank_from(rank)?)?;
        Output::new(world_rank, "world_rank").map(|out| out.set(found as c_int))
    }

    /// Gives the rank in the team of a rank of the whole job, or -1 if that is not a member.
    fn sateen_team_rank_of(team: *const sateen_team, world_rank: c_int, rank: *mut c_int) {
        let found = handle(team, "team")?.team.rank_of(rank_from(world_rank)?);
        Output::new(rank, "rank").map(|out| out.set(found.map_or(-1, |rank| rank as c_int)))
    }

    /// Makes the team of `count` of the `ranks` of `parent`, in that order, as MPI_Comm_create_group
    /// makes a communicator. Collective over them alone, with the same list and `tag`; the others do not
    /// call. Calls that threads make at the same time need different tags, in the whole job.
    fn sateen_team_from_ranks(
        parent: *mut sateen_team,
        count: usize,
        ranks: *const c_int,
        tag: u32,
        out: *mut *mut sateen_team,
    ) {
        let ranks = array(ranks, count, "ranks")?.iter().map(|&rank| rank_from(rank));
        let team =
            handle(parent, "parent")?.team.from_ranks(&ranks.collect::<Result<Vec<_>>>()?, tag)?;
        team.together(|| Output::new(out, "out")).map(|out| out.give(team.into()))
    }

    /// Splits the team into one for each colour from 0, ordered by key and then by present rank.
    /// Collective. SATEEN_NO_COLOUR gives NULL.
    fn sateen_team_split(
        team: *mut sateen_team,
        colour: i64,
        key: i64,
        out: *mut *mut sateen_team,
    ) {
        divide(team, colour_from(colour), out, |team, colour| team.split(colour, key))
    }

    /// Gives the members that share this rank's host or NUMA node, in their present order. Collective.
    fn sateen_team_split_by(
        team: *mut sateen_team,
        level: sateen_level,
        out: *mut *mut sateen_team,
    ) {
        divide(team, level_from(level), out, |team, level| team.split_by(level).map(Some))
    }

    /// Gives the team of the first member on each host or NUMA node, and NULL to the others.
    /// Collective.
    fn sateen_team_leaders(
        team: *mut sateen_team,
        level: sateen_level,
        out: *mut *mut sateen_team,
    ) {
        divide(team, level_from(level), out, Team::leaders)
    }

    /// Frees a team other than the whole job's. Not collective. Its windows and forests go on working.
    fn sateen_team_free(team: *mut sateen_team) {
        if handle(team, "team")?.job.is_some() {
            refuse!(Argument, "this is the team of the whole job; end it with sateen_finalize");
        }
        take(team, "team").map(drop)
    }
);
