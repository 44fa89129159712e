//! Finds the owners of global indices, without any rank learning every rank's range.
//!
//! The indices are cut into *cells* no longer than the shortest range, so that a cell has at most
//! two owners, and the cells are dealt out in runs to *keepers*. A rank tells the keepers of its
//! range, and asks the keepers of the cells that its leaves point into.

use std::collections::BTreeMap;
use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice};
use sateen_transport::{Result, refuse};

use super::Root;
use crate::team::{Messenger, RankGroup};

/// A rank's range.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
struct Claim {
    start: usize,
    end: usize,
    rank: usize,
}

/// Sorts after every real overlap.
const NO_OVERLAP: [Claim; 2] = [Claim { start: usize::MAX, end: 0, rank: 0 }; 2];

/// Of the ranges that are not empty.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Survey {
    start: usize,
    end: usize,
    shortest: usize,
}

impl Survey {
    fn merge(self, other: Self) -> Self {
        Self {
            start: self.start.min(other.start),
            end: self.end.max(other.end),
            shortest: self.shortest.min(other.shortest),
        }
    }
}

/// The ranges that this rank needs, ascending.
pub(super) struct Owners(Vec<Claim>);

impl Owners {
    /// Finds the owners of `wanted`, given the range that this rank owns. Collective. An error in
    /// place of the arguments fails the call on every rank.
    pub(super) fn find(
        rank_group: &RankGroup<impl Messenger>,
        arguments: Result<(Range<usize>, &[usize])>,
    ) -> Result<Self> {
        let survey =
            arguments.clone().and_then(|(Range { start, end }, _)| match end.checked_sub(start) {
                None => refuse!(Argument, "the owned range {start}..{end} runs backwards"),
                Some(0) => Ok(Survey { start: usize::MAX, end: 0, shortest: usize::MAX }),
                Some(shortest) => Ok(Survey { start, end, shortest }),
            });
        let (survey, (owned, wanted)) = (rank_group.reduce(survey, Survey::merge)?, arguments?);
        if survey.start >= survey.end {
            return Ok(Self(Vec::new()));
        }
        let shift = survey.shortest.ilog2();
        let per_keeper =
            (((survey.end - 1 - survey.start) >> shift) + 1).div_ceil(rank_group.size());
        let cell = |index: usize| (index - survey.start) >> shift;

        let mut questions: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        let foreign =
            |index: &&usize| !owned.contains(index) && (survey.start..survey.end).contains(index);
        for cell in distinct_cells(wanted.iter().filter(foreign).map(|&index| cell(index))) {
            questions.entry(cell / per_keeper).or_default().push(cell);
        }
        if !owned.is_empty() {
            for keeper in cell(owned.start) / per_keeper..=cell(owned.end - 1) / per_keeper {
                questions.entry(keeper).or_default();
            }
        }
        let own = Claim { start: owned.start, end: owned.end, rank: rank_group.rank };
        let asked = trade(rank_group, own, questions)?;
        let claims = sorted(asked.iter().map(|(claim, _)| *claim));
        require_disjoint(rank_group, &claims)?;

        let owners_of = |&wanted: &usize| {
            let first = claims.partition_point(|claim| cell(claim.end - 1) < wanted);
            claims[first..].iter().copied().take_while(move |claim| cell(claim.start) <= wanted)
        };
        let answers = (asked.iter().filter(|(_, cells)| !cells.is_empty()))
            .map(|(asker, cells)| (asker.rank, sorted(cells.iter().flat_map(owners_of))));
        let answered = trade(rank_group, own, answers.collect())?;
        Ok(Self(sorted(answered.into_iter().flat_map(|(_, claims)| claims).chain([own]))))
    }

    /// The root of one of the wanted indices.
    #[inline]
    pub(super) fn root(&self, global: usize) -> Result<Root> {
        match self.0.get(self.0.partition_point(|claim| claim.end <= global)) {
            Some(&Claim { start, rank, .. }) if start <= global => {
                Ok(Root { rank, index: global - start })
            }
            _ => refuse!(Bounds, "global index {global}, which no rank owns"),
        }
    }
}

/// Each item once, ascending.
pub(super) fn distinct<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.collect();
    items.sort_unstable();
    items.dedup();
    items
}

fn distinct_cells(cells: impl Iterator<Item = usize>) -> Vec<usize> {
    // Most edges name a cell that a recent one named, and need not be sorted.
    let mut recent = [usize::MAX; 256];
    distinct(cells.filter(|&cell| std::mem::replace(&mut recent[cell % 256], cell) != cell))
}

/// Each claim that is not empty, once.
fn sorted(claims: impl Iterator<Item = Claim>) -> Vec<Claim> {
    distinct(claims.filter(|claim| claim.start < claim.end))
}

/// Sends each list to its rank, and returns the lists for this one with their senders' claims.
fn trade<T: Pod>(
    rank_group: &RankGroup<impl Messenger>,
    own: Claim,
    mut lists: BTreeMap<usize, Vec<T>>,
) -> Result<Vec<(Claim, Vec<T>)>> {
    let kept = lists.remove(&own.rank).map(|list| (own, list));
    let body = |list: &[T]| [cast_slice::<_, usize>(&[own]), cast_slice(list)].concat();
    let bodies: Vec<_> = lists.into_iter().map(|(rank, list)| (rank, body(&list))).collect();
    let messages = rank_group.trade(bodies.iter().map(|(rank, body)| (*rank, &body[..])))?;
    let received = messages.into_iter().filter_map(|(rank, body)| {
        let (&[start, end, _], list) = body.split_first_chunk()?;
        Some((Claim { start, end, rank }, bytemuck::try_cast_slice(list).ok()?.to_vec()))
    });
    Ok(received.chain(kept).collect())
}

/// Ranges that overlap share a keeper. Every rank reports the lowest pair.
fn require_disjoint(rank_group: &RankGroup<impl Messenger>, claims: &[Claim]) -> Result<()> {
    let overlap = claims.windows(2).find(|pair| pair[1].start < pair[0].end);
    let overlap = overlap.map_or(NO_OVERLAP, |pair| [pair[0], pair[1]]);
    let [low, high] = rank_group.reduce(Ok(overlap), Ord::min)?;
    if [low, high] != NO_OVERLAP {
        let (first, second) = (low.rank, high.rank);
        let (low, high) = (low.start..low.end, high.start..high.end);
        refuse!(Mismatch, "rank {first} owns {low:?}, which overlaps rank {second}'s {high:?}");
    }
    Ok(())
}
