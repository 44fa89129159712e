//! What a layout learns from being used. None of it changes a result.
//!
//! A clone starts with all that its original knows. Cloning counts as a use, and the clones of a
//! layout that is used repeatedly also share their later shortcuts and schedule. So a caller that clones a kept
//! layout for each operation loses nothing, and a layout that lives for one call allocates nothing.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8};
use std::sync::{Arc, OnceLock};

use super::Layout;
use super::schedule::Schedule;

/// A schedule costs about as much to work out as this many uses do without it.
const REPEATED: u8 = 8;

/// Packs or unpacks the whole of one layout, given the source, that layout and the target. It
/// returns 0 and never unwinds, so that a C function can end by jumping to it.
pub type Shortcut = unsafe extern "C" fn(*const u8, &Layout, *mut u8) -> i32;

/// Which side of a copy is packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// The target.
    Pack,
    /// The source.
    Unpack,
}

/// What is done to the whole of a layout, as the target, where there is no shortcut.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    /// Packed data are combined into it.
    CombinesPacked,
    /// A layout with the same blocks and stride is copied to it.
    CopiesLike,
    /// Such a layout is combined into it.
    CombinesLike,
}

/// By [`Way`]: null, or a `&'static Shortcut`.
type Shortcuts = [AtomicPtr<Shortcut>; 2];

#[derive(Default)]
pub(crate) struct Memo {
    /// Kept in the layout itself, so that a call finds its shortcut in one load.
    shortcuts: Shortcuts,
    /// By [`Role`]: the number of the kernels' tactic plus 1, or 0.
    tactics: [AtomicU8; 3],
    shared: OnceLock<Arc<Shared>>,
    /// The clones and requests for a schedule. Threads may lose counts, which only delays `shared`.
    uses: AtomicU8,
}

/// What the clones of a layout that is used repeatedly have in common.
#[derive(Default)]
struct Shared {
    shortcuts: Shortcuts,
    /// Holds `None` once it is known that no schedule helps.
    schedule: OnceLock<Option<Schedule>>,
}

impl Memo {
    #[inline(always)]
    pub fn shortcut(&self, way: Way) -> Option<Shortcut> {
        // SAFETY: only static references are stored.
        unsafe { self.shortcuts[way as usize].load(Acquire).as_ref() }.copied()
    }

    /// Whoever sees the shortcut also sees the schedule that was made before it.
    #[inline]
    pub fn set_shortcut(&self, way: Way, shortcut: &'static Shortcut) {
        let shortcut = ptr::from_ref(shortcut).cast_mut();
        self.shortcuts[way as usize].store(shortcut, Release);
        if let Some(shared) = self.shared.get() {
            shared.shortcuts[way as usize].store(shortcut, Release);
        }
    }

    #[inline(always)]
    pub fn tactic(&self, role: Role) -> Option<u8> {
        self.tactics[role as usize].load(Relaxed).checked_sub(1)
    }

    #[inline(always)]
    pub fn set_tactic(&self, role: Role, number: u8) {
        self.tactics[role as usize].store(number + 1, Relaxed);
    }

    /// The memo of a clone, for a layout that can have no schedule. Counting references would cost
    /// as much as finding a shortcut again.
    #[inline(always)]
    pub(super) fn copy(&self) -> Self {
        let shortcuts = self.shortcuts.each_ref().map(|known| known.load(Acquire).into());
        let tactics = self.tactics.each_ref().map(|known| known.load(Relaxed).into());
        Self { shortcuts, tactics, ..Self::default() }
    }

    /// The memo of a clone, for any other layout.
    pub(super) fn share(&self) -> Self {
        // A shortcut may rely on the schedule, so the shortcuts are read first.
        let mut clone = self.copy();
        if let Some(shared) = self.shared.get().or_else(|| self.count_use()) {
            for (own, common) in clone.shortcuts.iter_mut().zip(&shared.shortcuts) {
                if own.get_mut().is_null() {
                    *own.get_mut() = common.load(Acquire);
                }
            }
            clone.shared = Arc::clone(shared).into();
        }
        clone
    }

    /// The schedule, if it has been made.
    #[inline(always)]
    pub(super) fn known_schedule(&self) -> Option<&Schedule> {
        self.shared.get()?.schedule.get()?.as_ref()
    }

    /// Whether it is still open if there will be a schedule.
    #[inline(always)]
    pub fn awaits_schedule(&self) -> bool {
        self.shared.get().is_none_or(|shared| shared.schedule.get().is_none())
    }

    /// The schedule, which `make` works out once enough uses have shown that it will repay.
    #[inline]
    pub(super) fn schedule(&self, make: impl FnOnce() -> Option<Schedule>) -> Option<&Schedule> {
        self.shared.get().or_else(|| self.count_use())?.schedule.get_or_init(make).as_ref()
    }

    /// Gives the shared part, once there have been enough uses.
    #[inline]
    fn count_use(&self) -> Option<&Arc<Shared>> {
        let uses = self.uses.load(Relaxed);
        if uses < REPEATED {
            self.uses.store(uses + 1, Relaxed);
            return None;
        }
        Some(self.shared.get_or_init(Arc::default))
    }
}
