//! The pattern that every collective begins with: up a tree within each host, recursive doubling
//! between the hosts' leaders, and down again. Every rank ends with all contributions merged in the
//! same order. A record for one member can ride along the same messages.

use std::collections::HashMap;
use std::ops::Range;

/// On one host, this many ranks or fewer skip the trees, which would double their steps.
const FLAT: usize = 8;

/// A message to one team rank, or one from it, or both.
#[derive(Clone, Debug)]
pub(super) struct Step {
    pub(super) peer: usize,
    /// If it sends: the members whose records go with it.
    pub(super) towards: Option<Towards>,
    /// If it receives: how.
    pub(super) merge: Option<Merge>,
}

/// What becomes of what the peer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Merge {
    /// It comes after ours.
    Append,
    /// It comes before ours.
    Prepend,
    /// It is the finished result.
    Adopt,
}

#[derive(Clone, Debug)]
pub(super) enum Towards {
    /// These places of one tree, or with `false` all others.
    Subtree { tree: usize, places: Range<usize>, is_inside: bool },
    /// The trees whose number in the doubling has this bit as `partner` has it.
    Half { partner: usize, bit: usize },
}

/// A team's members by host.
pub(super) struct Placement {
    /// Each member's host, as an index of `members` and `leaders`, and its place there.
    places: Vec<(u32, u32)>,
    members: Vec<Vec<usize>>,
    /// The first member of each host, ascending.
    pub(super) leaders: Vec<usize>,
    /// Whether each host has one run of ranks, so that the pattern merges in rank order.
    pub(super) is_in_order: bool,
}

impl Placement {
    pub(super) fn new(hosts: impl Iterator<Item = usize>) -> Self {
        let (mut indices, mut members) = (HashMap::new(), Vec::<Vec<usize>>::new());
        let place_of = |(member, host)| {
            let index = *indices.entry(host).or_insert(members.len());
            members.resize_with(indices.len(), Vec::new);
            members[index].push(member);
            (index as u32, members[index].len() as u32 - 1)
        };
        let places: Vec<_> = hosts.enumerate().map(place_of).collect();
        let leaders = members.iter().map(|members| members[0]).collect();
        Self { is_in_order: places.is_sorted(), places, leaders, members }
    }

    /// The index of a member's host, and its place among the members there.
    #[inline]
    pub(super) fn place(&self, rank: usize) -> (usize, usize) {
        (self.places[rank].0 as usize, self.places[rank].1 as usize)
    }

    /// Ascending.
    pub(super) fn on_host(&self, rank: usize) -> &[usize] {
        &self.members[self.place(rank).0]
    }

    fn is_flat(&self) -> bool {
        self.leaders.len() == 1 && self.places.len() <= FLAT
    }

    /// The roots of the trees.
    fn roots(&self) -> &[usize] {
        if self.is_flat() { &self.members[0] } else { &self.leaders }
    }

    fn tree_and_place(&self, rank: usize) -> (usize, usize) {
        if self.is_flat() { (rank, 0) } else { self.place(rank) }
    }

    /// The trees beyond a power of two. So many of the first fold into the one before them.
    fn extra(&self) -> usize {
        self.roots().len() - (1 << self.roots().len().ilog2())
    }

    fn number_in_doubling(&self, tree: usize) -> usize {
        if tree < 2 * self.extra() { tree / 2 } else { tree - self.extra() }
    }

    /// Whether a record for the member `rank` goes that way.
    #[inline]
    pub(super) fn lies(&self, rank: usize, towards: &Towards) -> bool {
        let (its_tree, place) = self.tree_and_place(rank);
        match towards {
            Towards::Subtree { tree, places, is_inside } => {
                (its_tree == *tree && places.contains(&place)) == *is_inside
            }
            Towards::Half { partner, bit } => {
                (self.number_in_doubling(its_tree) ^ partner) & bit == 0
            }
        }
    }

    pub(super) fn steps(&self, rank: usize) -> Vec<Step> {
        let (tree, place) = self.tree_and_place(rank);
        let local = if self.is_flat() { &[][..] } else { self.on_host(rank) };
        let below = |place: usize, is_inside| {
            let span = if place == 0 { usize::MAX } else { 1 << place.trailing_zeros() };
            Some(Towards::Subtree { tree, places: place..place + span, is_inside })
        };
        let distances = (0..place.trailing_zeros().min(usize::BITS - 1)).map(|level| 1 << level);
        let children: Vec<usize> =
            distances.map(|distance| place + distance).take_while(|&it| it < local.len()).collect();

        let from =
            |&child: &usize| Step { peer: local[child], towards: None, merge: Some(Merge::Append) };
        let mut steps: Vec<Step> = children.iter().map(from).collect();
        if place == 0 {
            self.double(tree, &mut steps);
        } else {
            let peer = local[place & (place - 1)];
            steps.push(Step { peer, towards: below(place, false), merge: Some(Merge::Adopt) });
        }
        let to =
            |&child: &usize| Step { peer: local[child], towards: below(child, true), merge: None };
        steps.extend(children.iter().rev().map(to));
        steps
    }

    fn double(&self, tree: usize, steps: &mut Vec<Step>) {
        let (roots, extra, own) = (self.roots(), self.extra(), self.number_in_doubling(tree));
        let whole =
            |tree, is_inside| Some(Towards::Subtree { tree, places: 0..usize::MAX, is_inside });
        let folded = (tree < 2 * extra).then(|| roots[tree ^ 1]);
        if let Some(peer) = folded.filter(|_| tree % 2 == 1) {
            return steps.push(Step {
                peer,
                towards: whole(tree, false),
                merge: Some(Merge::Adopt),
            });
        }
        steps.extend(folded.map(|peer| Step { peer, towards: None, merge: Some(Merge::Append) }));
        for bit in (0..roots.len().ilog2()).map(|level| 1 << level) {
            let partner = own ^ bit;
            let peer = roots[partner + partner.min(extra)];
            let merge = Some(if partner < own { Merge::Prepend } else { Merge::Append });
            steps.push(Step { peer, towards: Some(Towards::Half { partner, bit }), merge });
        }
        steps.extend(folded.map(|peer| Step { peer, towards: whole(tree + 1, true), merge: None }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_leaders_cross_hosts_and_steps_are_logarithmic() {
        let placement = Placement::new((0..256).map(|rank| rank / 64));
        let crossings = |rank: usize| {
            placement.steps(rank).iter().filter(|it| it.peer / 64 != rank / 64).count()
        };
        assert_eq!((0..256).map(crossings).sum::<usize>(), 4 * 2);
        assert!((0..256).all(|rank| placement.steps(rank).len() <= 2 * 8));
    }
}
