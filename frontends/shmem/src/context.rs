//! A context: its team, its handles to the windows, and whether it has anything to complete.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU64, fence};
use std::sync::{Arc, OnceLock};

use sateen::Window;
use sateen::raw::{Action, Buffer, Completion, Target};

use crate::call::Result;
use crate::memory::{MAX_WINDOWS, Numbered, Place};
use crate::team::{Team, TeamHandle};

/// `shmem_ctx_t`: one of the constants, or the address of a [`Context`].
pub type ContextHandle = usize;
pub const INVALID: ContextHandle = 0;
pub const DEFAULT: ContextHandle = 1;

pub struct Context {
    pub team: Arc<Team>,
    pub team_handle: TeamHandle,
    pub stream: sateen::Context,
    /// Empty if the stream is the job's default one, which the windows are on already.
    windows: Box<[OnceLock<Window>]>,
    /// Counts the operations that were incomplete on return, and those of them that are complete now.
    started: AtomicU64,
    completed: AtomicU64,
}

impl Context {
    /// Without a `stream` of its own, it shares the default one.
    pub fn new(team: Arc<Team>, team_handle: TeamHandle, stream: Option<sateen::Context>) -> Self {
        Self {
            windows: stream.iter().flat_map(|_| 0..MAX_WINDOWS).map(|_| OnceLock::new()).collect(),
            stream: stream.unwrap_or_else(|| team.members.default_context().clone()),
            team,
            team_handle,
            started: AtomicU64::new(0),
            completed: AtomicU64::new(0),
        }
    }

    pub fn has_own_stream(&self) -> bool {
        !self.windows.is_empty()
    }

    #[inline]
    pub fn window<'a>(&'a self, shared: &'a Numbered) -> Result<&'a Window> {
        let Some(own) = self.windows.get(shared.number) else { return Ok(&shared.window) };
        if let Some(window) = own.get() {
            return Ok(window);
        }
        let window = shared.window.on(&self.stream)?;
        Ok(own.get_or_init(|| window))
    }

    /// Starts an operation on `layout`, whose lowest byte is the first of `place`.
    ///
    /// # Safety
    /// As for [`Window::submit`].
    #[inline]
    pub unsafe fn submit(
        &self,
        action: Action,
        (origin, previous): (Buffer<'_>, Option<Buffer<'_>>),
        (place, layout): (Place<'_>, &sateen::Layout),
        is_nonblocking: bool,
    ) -> Result<()> {
        let (window, offset) = place.window();
        let target = Target { rank: place.pe, offset, layout };
        // SAFETY: as the caller promises.
        drop(unsafe {
            self.window(window)?.submit(
                action,
                origin,
                previous,
                target,
                completion(is_nonblocking),
            )
        }?);
        if !place.is_mapped() && (is_nonblocking || !action.fetches()) {
            self.note_incomplete();
        }
        Ok(())
    }

    /// Call it after the operation has started.
    pub fn note_incomplete(&self) {
        self.started.fetch_add(1, Release);
    }

    #[inline(always)]
    pub fn is_quiet(&self) -> bool {
        self.started.load(Acquire) == self.completed.load(Acquire)
    }

    #[inline(always)]
    pub fn quiet(&self) -> Result<()> {
        fence(SeqCst);
        if self.is_quiet() { Ok(()) } else { self.complete() }
    }

    #[inline(never)]
    fn complete(&self) -> Result<()> {
        let started = self.started.load(Acquire);
        self.stream.flush()?;
        self.completed.fetch_max(started, Release);
        Ok(())
    }

    #[inline(always)]
    pub fn fence(&self) -> Result<()> {
        fence(Release);
        if self.is_quiet() { Ok(()) } else { Ok(self.stream.fence()?) }
    }
}

pub fn completion(is_nonblocking: bool) -> Completion {
    if is_nonblocking { Completion::Flush } else { Completion::Blocking }
}
