//! The one pattern of every collective: up a tree within each host, recursive doubling between the
//! hosts' leaders, and down again. Every rank ends with all contributions merged in the same order.

use std::collections::HashMap;

/// On one host, this many ranks or fewer skip the trees, which would double their steps.
const FLAT: usize = 8;

/// Peers are team ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Send what we hold.
    Send(usize),
    /// Merge what the peer holds after ours.
    Append(usize),
    /// Merge what the peer holds before ours.
    Prepend(usize),
    /// Take the finished result from the peer.
    Adopt(usize),
}

impl Step {
    pub(super) fn peer(self) -> usize {
        let (Self::Send(peer) | Self::Append(peer) | Self::Prepend(peer) | Self::Adopt(peer)) =
            self;
        peer
    }
}

/// A team's members by host.
pub(super) struct Placement {
    /// Each member's host, as an index of `members` and `leaders`.
    hosts: Vec<usize>,
    members: Vec<Vec<usize>>,
    /// The first member of each host, ascending.
    leaders: Vec<usize>,
}

impl Placement {
    pub(super) fn new(hosts: impl Iterator<Item = usize>) -> Self {
        let (mut indices, mut members) = (HashMap::new(), Vec::<Vec<usize>>::new());
        let index_of = |(member, host)| {
            let index = *indices.entry(host).or_insert(members.len());
            members.resize_with(indices.len(), Vec::new);
            members[index].push(member);
            index
        };
        let hosts = hosts.enumerate().map(index_of).collect();
        Self { hosts, leaders: members.iter().map(|members| members[0]).collect(), members }
    }

    pub(super) fn on_host(&self, rank: usize) -> &[usize] {
        &self.members[self.hosts[rank]]
    }

    pub(super) fn steps(&self, rank: usize) -> Vec<Step> {
        match &self.members[..] {
            [all] if all.len() <= FLAT => plan(&[rank], all, rank),
            _ => plan(self.on_host(rank), &self.leaders, rank),
        }
    }
}

/// The steps of `rank`, given the members of its tree and the roots of all trees.
fn plan(local: &[usize], leaders: &[usize], rank: usize) -> Vec<Step> {
    let index = local.partition_point(|&member| member < rank);
    let distances = (0..index.trailing_zeros().min(usize::BITS - 1)).map(|level| 1 << level);
    let children: Vec<usize> =
        distances.map_while(|distance: usize| local.get(index + distance).copied()).collect();

    let mut steps: Vec<Step> = children.iter().map(|&child| Step::Append(child)).collect();
    if index == 0 {
        double(leaders, leaders.partition_point(|&leader| leader < rank), &mut steps);
    } else {
        let parent = local[index & (index - 1)];
        steps.extend([Step::Send(parent), Step::Adopt(parent)]);
    }
    steps.extend(children.iter().rev().map(|&child| Step::Send(child)));
    steps
}

/// Recursive doubling. Leaders beyond a power of two first fold into one below it.
fn double(leaders: &[usize], index: usize, steps: &mut Vec<Step>) {
    let core = 1 << leaders.len().ilog2();
    if index >= core {
        return steps
            .extend([Step::Send(leaders[index - core]), Step::Adopt(leaders[index - core])]);
    }
    let folded = leaders.get(index + core).copied();
    steps.extend(folded.map(Step::Append));
    for partner in (0..core.ilog2()).map(|level| index ^ (1 << level)) {
        let merge = if partner < index { Step::Prepend } else { Step::Append };
        steps.extend([Step::Send(leaders[partner]), merge(leaders[partner])]);
    }
    steps.extend(folded.map(Step::Send));
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    /// Runs every rank's steps, merging by concatenation. Returns the results and the messages
    /// that crossed between hosts.
    fn simulate(hosts: &[usize]) -> (Vec<Vec<usize>>, usize) {
        let (ranks, placement) = (0..hosts.len(), Placement::new(hosts.iter().copied()));
        let mut steps: Vec<VecDeque<Step>> =
            ranks.clone().map(|rank| placement.steps(rank).into()).collect();
        let mut held: Vec<Vec<usize>> = ranks.clone().map(|rank| vec![rank]).collect();
        let (mut in_transit, mut crossings) = (HashMap::new(), 0);
        while steps.iter().any(|steps| !steps.is_empty()) {
            let left: usize = steps.iter().map(VecDeque::len).sum();
            for rank in ranks.clone() {
                match steps[rank].front().copied() {
                    None => continue,
                    Some(Step::Send(to)) => {
                        assert!(in_transit.insert((rank, to), held[rank].clone()).is_none());
                        crossings += usize::from(hosts[rank] != hosts[to]);
                    }
                    Some(step @ (Step::Append(from) | Step::Prepend(from) | Step::Adopt(from))) => {
                        let Some(theirs) = in_transit.remove(&(from, rank)) else { continue };
                        let ours = held[rank].clone();
                        held[rank] = match step {
                            Step::Append(_) => [ours, theirs].concat(),
                            Step::Prepend(_) => [theirs, ours].concat(),
                            _ => theirs,
                        };
                    }
                }
                steps[rank].pop_front();
            }
            assert!(steps.iter().map(VecDeque::len).sum::<usize>() < left, "deadlock on {hosts:?}");
        }
        (held, crossings)
    }

    #[test]
    fn every_rank_merges_everything_once_in_the_same_order() {
        for size in 1..=40 {
            for host_count in [1, 2, 3, 7, size] {
                let (held, _) =
                    simulate(&(0..size).map(|rank| rank * 5 % host_count).collect::<Vec<_>>());
                assert!(held.iter().all(|result| *result == held[0]));
                let mut sorted = held[0].clone();
                sorted.sort();
                assert_eq!(sorted, (0..size).collect::<Vec<_>>());
            }
        }
    }

    #[test]
    fn only_leaders_cross_hosts_and_steps_are_logarithmic() {
        let hosts: Vec<usize> = (0..256).map(|rank| rank / 64).collect();
        assert_eq!(simulate(&hosts).1, 4 * 2);
        let placement = Placement::new(hosts.into_iter());
        assert!((0..256).all(|rank| placement.steps(rank).len() <= 2 * 8));
    }
}
