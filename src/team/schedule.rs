//! The one pattern of every collective: up a tree within each host, recursive doubling between the
//! hosts' leaders, and down again. Every rank ends with all contributions merged in the same order.

use std::collections::HashSet;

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

/// The steps of `rank`, given each member's host.
pub(super) fn plan(hosts: &[usize], rank: usize) -> Vec<Step> {
    let flat = hosts.len() <= FLAT && hosts.iter().all(|&host| host == hosts[0]);
    let group = |member: usize| if flat { member } else { hosts[member] };
    let local: Vec<usize> =
        (0..hosts.len()).filter(|&member| group(member) == group(rank)).collect();
    let mut seen = HashSet::new();
    let leaders: Vec<usize> =
        (0..hosts.len()).filter(|&member| seen.insert(group(member))).collect();

    let index = local.partition_point(|&member| member < rank);
    let distances = (0..index.trailing_zeros().min(usize::BITS - 1)).map(|level| 1 << level);
    let children: Vec<usize> =
        distances.map_while(|distance: usize| local.get(index + distance).copied()).collect();

    let mut steps: Vec<Step> = children.iter().map(|&child| Step::Append(child)).collect();
    if index == 0 {
        double(&leaders, leaders.partition_point(|&leader| leader < rank), &mut steps);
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
    use std::collections::{HashMap, VecDeque};

    use super::*;

    /// Runs every rank's steps, merging by concatenation. Returns the results and the messages
    /// that crossed between hosts.
    fn simulate(hosts: &[usize]) -> (Vec<Vec<usize>>, usize) {
        let ranks = 0..hosts.len();
        let mut steps: Vec<VecDeque<Step>> =
            ranks.clone().map(|rank| plan(hosts, rank).into()).collect();
        let mut held: Vec<Vec<usize>> = ranks.clone().map(|rank| vec![rank]).collect();
        let (mut mail, mut crossings) = (HashMap::new(), 0);
        while steps.iter().any(|steps| !steps.is_empty()) {
            let left: usize = steps.iter().map(VecDeque::len).sum();
            for rank in ranks.clone() {
                match steps[rank].front().copied() {
                    None => continue,
                    Some(Step::Send(to)) => {
                        assert!(mail.insert((rank, to), held[rank].clone()).is_none());
                        crossings += usize::from(hosts[rank] != hosts[to]);
                    }
                    Some(step @ (Step::Append(from) | Step::Prepend(from) | Step::Adopt(from))) => {
                        let Some(theirs) = mail.remove(&(from, rank)) else { continue };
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
        assert!((0..256).all(|rank| plan(&hosts, rank).len() <= 2 * 8));
    }
}
