//! The forest of a grid's ghosts. Both ends work out every edge, as boxes and never as lists.

use std::collections::BTreeMap;
use std::sync::Arc;

use sateen_transport::{Result, host, refuse};

use super::Forest;
use super::graph::{Graph, Group, Points};
use super::grid::{Axis, Cut, Grid, Patch, Stencil};
use super::owners::distinct;
use super::setup::{agree_on_tag, in_set_up};
use crate::Team;

/// What a box takes for each axis: its run, and three numbers in each of its two `Points`.
const AXIS_BYTES: usize = size_of::<Run>() + 2 * size_of::<[usize; 3]>();

/// A stretch of one axis that a rank holds and one rank owns. Ranks are places along the axis, and
/// starts are in each one's array.
#[derive(Clone, Copy)]
struct Run {
    holder: usize,
    holder_start: usize,
    owner: usize,
    owner_start: usize,
    length: usize,
    is_ghost: bool,
}

impl Forest {
    /// The forest whose leaves are the ghosts of `grid`, and this rank's part of it. Roots and leaves
    /// both index the patch's array, so exchanges run in place. Collective, with equal grids.
    ///
    /// ```
    /// # use sateen::{Forest, Grid, Job, Op};
    /// # let job = Job::init()?;
    /// let grid = Grid::new(&[8, 6]).periodic(&[true, false]);
    /// let (halo, patch) = Forest::halo(&job, &grid)?;
    /// let at = |row: i64, column: usize| patch.index(&[row, column as i64]).unwrap();
    ///
    /// let [rows, columns] = patch.owned() else { unreachable!() };
    /// let mut field = vec![0.0; patch.points()];
    /// for row in rows.clone() {
    ///     columns.clone().for_each(|column| field[at(row as i64, column)] = row as f64);
    /// }
    /// halo.broadcast_in_place(1, &mut field, Op::Replace)?;
    /// let above = rows.start as i64 - 1;
    /// assert_eq!(field[at(above, columns.start)], above.rem_euclid(8) as f64);
    /// # job.finalize()?;
    /// # Ok::<(), sateen::Error>(())
    /// ```
    pub fn halo(team: &Team, grid: &Grid) -> Result<(Self, Patch)> {
        Self::connect_halo(team, grid).map_err(in_set_up)
    }

    fn connect_halo(team: &Team, grid: &Grid) -> Result<(Self, Patch)> {
        let planned = grid.cut(team.size()).map(Arc::new).and_then(|cut| {
            let patch = Patch::new(cut.clone(), team.rank())?;
            Ok((graph(&cut, team.rank(), patch.points())?, cut, patch))
        });
        let tag = agree_on_tag(team.rank_group(), &planned)?;
        let (graph, cut, patch) = planned?;
        require_same(team, &cut)?;
        Ok((Self::assemble(team, tag, graph), patch))
    }
}

/// The edges of `rank`, whose array has `root_count` points.
fn graph(cut: &Cut, rank: usize, root_count: usize) -> Result<Graph> {
    let here = cut.places(rank);
    let leaves = ghost_boxes(cut, |axis| held(&cut.axes[axis], here[axis]))?;
    let roots = ghost_boxes(cut, |axis| shared_runs(&cut.axes[axis], here[axis]))?;
    let mut groups: BTreeMap<usize, Group> = BTreeMap::new();
    let mut leaf_extent = 0;
    for runs in &leaves {
        let group = groups.entry(cut.rank_at(runs.iter().map(|run| run.owner))).or_default();
        group.leaves.push(points(cut, runs, |run| (run.holder, run.holder_start)));
        group.their_roots.push(points(cut, runs, |run| (run.owner, run.owner_start)));
        let last = cut.index(|axis| {
            let run = runs[axis];
            (cut.axes[axis].padded(run.holder), run.holder_start + run.length - 1)
        });
        leaf_extent = leaf_extent.max(last + 1);
    }
    for runs in &roots {
        let holder = cut.rank_at(runs.iter().map(|run| run.holder));
        if holder != rank {
            let roots = points(cut, runs, |run| (run.owner, run.owner_start));
            groups.entry(holder).or_default().roots.push(roots);
        }
    }
    Ok(Graph::new(rank, (root_count, leaf_extent), groups))
}

/// The boxes of a box stencil triple with each dimension, and must not abort the process.
fn require_room(boxes: u128, bytes_each: usize) -> Result<()> {
    match host::check_memory(host::Need::Heap(boxes.saturating_mul(bytes_each as u128))) {
        Ok(()) => Ok(()),
        Err(limit) => refuse!(System, "the halo's {boxes} boxes exceed {limit}; use more ranks"),
    }
}

fn require_same(team: &Team, cut: &Cut) -> Result<()> {
    let of_axes = |field: fn(&Axis) -> Vec<usize>| cut.axes.iter().flat_map(field).collect();
    let fields: [(&str, Vec<usize>); 7] = [
        ("sizes", of_axes(|axis| vec![axis.size])),
        ("order", cut.slowest_first.clone()),
        ("rank grid", of_axes(|axis| vec![axis.ranks])),
        ("cuts", of_axes(|axis| [&[axis.ends.len()], &axis.ends[..]].concat())),
        ("overlap", of_axes(|axis| axis.overlap.to_vec())),
        ("periodicity", of_axes(|axis| vec![axis.periodic.into()])),
        ("stencil", vec![cut.stencil as usize]),
    ];
    let mut lengths = fields.each_ref().map(|(_, mine)| mine.len());
    team.broadcast(0, &mut lengths)?;
    let mut first: Vec<usize> = fields.iter().flat_map(|(_, mine)| mine).copied().collect();
    first.resize(lengths.iter().sum(), 0);
    team.broadcast(0, &mut first)?;
    let mut first = first.iter();
    let mut pairs = fields.iter().zip(lengths);
    let differing = pairs.find(|((_, mine), length)| !first.by_ref().take(*length).eq(mine));
    team.all_succeed(differing.map_or(Ok(()), |((field, _), _)| {
        refuse!(Mismatch, "the grids of ranks 0 and {} differ in {field}", team.rank())
    }))
}

/// The runs in the array of the rank at `holder`, in order. One that owns nothing has no ghosts.
fn held(axis: &Axis, holder: usize) -> Vec<Run> {
    within(axis, holder, axis.overlap)
}

/// The runs of the points of the rank at `holder`, and of so many `before` and `after` them.
fn within(axis: &Axis, holder: usize, [before, after]: [usize; 2]) -> Vec<Run> {
    let (owned, size) = (axis.owned(holder), axis.size as i64);
    let (origin, end) = (owned.start as i64 - before as i64, (owned.end + after) as i64);
    let (mut at, end) = if axis.periodic { (origin, end) } else { (origin.max(0), end.min(size)) };
    let mut runs = Vec::new();
    while at < end && !owned.is_empty() {
        let point = at.rem_euclid(size) as usize;
        let owner = axis.owner(point);
        let theirs = axis.owned(owner);
        let length = (theirs.end - point).min((end - at) as usize);
        runs.push(Run {
            holder,
            holder_start: (at - origin) as usize,
            owner,
            owner_start: point - theirs.start + before,
            length,
            is_ghost: at != owned.start as i64,
        });
        at += length as i64;
    }
    runs
}

/// The runs that the rank at `owner` owns, holder after holder. The ranks after it reach it with the
/// ghosts before their points, so the holders lie within the mirrored overlap.
fn shared_runs(axis: &Axis, owner: usize) -> Vec<Run> {
    let [before, after] = axis.overlap;
    let holders = distinct(within(axis, owner, [after, before]).iter().map(|run| run.owner));
    let runs = holders.into_iter().flat_map(|holder| held(axis, holder));
    runs.filter(|run| run.owner == owner).collect()
}

/// The products of one run from each axis that the stencil fills. Those of one pair of ranks come in
/// the same order at both.
fn ghost_boxes(cut: &Cut, runs: impl Fn(usize) -> Vec<Run>) -> Result<Vec<Vec<Run>>> {
    let runs: Vec<Vec<Run>> = (0..cut.axes.len()).map(runs).collect();
    if runs.iter().any(Vec::is_empty) {
        return Ok(Vec::new());
    }
    let is_star = cut.stencil == Stencil::Star;
    if !is_star {
        let count = runs.iter().fold(1, |count: u128, it| count.saturating_mul(it.len() as u128));
        require_room(count, runs.len() * AXIS_BYTES)?;
    }
    let has_ghost = |runs: &[Run]| runs.iter().any(|run| run.is_ghost);
    let mut boxes = vec![Vec::new()];
    for along in &runs {
        let mut longer = Vec::new();
        for start in &boxes {
            let is_filled = |run: &&Run| !(is_star && run.is_ghost && has_ghost(start));
            longer.extend(along.iter().filter(is_filled).map(|&run| [start, &[run][..]].concat()));
        }
        boxes = longer;
    }
    boxes.retain(|runs| has_ghost(runs));
    Ok(boxes)
}

/// The box of `runs` in the array of the rank that `end` picks, with its start there.
fn points(cut: &Cut, runs: &[Run], end: fn(Run) -> (usize, usize)) -> Points {
    let axes = cut.slowest_first.iter().map(|&axis| (&cut.axes[axis], runs[axis]));
    Points::Box {
        sizes: axes.clone().map(|(axis, run)| axis.padded(end(run).0)).collect(),
        extents: axes.clone().map(|(_, run)| run.length).collect(),
        starts: axes.map(|(_, run)| end(run).1).collect(),
    }
}
