//! Set-up: each rank tells only the owners of its leaves' roots, so there is no all-to-all.

use std::collections::BTreeMap;
use std::ops::Range;

use sateen_transport::message::Tag;
use sateen_transport::{Result, host, refuse};

use super::graph::{Graph, Group, Points};
use super::owners::Owners;
use super::{Forest, Root};
use crate::Team;
use crate::team::{Messenger, RankGroup};

/// Indices and counts fit a layout's signed displacements.
const MAX_POINTS: usize = i64::MAX as usize;
/// A leaf and a root, in lists that grow by doubling.
const EDGE_BYTES: usize = 2 * size_of::<[i64; 2]>();

/// A rank's leaves on one owner and their roots, by ascending leaf.
#[derive(Default)]
struct Edges {
    leaves: Vec<i64>,
    roots: Vec<i64>,
}

impl Forest {
    /// The forest in which this rank owns `root_count` roots, and its leaf `leaves[i]` points at
    /// `roots[i]`. Without `leaves`, that leaf is `i`. Collective.
    ///
    /// If any rank names a missing rank or root, or one leaf twice, every rank gets an error that
    /// names the edge.
    pub fn new(
        team: &Team,
        root_count: usize,
        leaves: Option<&[usize]>,
        roots: &[Root],
    ) -> Result<Self> {
        Self::from_edges(team, root_count, Ok((leaves, roots.len(), |i: usize| Ok(roots[i]))))
            .map_err(in_set_up)
    }

    /// As [`new`](Self::new), with roots named by global indices, of which this rank owns `owned`.
    /// The ranks' ranges may come in any order and leave gaps, but may not overlap. Collective.
    ///
    /// ```
    /// # use sateen::{Forest, Job, Op};
    /// # let job = Job::init()?;
    /// let first = 10 * job.rank();
    /// let next = (first + 10) % (10 * job.size());
    /// let forest = Forest::from_global(&job, first..first + 10, None, &[next])?;
    ///
    /// let mine: Vec<u64> = (first as u64..).take(10).collect();
    /// let mut ghost = [0];
    /// forest.broadcast(1, &mine, &mut ghost, Op::Replace)?;
    /// assert_eq!(ghost, [next as u64]);
    /// # job.finalize()?;
    /// # Ok::<(), sateen::Error>(())
    /// ```
    pub fn from_global(
        team: &Team,
        owned: Range<usize>,
        leaves: Option<&[usize]>,
        global_roots: &[usize],
    ) -> Result<Self> {
        let wanted = require_room(global_roots.len(), EDGE_BYTES);
        let wanted = wanted.map(|()| (owned.clone(), global_roots));
        let owners = Owners::find(team.rank_group(), wanted).map_err(in_set_up)?;
        let root = |i: usize| owners.root(global_roots[i]);
        Self::from_edges(team, owned.len(), Ok((leaves, global_roots.len(), root)))
            .map_err(in_set_up)
    }

    /// `edges` are the leaves, their number, and the root of each; a failure there describes what
    /// the leaf points at instead. An error in place of them fails the call on every rank.
    pub(super) fn from_edges(
        team: &Team,
        root_count: usize,
        edges: Result<(Option<&[usize]>, usize, impl Fn(usize) -> Result<Root>)>,
    ) -> Result<Self> {
        let (tag, graph) = connect(team.rank_group(), root_count, edges)?;
        Ok(Self::assemble(team, tag, graph))
    }
}

/// The tag and the graph of [`Forest::from_edges`].
pub(super) fn connect(
    rank_group: &RankGroup<impl Messenger>,
    root_count: usize,
    edges: Result<(Option<&[usize]>, usize, impl Fn(usize) -> Result<Root>)>,
) -> Result<(Tag, Graph)> {
    let grouped = edges.and_then(|(leaves, count, root)| match root_count <= MAX_POINTS {
        true => group_by_owner((rank_group.rank, rank_group.size()), leaves, count, root),
        false => refuse!(Argument, "{root_count} roots would overflow 63 bits"),
    });
    connect_groups(rank_group, root_count, grouped)
}

fn connect_groups(
    rank_group: &RankGroup<impl Messenger>,
    root_count: usize,
    grouped: Result<BTreeMap<usize, Edges>>,
) -> Result<(Tag, Graph)> {
    let tag = agree_on_tag(rank_group, &grouped)?;
    let mut grouped = grouped?;
    // The owner checks only the highest root, and can then name its leaf, which ends the list.
    let highest = |edges: &Edges| -> [u64; 2] {
        let pairs = edges.roots.iter().zip(&edges.leaves);
        pairs.max().map_or([0; 2], |(&root, &leaf)| [root as u64, leaf as u64])
    };
    grouped.values_mut().for_each(|edges| edges.roots.push(highest(edges)[1] as i64));
    let remote = grouped.iter().filter(|(rank, _)| **rank != rank_group.rank);
    let messages = rank_group.trade(remote.map(|(&rank, edges)| (rank, &edges.roots[..])))?;
    grouped.values_mut().for_each(|edges| _ = edges.roots.pop());

    let check = |sender: usize, [root, leaf]: [u64; 2]| match root < root_count as u64 {
        true => Ok(()),
        false => refuse!(
            Bounds,
            "leaf {leaf} of rank {sender} points at root {root} of rank {}, which has {root_count} roots",
            rank_group.rank
        ),
    };
    let mut verdict =
        grouped.get(&rank_group.rank).map_or(Ok(()), |own| check(rank_group.rank, highest(own)));
    let last_leaf = grouped.values().filter_map(|edges| edges.leaves.last()).max();
    let leaf_extent = last_leaf.map_or(0, |&leaf| leaf as usize + 1);
    let mut groups: BTreeMap<usize, Group> = BTreeMap::new();
    for (rank, Edges { leaves, roots }) in grouped {
        let group = groups.entry(rank).or_default();
        group.leaves.push(Points::List(leaves));
        group.their_roots.push(Points::List(roots));
    }
    for (sender, mut roots) in messages {
        let leaf = roots.pop().unwrap_or(0) as u64;
        // Memory safety rests on the list itself, not on what its sender says of it.
        let root = roots.iter().map(|&root| root as u64).max().unwrap_or(0);
        verdict = verdict.and_then(|()| check(sender, [root, leaf]));
        groups.entry(sender).or_default().roots.push(Points::List(roots));
    }
    rank_group.all_succeed(verdict)?;
    Ok((tag, Graph::new(rank_group.rank, (root_count, leaf_extent), groups)))
}

pub(super) fn in_set_up(error: crate::Error) -> crate::Error {
    error.during("forest set-up")
}

/// The tag of a new forest's messages, unless some rank has an error. Collective.
pub(super) fn agree_on_tag<T>(
    rank_group: &RankGroup<impl Messenger>,
    mine: &Result<T>,
) -> Result<Tag> {
    let proposed = mine.as_ref().map(|_| rank_group.runtime.unique_id());
    rank_group.reduce(proposed.map_err(Clone::clone), u64::min).map(Tag::from)
}

/// Refuses lists whose growth would abort the process.
fn require_room(edges: usize, bytes_each: usize) -> Result<()> {
    match host::check_memory(host::Need::Heap(edges as u128 * bytes_each as u128)) {
        Ok(()) => Ok(()),
        Err(limit) => refuse!(System, "the lists of {edges} edges exceed {limit}; use more ranks"),
    }
}

fn group_by_owner(
    (own, size): (usize, usize),
    leaves: Option<&[usize]>,
    count: usize,
    root: impl Fn(usize) -> Result<Root>,
) -> Result<BTreeMap<usize, Edges>> {
    if let Some(given) = leaves.map(<[_]>::len).filter(|&given| given != count) {
        refuse!(Argument, "{given} leaves but {count} roots; give one root for each leaf");
    }
    require_room(count, EDGE_BYTES)?;
    let mut grouped =
        ByOwner { places: BTreeMap::new(), recent: [(usize::MAX, 0); 64], edges: Vec::new() };
    let mut add = |(leaf, position): (usize, usize)| {
        let edge = format_args!("leaf {leaf} of rank {own} points at");
        let Root { rank, index } = root(position)
            .map_err(|error| crate::Error::new(error.kind(), format_args!("{edge} {error}")))?;
        if rank >= size {
            refuse!(Rank, "{edge} root {index} of rank {rank}, but the team has {size} ranks");
        }
        if leaf.max(index) >= MAX_POINTS {
            refuse!(Bounds, "{edge} root {index} of rank {rank}, but indices must fit 63 bits");
        }
        let edges = grouped.of(rank);
        edges.leaves.push(leaf as i64);
        edges.roots.push(index as i64);
        Ok(())
    };
    match leaves {
        None => (0..count).zip(0..).try_for_each(&mut add)?,
        Some(leaves) if leaves.is_sorted_by(|a, b| a < b) => {
            leaves.iter().copied().zip(0..).try_for_each(&mut add)?
        }
        Some(leaves) => {
            let mut sorted: Vec<(usize, usize)> = leaves.iter().copied().zip(0..).collect();
            sorted.sort_unstable_by_key(|&(leaf, _)| leaf);
            if let Some(pair) = sorted.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                let (leaf, a, b) = (pair[0].0, pair[0].1.min(pair[1].1), pair[0].1.max(pair[1].1));
                refuse!(Argument, "leaf {leaf} of rank {own} is named twice, by edges {a} and {b}");
            }
            sorted.into_iter().try_for_each(&mut add)?
        }
    }
    let ByOwner { places, mut edges, .. } = grouped;
    Ok(places.into_iter().map(|(rank, at)| (rank, std::mem::take(&mut edges[at]))).collect())
}

/// Edges by owner, in memory that does not grow with the team.
struct ByOwner {
    places: BTreeMap<usize, usize>,
    /// Recent ranks and their places, which spare most edges the search.
    recent: [(usize, usize); 64],
    edges: Vec<Edges>,
}

impl ByOwner {
    #[inline]
    fn of(&mut self, rank: usize) -> &mut Edges {
        let recent = &mut self.recent[rank % 64];
        if recent.0 != rank {
            let place = *self.places.entry(rank).or_insert_with(|| {
                self.edges.push(Edges::default());
                self.edges.len() - 1
            });
            *recent = (rank, place);
        }
        &mut self.edges[recent.1]
    }
}
