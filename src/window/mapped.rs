//! A piece that a front end reaches with its own loads, stores and CPU atomics.

use std::sync::Arc;

use sateen_transport::{self as transport, Result, Segment};

use super::Window;

/// A piece that this process maps. It keeps the memory mapped, even once the window is freed.
///
/// Accesses through it are not counted, and look for no dead owner. CPU atomics on it are atomic
/// against operations only in a window with [`Atomicity::Words`](crate::Atomicity::Words).
pub struct MappedPiece {
    segment: Segment,
    context: Arc<transport::Context>,
    world_rank: usize,
}

impl MappedPiece {
    /// The first byte.
    #[inline(always)]
    pub fn start(&self) -> *mut u8 {
        self.segment.start()
    }

    /// Call it after a write, to wake an owner that waits for its memory to change. It costs one
    /// load unless that owner sleeps.
    #[inline(always)]
    pub fn notify(&self) {
        if self.segment.is_awaited() {
            self.wake();
        }
    }

    // It cannot unwind, so a C caller's last step may be a jump here.
    #[cold]
    #[inline(never)]
    extern "C" fn wake(&self) {
        self.context.wake_owner(self.world_rank, &self.segment);
    }
}

impl Window {
    /// The piece of `rank`, if plain accesses to it may take the place of operations. They may not
    /// where there is no [`direct_pointer`](Self::direct_pointer), nor under the settings that need
    /// to see each operation: a forced path, `SATEEN_CHECK` and manual progress.
    pub fn mapped_piece(&self, rank: usize) -> Result<Option<MappedPiece>> {
        let (context, target) = (&self.context, &self.member(rank)?.memory);
        let segment = context.unchecked().and_then(|context| context.unguarded(target));
        Ok(segment.map(|segment| MappedPiece {
            segment: segment.clone(),
            context: Arc::clone(&context.0),
            world_rank: target.rank(),
        }))
    }
}

impl std::fmt::Debug for MappedPiece {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("MappedPiece").field(&self.start()).finish()
    }
}
