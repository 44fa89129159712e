//! The tactics that are worth timing against the best so far. Each differs from it in one respect.

use super::work::{Work, footprint, stride};
use super::{guess, pacing};
use crate::CpuProfile;
use crate::kernel::instructions::{LINE, PAGE};
use crate::kernel::length::has_wide_class;
use crate::kernel::tactic::{Moves, Pace, Tactic};

/// Nothing waits for memory while both ends take no more of the cache than this.
const IN_L1: usize = 24 << 10;

/// The first rival of `best` from number `from` on, and the number after it.
#[inline(never)]
pub(super) fn next(work: &Work<'_>, best: Tactic, from: u8) -> Option<(Tactic, u8)> {
    let can_rearrange = work.has_schedule || guess::may_permute(work);
    let rearranged = can_rearrange.then_some(Tactic { rearranges: !best.rearranges, ..best });
    // Permutes have no pace or moves, and a ragged list's groups are too short for a choice of them.
    let rearranges = best.rearranges && work.has_schedule && work.guide.block() != 0;
    let base = Tactic { rearranges, ..best };
    let paced = Pace::ALL.map(|pace| {
        (pace != best.pace && suits_pace(work, pace)).then_some(Tactic { pace, ..base })
    });
    let moved = Moves::ALL.map(|moves| {
        (moves != best.moves && suits_moves(work, moves)).then_some(Tactic { moves, ..base })
    });
    let rivals = [rearranged].into_iter().chain(paced).chain(moved);
    rivals.zip(1..).skip(from.into()).find_map(|(rival, after)| Some((rival?, after)))
}

fn suits_pace(work: &Work<'_>, pace: Pace) -> bool {
    let (block, is_strided) = (work.mean_block(), work.layouts().all(|it| it.list().is_none()));
    let lines = work.layouts().map(footprint).fold(work.guide.bytes(), usize::saturating_add);
    let collides = work.layouts().any(|layout| pacing::may_collide(stride(layout), block));
    let is_far = work.layouts().any(|layout| stride(layout).unsigned_abs() >= PAGE);
    let misses = lines > IN_L1 || collides || is_far;
    work.functions.is_tuned
        && match pace {
            Pace::Unrolled => true,
            Pace::OneByOne => is_strided && misses && block <= LINE,
            Pace::Primed => misses && work.guide.block() > 2 * LINE,
            Pace::Prefetched => misses,
            Pace::BurstsOf8 | Pace::Drained => is_strided && (collides || is_far && block <= LINE),
            Pace::BurstsOf4 | Pace::BurstsOf6 | Pace::BurstsOf16 => is_strided && collides,
        }
}

fn suits_moves(work: &Work<'_>, moves: Moves) -> bool {
    let (block, functions) = (work.guide.block(), work.functions);
    functions.is_tuned
        && match moves {
            Moves::Narrow => true,
            Moves::Wide if work.mean_block() > 96 || block >= LINE => {
                functions.is_wide && !CpuProfile::active().wide_moves_throttle
            }
            Moves::Wide if block == 0 => functions.is_wide && work.copies(),
            Moves::Wide => functions.is_wide && has_wide_class(block, work.copies()),
            Moves::String => cfg!(target_arch = "x86_64") && work.copies() && block >= 1024,
            Moves::Lone => block == 0 || block > PAGE,
        }
}
