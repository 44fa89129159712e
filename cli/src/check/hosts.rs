//! Which ranks share a host, and so who is whose partner.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use bytemuck::{Pod, Zeroable};
use sateen::{Job, Level};

use super::names;
use crate::report::Fallible;

/// The most adapters of one host that are timed.
const MAX_ADAPTERS: usize = 8;

/// Where a rank's partner is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    BetweenHosts,
    WithinHost,
    Itself,
}

impl Scope {
    pub const ALL: [Self; 3] = [Self::BetweenHosts, Self::WithinHost, Self::Itself];

    pub fn name(self) -> &'static str {
        ["between hosts", "within a host", "within a rank"][self as usize]
    }
}

/// What each rank tells the others.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Member {
    name: [u8; 64],
    /// The first rank of its host.
    leader: u64,
    /// A hash of its adapter's description.
    adapter: u64,
}

struct Host {
    name: String,
    ranks: Vec<usize>,
    /// Each adapter's hash, and the first rank on it.
    adapters: Vec<(u64, usize)>,
}

pub struct Hosts {
    hosts: Vec<Host>,
    host_of: Vec<usize>,
}

/// A rank's two partners in a ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partners {
    pub previous: usize,
    pub next: usize,
}

/// An origin and its target.
pub type Pair = (usize, usize);

impl Hosts {
    /// Collective.
    pub fn find(job: &Job) -> Fallible<Self> {
        let (mut name, mut adapter) = ([0; 64], DefaultHasher::new());
        name.iter_mut().zip(names::own().bytes()).for_each(|(to, from)| *to = from);
        job.adapter().hash(&mut adapter);
        let leader = job.split_by(Level::Host)?.world_rank(0)? as u64;
        Ok(Self::of(&job.all_gather(&[Member { name, leader, adapter: adapter.finish() }])?))
    }

    fn of(members: &[Member]) -> Self {
        let (mut hosts, mut host_of, mut by_leader) = (Vec::new(), Vec::new(), HashMap::new());
        for (rank, member) in members.iter().enumerate() {
            let index = *by_leader.entry(member.leader).or_insert_with(|| {
                let name = String::from_utf8_lossy(&member.name).trim_end_matches('\0').into();
                hosts.push(Host { name, ranks: Vec::new(), adapters: Vec::new() });
                hosts.len() - 1
            });
            let host = &mut hosts[index];
            host.ranks.push(rank);
            if host.adapters.iter().all(|&(adapter, _)| adapter != member.adapter) {
                host.adapters.push((member.adapter, rank));
            }
            host_of.push(index);
        }

        // Containers on one machine may share its name.
        let mut namesakes: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, host) in hosts.iter().enumerate() {
            namesakes.entry(host.name.clone()).or_default().push(index);
        }
        for (name, indices) in namesakes.iter().filter(|(_, indices)| indices.len() > 1) {
            for (number, &index) in (1..).zip(indices) {
                hosts[index].name = format!("{name}#{number}");
            }
        }
        Self { hosts, host_of }
    }

    pub fn count(&self) -> usize {
        self.hosts.len()
    }

    pub fn rank_count(&self) -> usize {
        self.host_of.len()
    }

    /// The name of the host of `rank`.
    pub fn name(&self, rank: usize) -> &str {
        &self.hosts[self.host_of[rank]].name
    }

    pub fn has_several_adapters(&self, rank: usize) -> bool {
        self.hosts[self.host_of[rank]].adapters.len() > 1
    }

    pub fn scope(&self, (origin, target): Pair) -> Scope {
        match self.host_of[origin] == self.host_of[target] {
            false => Scope::BetweenHosts,
            true if origin == target => Scope::Itself,
            true => Scope::WithinHost,
        }
    }

    /// In a ring of all ranks that goes from host to host: each host's first rank, then each
    /// host's second, and so on. There is none on one host.
    pub fn partners_between(&self, rank: usize) -> Option<Partners> {
        let places = self.hosts.iter().enumerate().flat_map(|(index, host)| {
            host.ranks.iter().enumerate().map(move |(place, &rank)| (place, index, rank))
        });
        let mut places: Vec<_> = places.collect();
        places.sort_unstable();
        let ring: Vec<_> = places.into_iter().map(|(.., rank)| rank).collect();
        (self.count() > 1).then(|| partners(&ring, rank))
    }

    /// In a ring of the ranks of its host.
    pub fn partners_within(&self, rank: usize) -> Partners {
        partners(&self.hosts[self.host_of[rank]].ranks, rank)
    }

    /// The pairs to time, in turns that use no adapter twice. Each host's nth adapter has two
    /// partners, so that a slow host shows in both of its links and its partners in only one.
    pub fn timed_turns(&self) -> Vec<Vec<Pair>> {
        let within =
            self.hosts.iter().filter_map(|host| Some((host.ranks[0], *host.ranks.get(1)?)));
        let mut turns = vec![within.collect::<Vec<_>>()];
        for adapter in 0..MAX_ADAPTERS {
            let ring = self.hosts.iter().filter_map(|host| Some(host.adapters.get(adapter)?.1));
            let ring: Vec<_> = ring.collect();
            // A ring of two has one link.
            let links = if ring.len() > 2 { ring.len() } else { ring.len().saturating_sub(1) };
            let mut three = [const { Vec::new() }; 3];
            for link in 0..links {
                let closes_odd_ring = link + 1 == ring.len() && link % 2 == 0;
                let turn = if closes_odd_ring { 2 } else { link % 2 };
                three[turn].push((ring[link], ring[(link + 1) % ring.len()]));
            }
            turns.extend(three);
        }
        turns.retain(|turn| !turn.is_empty());
        turns
    }

    /// Hosts `node1`, `node2` and so on, with these numbers of ranks, which take adapters in turn.
    #[cfg(test)]
    pub fn imagined(sizes: &[usize], adapters: usize) -> Self {
        let mut members = Vec::new();
        for (number, &size) in (1..).zip(sizes) {
            let (mut name, leader) = ([0; 64], members.len() as u64);
            name.iter_mut().zip(format!("node{number}").bytes()).for_each(|(to, from)| *to = from);
            let member = |place| Member { name, leader, adapter: (place % adapters) as u64 };
            members.extend((0..size).map(member));
        }
        Self::of(&members)
    }
}

fn partners(ring: &[usize], rank: usize) -> Partners {
    let place = ring.iter().position(|&member| member == rank).expect("a rank is in its own ring");
    let at = |step| ring[(place + step) % ring.len()];
    Partners { previous: at(ring.len() - 1), next: at(1) }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn partners_agree_and_every_host_sends_to_another() {
        for sizes in [&[2, 2][..], &[1, 1, 1], &[5, 1, 2]] {
            let (hosts, mut senders) = (Hosts::imagined(sizes, 1), HashSet::new());
            for rank in 0..hosts.rank_count() {
                let next = hosts.partners_between(rank).unwrap().next;
                assert_eq!(hosts.partners_between(next).unwrap().previous, rank);
                if hosts.scope((rank, next)) == Scope::BetweenHosts {
                    senders.insert(hosts.name(rank));
                }
                let next = hosts.partners_within(rank).next;
                assert_eq!(hosts.partners_within(next).previous, rank);
                assert_eq!(hosts.name(next), hosts.name(rank));
            }
            assert_eq!(senders.len(), sizes.len());
        }
    }

    #[test]
    fn the_turns_do_not_grow_with_the_hosts() {
        for (count, turns) in [(1, 1), (2, 3), (3, 7), (1000, 5), (1001, 7)] {
            let timed = Hosts::imagined(&vec![4; count], 2).timed_turns();
            assert_eq!(timed.len(), turns, "{count} hosts");
            for turn in timed {
                let busy: HashSet<_> = turn.iter().flat_map(|&(one, other)| [one, other]).collect();
                assert_eq!(busy.len(), 2 * turn.len());
            }
        }
    }
}
