//! What the choice of a tactic depends on.

use crate::kernel::functions::Functions;
use crate::kernel::instructions::LINE;
use crate::layout::Layout;

/// One call, between two ends whose blocks have the lengths of those in `guide`.
pub(super) struct Work<'a> {
    pub functions: &'static Functions,
    pub guide: &'a Layout,
    /// `None` for packed data.
    pub target: Option<&'a Layout>,
    pub source: Option<&'a Layout>,
    /// How much of the guide the call moves.
    pub bytes: usize,
    /// Whether the guide has a schedule that both ends can follow.
    pub has_schedule: bool,
}

impl Work<'_> {
    /// Reading the clock takes as long as moving fewer blocks or bytes than these.
    #[inline(always)]
    pub fn can_be_timed(&self) -> bool {
        let is_whole = self.bytes == self.guide.bytes();
        self.bytes >= 4096 || self.count() >= 64 && (is_whole || self.bytes >= 1024)
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.guide.block_count()
    }

    #[inline(always)]
    pub fn copies(&self) -> bool {
        !self.functions.reads_target
    }

    /// The length of a block, or the mean of ragged ones.
    #[inline(always)]
    pub fn mean_block(&self) -> usize {
        match self.guide.block() {
            0 => self.guide.bytes() / self.count(),
            block => block,
        }
    }

    /// The ends that are not packed.
    #[inline(always)]
    pub fn layouts(&self) -> impl Iterator<Item = &Layout> {
        self.target.into_iter().chain(self.source)
    }

    /// A number that like work shares, so that a layout that is built anew for each call, or that
    /// comes from another rank, still gains from the trials of its predecessors.
    #[inline(always)]
    pub fn kind(&self) -> u64 {
        // The power of two and the bit after it.
        let magnitude = |size: usize| (size as f32).to_bits() as usize >> 22;
        let side = |layout: Option<&Layout>| {
            let Some(layout) = layout else { return 0 };
            let order = layout.list().map_or(0, |list| 1 + usize::from(list.ascends()));
            (stride(layout) as usize) << 12 ^ magnitude(layout.span()) << 2 ^ order
        };
        let sizes = magnitude(self.guide.bytes()) << 10 ^ magnitude(self.count());
        let flags =
            usize::from(self.has_schedule) << 1 ^ usize::from(self.bytes < self.guide.bytes());
        let operation = std::ptr::from_ref(self.functions).addr();
        [
            operation,
            self.guide.block() << 22 ^ sizes << 2 ^ flags,
            side(self.target),
            side(self.source),
        ]
        .iter()
        .fold(0, |hash: u64, &part| {
            (hash.rotate_left(26) ^ part as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        })
    }
}

/// The innermost stride, or 0 for a list.
#[inline(always)]
pub(super) fn stride(layout: &Layout) -> isize {
    layout.levels().first().map_or(0, |row| row.stride as isize)
}

/// About how many bytes of cache the layout's blocks take.
#[inline(always)]
pub(super) fn footprint(layout: &Layout) -> usize {
    layout.span().min(layout.block_count().saturating_mul(LINE).saturating_add(layout.bytes()))
}
