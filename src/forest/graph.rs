//! A forest's edges, grouped by the rank at their other end, and the layouts that they compile to.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use sateen_datatype::{Layout, Order, Primitive, raw};
use sateen_transport::Result;

use super::call::Side;

/// An ordered set of points in one rank's array.
pub(super) enum Points {
    List(Vec<i64>),
    /// A box of an array in C order.
    Box {
        sizes: Vec<usize>,
        extents: Vec<usize>,
        starts: Vec<usize>,
    },
    /// A caller's layout, whose type is fixed and whose points have no indices.
    Given(Layout),
}

impl Points {
    /// A `paired` layout runs against another list, and not against packed data.
    fn layout(&self, primitive: Primitive, width: usize, paired: bool) -> Result<Layout> {
        let indexed = if paired { raw::paired_list } else { Layout::indexed_block };
        Ok(match self {
            Self::List(list) if width == 1 => indexed(primitive, 1, list)?,
            Self::List(list) => {
                // A product that saturates is refused as an overflow.
                let scale = i64::try_from(width).unwrap_or(i64::MAX);
                let scaled: Vec<i64> = list.iter().map(|at| at.saturating_mul(scale)).collect();
                indexed(primitive, width, &scaled)?
            }
            Self::Box { sizes, extents, starts } => {
                let with = |axes: &[usize], last| [axes, &[last]].concat();
                let (sizes, extents) = (with(sizes, width), with(extents, width));
                Layout::subarray(primitive, &sizes, &extents, &with(starts, 0), Order::C)?
            }
            Self::Given(layout) => layout.clone(),
        })
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::List(list) => list.len(),
            Self::Box { extents, .. } => extents.iter().product(),
            Self::Given(_) => 0,
        }
    }

    pub(super) fn indices(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).map(move |i| match self {
            Self::List(list) => list[i] as usize,
            Self::Box { sizes, extents, starts } => {
                let (mut index, mut pitch, mut rest) = (0, 1, i);
                for axis in (0..sizes.len()).rev() {
                    index += (starts[axis] + rest % extents[axis]) * pitch;
                    (pitch, rest) = (pitch * sizes[axis], rest / extents[axis]);
                }
                index
            }
            Self::Given(_) => 0,
        })
    }
}

/// The edges between this rank and one other, or itself. Each list is in the order of travel.
#[derive(Default)]
pub(super) struct Group {
    /// In the team.
    pub(super) rank: usize,
    /// Our leaves that point there.
    pub(super) leaves: Vec<Points>,
    /// What they point at, in that rank's array.
    pub(super) their_roots: Vec<Points>,
    /// Our roots that its leaves point at. Empty in the rank's own group, which has them above.
    pub(super) roots: Vec<Points>,
}

pub(super) struct Graph {
    pub(super) root_count: usize,
    pub(super) leaf_extent: usize,
    /// In the order of combining: this rank's own group, then its neighbours' by ascending rank.
    pub(super) groups: Vec<Group>,
    /// For each group, where its leaves' values lie in a gathered array.
    gathered: OnceLock<Vec<Vec<Points>>>,
    gathered_count: usize,
    /// Whether a leaf may have several edges.
    pub(super) may_repeat_leaves: bool,
}

/// One side of the graph for one type and width: each group's layouts.
pub(super) type Compiled = [Box<[Layout]>];

#[inline]
pub(super) fn total_bytes(parts: &[Layout]) -> usize {
    parts.iter().map(Layout::bytes).sum()
}

/// The addresses from the lowest to the highest that `side` touches in the array at `start`.
pub(super) fn span(side: &Compiled, start: *const u8) -> Range<i128> {
    let at = |offset: i64| start.addr() as i128 + i128::from(offset);
    let bounds = side.iter().flatten().filter(|part| part.bytes() != 0).map(Layout::bounds);
    let joined = bounds.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
    joined.map_or(0..0, |bounds| at(bounds.start)..at(bounds.end))
}

impl Graph {
    /// `groups` are by rank, which they need not hold themselves yet.
    pub(super) fn new(
        own_rank: usize,
        (root_count, leaf_extent): (usize, usize),
        mut groups: BTreeMap<usize, Group>,
    ) -> Self {
        let own = (own_rank, groups.remove(&own_rank).unwrap_or_default());
        let groups = [own].into_iter().chain(groups);
        let groups = groups.map(|(rank, group)| Group { rank, ..group }).collect();
        let mut graph = Self {
            root_count,
            leaf_extent,
            groups,
            gathered: OnceLock::new(),
            gathered_count: 0,
            may_repeat_leaves: false,
        };
        graph.gathered_count = graph.roots().flatten().map(Points::len).sum();
        graph
    }

    /// The roots of each group.
    fn roots(&self) -> impl Iterator<Item = &Vec<Points>> {
        let own = std::iter::once(&self.groups[0].their_roots);
        own.chain(self.groups[1..].iter().map(|group| &group.roots))
    }

    /// For the edges that end here, in the order of combining.
    pub(super) fn root_of_each_edge(&self) -> impl Iterator<Item = usize> {
        self.roots().flatten().flat_map(Points::indices)
    }

    /// The points in an array of this side.
    #[inline]
    pub(super) fn extent(&self, side: Side) -> usize {
        match side {
            Side::Roots => self.root_count,
            Side::Leaves => self.leaf_extent,
            Side::Gathered => self.gathered_count,
        }
    }

    pub(super) fn compile(
        &self,
        side: Side,
        (primitive, width): (Primitive, usize),
    ) -> Result<Arc<Compiled>> {
        let group = |(index, parts): (usize, &Vec<Points>)| {
            parts.iter().map(|points| points.layout(primitive, width, index == 0)).collect()
        };
        let gathered = || self.gathered.get_or_init(|| self.place());
        match side {
            Side::Roots => self.roots().enumerate().map(group).collect(),
            Side::Leaves => {
                self.groups.iter().map(|of| &of.leaves).enumerate().map(group).collect()
            }
            Side::Gathered => gathered().iter().enumerate().map(group).collect(),
        }
    }

    /// Gives each edge that ends here the next place after its root's earlier edges.
    fn place(&self) -> Vec<Vec<Points>> {
        // A table by root would not do: a few edges may name roots from a vast range.
        let mut edges: Vec<(usize, usize)> = self.root_of_each_edge().zip(0..).collect();
        edges.sort_unstable();
        let mut places = vec![0; edges.len()];
        edges.into_iter().zip(0..).for_each(|((_, edge), place)| places[edge] = place);
        let mut places = places.into_iter();
        let mut list = |points: &Points| Points::List(places.by_ref().take(points.len()).collect());
        self.roots().map(|parts| parts.iter().map(&mut list).collect()).collect()
    }
}
