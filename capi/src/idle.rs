//! The idle hook.

use std::ffi::c_void;

use sateen::raw::IdleThreads;

use crate::arguments::handle;
use crate::constants::IDLE_THREADS;
use crate::team::sateen_team;

/// The threads whose waits call an idle hook: a SATEEN_IDLE_* constant.
pub type sateen_idle_threads = u32;

/// All of the program's, perhaps at once.
pub const SATEEN_IDLE_ALL_THREADS: sateen_idle_threads = 0x17_5a01;
/// The one that set the hook.
pub const SATEEN_IDLE_CALLER: sateen_idle_threads = 0x17_5a02;
/// The one that set the hook, and only while the others are the idle helpers of libraries.
pub const SATEEN_IDLE_ALONE: sateen_idle_threads = 0x17_5a03;

/// Lets another runtime make progress. It does not block, nor make a collective call or an exchange.
pub type sateen_idle_hook = Option<unsafe extern "C" fn(user: *mut c_void)>;

calls!(
    /// Has the job's waits call `hook` with `user`, in place of any earlier one: about every millisecond
    /// or more often, once a wait has lasted 30 microseconds. NULL removes it. Not collective.
    fn sateen_set_idle_hook(
        team: *mut sateen_team,
        threads: sateen_idle_threads,
        hook: sateen_idle_hook,
        user: *mut c_void,
    ) {
        let (team, user) = (&handle(team, "team")?.team, user.expose_provenance());
        let Some(hook) = hook else {
            team.clear_idle_hook();
            return Ok(());
        };
        let threads = match threads {
            SATEEN_IDLE_ALL_THREADS => IdleThreads::All,
            SATEEN_IDLE_CALLER => IdleThreads::Caller,
            SATEEN_IDLE_ALONE => IdleThreads::Alone,
            _ => return Err(IDLE_THREADS.refusal(threads)),
        };
        team.set_idle_hook(threads, move || hook(std::ptr::with_exposed_provenance_mut(user)));
        Ok(())
    }
);
