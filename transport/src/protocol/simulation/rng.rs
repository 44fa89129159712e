//! The one source of choices, so that a schedule replays.

/// SplitMix64, written out so that a seed keeps its meaning.
pub(super) struct Rng {
    state: u64,
}

impl Rng {
    pub(super) fn seeded(seed: u64) -> Self {
        Self { state: seed }
    }

    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (((mixed >> 32) * bound as u64) >> 32) as usize
    }

    pub(super) fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    /// From 1 to `most`, with small numbers the likeliest.
    pub(super) fn size(&mut self, most: usize) -> usize {
        let bound = 1 + self.below(most);
        1 + self.below(bound)
    }

    pub(super) fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.below(from.len())]
    }
}
