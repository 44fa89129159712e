//! The ways in which a kernel can run a batch. Every tactic is right for every batch: a kernel that
//! lacks one takes its plain loop.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(align(4))]
pub(super) struct Tactic {
    pub moves: Moves,
    pub pace: Pace,
    /// Whether a small stride goes by permutes, and a whole list by its schedule.
    pub rearranges: bool,
}

/// The instructions that move one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moves {
    /// AVX-512's 64-byte registers, and its masks for short blocks.
    Wide,
    /// Registers of up to 32 bytes, with no branch on the length where that can be avoided.
    Narrow,
    /// `rep movsb`.
    String,
    /// Whatever suits the block's own length, as if it were the only one.
    Lone,
}

/// How many blocks are under way at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pace {
    /// More than the core would start: each block is fetched well before its turn.
    Prefetched,
    /// As many as the core can start, from an unrolled loop.
    Unrolled,
    /// The same from a loop of one block, whose stride the core's prefetcher can follow.
    OneByOne,
    /// The first line of each long block is prefetched, and the rest is left to the core.
    Primed,
    /// Only so many strided blocks, and then the core waits for their loads.
    BurstsOf4,
    BurstsOf6,
    BurstsOf8,
    BurstsOf16,
    /// Bursts of 12, after which the core waits for the stores too.
    Drained,
}

impl Moves {
    pub const ALL: [Self; 4] = [Self::Wide, Self::Narrow, Self::String, Self::Lone];
}

impl Pace {
    pub const ALL: [Self; 9] = {
        use Pace::*;
        [
            Prefetched, Unrolled, OneByOne, Primed, BurstsOf4, BurstsOf6, BurstsOf8, BurstsOf16,
            Drained,
        ]
    };

    #[inline(always)]
    pub fn prefetches(self) -> bool {
        matches!(self, Self::Prefetched | Self::Primed)
    }

    /// How many blocks run between waits.
    #[inline(always)]
    pub fn burst(self) -> usize {
        match self {
            Self::BurstsOf4 => 4,
            Self::BurstsOf6 => 6,
            Self::BurstsOf8 => 8,
            Self::Drained => 12,
            Self::BurstsOf16 => 16,
            _ => usize::MAX,
        }
    }
}

impl Tactic {
    pub const PLAIN: Self = Self { moves: Moves::Narrow, pace: Pace::Unrolled, rearranges: false };
    pub const COUNT: usize = 2 * Moves::ALL.len() * Pace::ALL.len();

    /// Below [`COUNT`](Self::COUNT).
    pub fn number(self) -> u8 {
        (self.pace as u8 * Moves::ALL.len() as u8 + self.moves as u8) * 2
            + u8::from(self.rearranges)
    }

    #[inline(always)]
    pub fn numbered(number: u8) -> Option<Self> {
        let (rearranges, rest) = (number % 2 == 1, usize::from(number / 2));
        let pace = *Pace::ALL.get(rest / Moves::ALL.len())?;
        Some(Self { moves: Moves::ALL[rest % Moves::ALL.len()], pace, rearranges })
    }
}

#[cfg(test)]
mod tests {
    use super::Tactic;

    #[test]
    fn each_tactic_has_its_own_number() {
        let numbers = (0..=u8::MAX).filter_map(Tactic::numbered).map(Tactic::number);
        assert!(numbers.eq(0..Tactic::COUNT as u8));
    }
}
