//! The levels of a strided descriptor, stored inside the layout so that it needs no allocation.

use std::{mem::MaybeUninit, sync::Arc};

use super::list::{List, StrideLevel};
use super::{DescriptorKind, Layout};

/// Left unset beyond the layout's depth, because a contiguous layout is built for every call on a
/// plain slice and must not pay for clearing them.
#[derive(Clone, Copy)]
pub(super) struct Levels([MaybeUninit<StrideLevel>; Self::INLINE]);

impl Levels {
    pub const INLINE: usize = 8;

    #[inline(always)]
    pub fn unset() -> Self {
        Self([MaybeUninit::uninit(); Self::INLINE])
    }

    /// # Safety
    /// The first `depth` levels, or all if there are fewer, are set.
    #[inline(always)]
    unsafe fn first(&self, depth: usize) -> Option<&[StrideLevel]> {
        // SAFETY: the caller's contract.
        self.0
            .get(..depth)
            .map(|set| unsafe { std::slice::from_raw_parts(set.as_ptr().cast(), depth) })
    }
}

/// The levels of a layout that is being built, from the innermost.
pub(super) struct LevelStack {
    inline: Levels,
    depth: usize,
    /// All the levels, once there are too many for `inline`.
    deep: Vec<StrideLevel>,
}

impl LevelStack {
    #[inline(always)]
    pub fn new() -> Self {
        Self { inline: Levels::unset(), depth: 0, deep: Vec::new() }
    }

    #[inline(always)]
    pub fn push(&mut self, level: StrideLevel) {
        match self.inline.0.get_mut(self.depth) {
            Some(slot) => *slot = MaybeUninit::new(level),
            None => self.push_deep(level),
        }
        self.depth += 1;
    }

    #[cold]
    fn push_deep(&mut self, level: StrideLevel) {
        // SAFETY: `push` sets each level that it counts.
        self.deep.extend_from_slice(unsafe { self.inline.first(self.depth) }.unwrap_or_default());
        self.deep.push(level);
    }

    /// Gives the levels to `layout`, which has none. Each doubles the size, so there are under 64.
    #[inline(always)]
    pub fn attach_to(&mut self, layout: Layout) -> Layout {
        let kind =
            if self.depth == 0 { DescriptorKind::Contiguous } else { DescriptorKind::Strided };
        let list =
            (self.depth > Levels::INLINE).then(|| List::of_levels(std::mem::take(&mut self.deep)));
        Layout { kind, depth: self.depth as u8, list, levels: self.inline, ..layout }
    }
}

impl List {
    #[cold]
    fn of_levels(levels: Vec<StrideLevel>) -> Arc<List> {
        let mut list = List::default();
        list.deep_levels = levels;
        Arc::new(list)
    }
}

impl Layout {
    /// The level of a plain vector.
    #[inline(always)]
    pub(crate) fn single_level(&self) -> Option<StrideLevel> {
        (self.depth == 1).then(|| self.levels()[0])
    }

    /// The levels, from the innermost; none unless the descriptor is strided.
    #[inline]
    pub(crate) fn levels(&self) -> &[StrideLevel] {
        // SAFETY: a depth other than 0 comes only from `attach_to`, with the levels that it counts.
        let inline = unsafe { self.levels.first(self.depth.into()) };
        inline.unwrap_or_else(|| self.list.as_ref().map_or(&[], |list| &list.deep_levels))
    }
}
