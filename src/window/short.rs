//! The short way: small calls on a piece that is mapped here, when nothing is to be refused or awaited.
//!
//! Each does all of its work and gives `Some`, or changes nothing and leaves it to the general call.
//! With no error to explain, a caller keeps everything in registers.

use sateen_transport::{Action, CompletionLevel, Footprint};

use super::Window;

/// The short way, for a [front end](crate::raw) that would otherwise build a layout or a stack frame.
/// `None` means that nothing has happened, and that the general call is needed.
impl Window {
    /// Carries out `action` on `footprint` at byte `offset` of the piece of `rank`. `buffers` are the
    /// packed data to send and the room for those that are fetched. For one element they may be the same.
    ///
    /// # Safety
    /// The footprint is a whole number of the action's elements, and a row of one if the action is atomic
    /// and fetches. Each buffer that the action uses is host memory of the footprint's packed size.
    #[inline(always)]
    pub unsafe fn try_short(
        &self,
        action: Action,
        buffers: (*const u8, *mut u8),
        (rank, offset, footprint): (usize, usize, Footprint<'_>),
    ) -> Option<()> {
        let (memory, context) = (&self.known_member(rank)?.memory, self.context.unchecked()?);
        // SAFETY: as the caller promises, and the context is of the window's own job.
        unsafe { context.try_short(memory, &action, (offset, footprint), buffers) }
    }

    /// Does a [`flush`](Self::flush).
    #[inline(always)]
    pub fn try_flush(&self, rank: usize) -> Option<()> {
        let memory = &self.known_member(rank)?.memory;
        self.context.unchecked()?.try_flush(memory, CompletionLevel::Remote)
    }

    /// Does a [`flush_all`](Self::flush_all), which is also a [`fence`](Self::fence).
    #[inline(always)]
    pub fn try_flush_all(&self) -> Option<()> {
        self.context.try_flush()
    }
}
