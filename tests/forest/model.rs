//! A whole forest in one process. Ranks that use the same seed build the same one.

use sateen::{Forest, Root, Team};
use testkit::Noise;

/// Both fields are by rank.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub root_counts: Vec<usize>,
    /// Each leaf's index and root, in any order.
    pub edges: Vec<Vec<(usize, Root)>>,
}

impl Model {
    /// Up to `most` roots and leaves on each rank. Some ranks have none; leaves may leave gaps and
    /// come in any order; roots are random, with repeats, or evenly spaced.
    pub fn random(random: &mut Noise, ranks: usize, most: usize) -> Self {
        let count = |random: &mut Noise| random.below(5).min(1) * random.below(most + 1);
        let root_counts: Vec<usize> = (0..ranks).map(|_| count(random)).collect();
        let owners: Vec<usize> = (0..ranks).filter(|&rank| root_counts[rank] > 0).collect();
        let mut edges_of_a_rank = || {
            let leaves = if owners.is_empty() { 0 } else { count(random) };
            let (gap, stride, run) = (random.below(3), random.below(4), 1 + random.below(leaves));
            let (mut edges, mut leaf, mut rank) = (Vec::new(), 0, 0);
            for i in 0..leaves {
                if stride == 0 || i % run == 0 {
                    rank = owners[random.below(owners.len())];
                }
                let index = if stride == 0 { random.bits() as usize } else { i * stride };
                leaf += random.below(gap + 1);
                edges.push((leaf, Root { rank, index: index % root_counts[rank] }));
                leaf += 1;
            }
            if random.below(2) == 0 {
                random.shuffle(&mut edges);
            }
            edges
        };
        let edges = (0..ranks).map(|_| edges_of_a_rank()).collect();
        Self { root_counts, edges }
    }

    /// This rank's part of the real thing. Collective.
    pub fn build(&self, team: &Team) -> Forest {
        let (leaves, roots): (Vec<usize>, Vec<Root>) =
            self.edges[team.rank()].iter().copied().unzip();
        let dense = leaves.iter().copied().eq(0..leaves.len());
        let leaves = (!dense).then_some(&leaves[..]);
        Forest::new(team, self.root_counts[team.rank()], leaves, &roots).unwrap()
    }

    pub fn leaf_extent(&self, rank: usize) -> usize {
        self.edges[rank].iter().map(|&(leaf, _)| leaf + 1).max().unwrap_or(0)
    }

    /// Every edge as (leaf's rank, leaf, root), by root, and for each root in the order of combining.
    pub fn in_order(&self) -> Vec<(usize, usize, Root)> {
        let mut all = Vec::new();
        for (rank, edges) in self.edges.iter().enumerate() {
            all.extend(edges.iter().map(|&(leaf, root)| (rank, leaf, root)));
        }
        all.sort_by_key(|&(rank, leaf, root)| (root, rank != root.rank, rank, leaf));
        all
    }

    /// Panics unless `forest` has exactly this rank's roots and edges.
    #[track_caller]
    pub fn assert_is(&self, forest: &Forest) {
        let rank = forest.team().rank();
        let (mut found, mut expected) =
            (forest.edges().collect::<Vec<_>>(), self.edges[rank].clone());
        found.sort();
        expected.sort();
        assert_eq!(found, expected);
        assert_eq!(forest.root_count(), self.root_counts[rank]);
        assert_eq!(forest.leaf_count(), expected.len());
        assert_eq!(forest.leaf_extent(), self.leaf_extent(rank));
        let mut degrees = vec![0; self.root_counts[rank]];
        let roots = self.edges.iter().flatten().filter(|(_, root)| root.rank == rank);
        roots.for_each(|(_, root)| degrees[root.index] += 1);
        assert_eq!(forest.degrees().unwrap(), degrees);
    }
}
