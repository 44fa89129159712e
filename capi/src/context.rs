//! Contexts, so that threads communicate without sharing a lock.

use sateen::Context;
use sateen::raw::Stop;

use crate::arguments::{Output, handle, take};
use crate::team::sateen_team;

/// An independent stream of operations, with its own lock, rings and fabric endpoint. Order, fences
/// and flushes hold within one context; atomicity holds across all.
pub struct sateen_context {
    pub(crate) context: Context,
}

calls!(
    /// Makes a context for any window of the job that `team` is in. Not collective.
    fn sateen_context_create(team: *mut sateen_team, out: *mut *mut sateen_context) {
        let (team, out) = (handle(team, "team")?, Output::new(out, "out")?);
        Context::new(&team.team).map(|context| out.give(sateen_context { context }))
    }

    /// Gives a new handle to this rank's default context, which every window starts on.
    fn sateen_context_default(team: *mut sateen_team, out: *mut *mut sateen_context) {
        let context = handle(team, "team")?.team.default_context().clone();
        Output::new(out, "out").map(|out| out.give(sateen_context { context }))
    }

    /// Waits until the context's earlier operations, on every window and rank, are applied.
    fn sateen_context_flush(context: *mut sateen_context) {
        handle(context, "context")?.context.flush()
    }

    /// Waits until the context's earlier operations no longer need their origin buffers.
    fn sateen_context_flush_local(context: *mut sateen_context) {
        handle(context, "context")?.context.flush_local()
    }

    /// At each rank, the context's earlier operations take effect before its later ones, whatever their
    /// windows, bytes and paths.
    fn sateen_context_fence(context: *mut sateen_context) {
        handle(context, "context")?.context.fence()
    }

    /// Flushes the context and frees the handle, even if a peer has failed. Window handles on it go on
    /// working.
    fn sateen_context_free(context: *mut sateen_context) {
        let context = take(context, "context")?.context;
        Stop::NEVER.during(|| context.flush())
    }
);
