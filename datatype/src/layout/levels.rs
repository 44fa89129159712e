//! The levels of a strided descriptor, stored inside the layout so that it needs no allocation.

use std::{mem::MaybeUninit, sync::Arc};

use super::{Layout, List};

/// `count` copies, `stride` bytes apart, of the level below. Compiled counts are at least 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Level {
    pub count: usize,
    pub stride: i64,
}

/// Left unset beyond the layout's depth, because a contiguous layout is built for every call on a
/// plain slice and must not pay for clearing them.
#[derive(Clone, Copy)]
pub(super) struct Levels([MaybeUninit<Level>; Self::INLINE]);

impl Levels {
    pub const INLINE: usize = 8;
    pub const UNSET: Self = Self([MaybeUninit::uninit(); Self::INLINE]);
}

impl Layout {
    /// The levels, from the innermost; none unless the descriptor is strided.
    #[inline]
    pub(crate) fn levels(&self) -> &[Level] {
        match self.levels.0.get(..usize::from(self.depth)) {
            // SAFETY: only `push_level` raises the depth, and it sets the level first.
            Some(set) => unsafe { std::slice::from_raw_parts(set.as_ptr().cast(), set.len()) },
            None => self.list.as_ref().map_or(&[], |list| &list.deep_levels),
        }
    }

    /// Adds an outermost level to a layout that is being built.
    #[inline]
    pub(super) fn push_level(&mut self, level: Level) {
        match self.levels.0.get_mut(usize::from(self.depth)) {
            Some(slot) => *slot = MaybeUninit::new(level),
            None => self.spill(level),
        }
        self.depth += 1;
    }

    #[cold]
    fn spill(&mut self, level: Level) {
        let mut list = List::default();
        list.deep_levels = [self.levels(), &[level]].concat();
        self.list = Some(Arc::new(list));
    }
}
