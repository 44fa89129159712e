//! The forest of a grid's ghosts. Both ends work out every edge, as boxes and never as lists.

use std::collections::BTreeMap;

use sateen_transport::{Result, refuse};

use super::Forest;
use super::graph::{Graph, Group, Points};
use super::grid::{AXES, Axis, Cut, Grid, Patch, Stencil};
use super::owners::distinct;
use super::setup::{agree_on_tag, in_set_up};
use crate::Team;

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
        let cut = grid.cut(team.size());
        let tag = agree_on_tag(team.rank_group(), &cut)?;
        let cut = cut?;
        require_same(team, &cut)?;

        let (here, patch) = (cut.places(team.rank()), cut.patch(team.rank()));
        let mut groups: BTreeMap<usize, Group> = BTreeMap::new();
        let mut leaf_extent = 0;
        for runs in ghost_boxes(&cut, |axis| held(&cut.axes[axis], here[axis])) {
            let group = groups.entry(cut.rank_at(runs.map(|run| run.owner))).or_default();
            group.leaves.push(points(&cut, runs, |run| (run.holder, run.holder_start)));
            group.their_roots.push(points(&cut, runs, |run| (run.owner, run.owner_start)));
            let last = cut.axes.iter().zip(runs).fold(0, |index, (axis, run)| {
                index * axis.padded(run.holder) + run.holder_start + run.length - 1
            });
            leaf_extent = leaf_extent.max(last + 1);
        }
        for runs in ghost_boxes(&cut, |axis| shared_runs(&cut.axes[axis], here[axis])) {
            let holder = cut.rank_at(runs.map(|run| run.holder));
            if holder != team.rank() {
                let roots = points(&cut, runs, |run| (run.owner, run.owner_start));
                groups.entry(holder).or_default().roots.push(roots);
            }
        }
        let graph = Graph::new(team.rank(), (patch.points(), leaf_extent), groups);
        Ok((Self::assemble(team, tag, graph), patch))
    }
}

fn require_same(team: &Team, cut: &Cut) -> Result<()> {
    const FIELDS: [&str; 5] = ["sizes", "rank grid", "overlap", "periodicity", "stencil"];
    let stencil = cut.stencil as usize;
    let mine =
        cut.axes.map(|axis| [axis.size, axis.ranks, axis.overlap, axis.periodic.into(), stencil]);
    let mut first = mine;
    team.broadcast(0, &mut first)?;
    let differs = |&field: &usize| (0..AXES).any(|axis| mine[axis][field] != first[axis][field]);
    team.all_succeed((0..FIELDS.len()).find(differs).map_or(Ok(()), |field| {
        refuse!(Mismatch, "the grids of ranks 0 and {} differ in {}", team.rank(), FIELDS[field])
    }))
}

/// The runs in the array of the rank at `holder`, in order. One that owns nothing has no ghosts.
fn held(axis: &Axis, holder: usize) -> Vec<Run> {
    let (owned, overlap, size) = (axis.owned(holder), axis.overlap as i64, axis.size as i64);
    let (origin, end) = (owned.start as i64 - overlap, owned.end as i64 + overlap);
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
            owner_start: point - theirs.start + axis.overlap,
            length,
            is_ghost: at != owned.start as i64,
        });
        at += length as i64;
    }
    runs
}

/// The runs that the rank at `owner` owns, holder after holder. Overlap is mutual, so the holders
/// are the owners of what it holds itself.
fn shared_runs(axis: &Axis, owner: usize) -> Vec<Run> {
    let holders = distinct(held(axis, owner).iter().map(|run| run.owner));
    let runs = holders.into_iter().flat_map(|holder| held(axis, holder));
    runs.filter(|run| run.owner == owner).collect()
}

/// The products of one run from each axis that the stencil fills. Those of one pair of ranks come in
/// the same order at both.
fn ghost_boxes(cut: &Cut, runs: impl Fn(usize) -> Vec<Run>) -> Vec<[Run; AXES]> {
    let (planes, rows, columns) = (runs(0), runs(1), runs(2));
    let most = if cut.stencil == Stencil::Star { 1 } else { AXES };
    let mut boxes = Vec::new();
    for &plane in &planes {
        for &row in &rows {
            boxes.extend(columns.iter().map(|&column| [plane, row, column]));
        }
    }
    boxes.retain(|runs| (1..=most).contains(&runs.iter().filter(|run| run.is_ghost).count()));
    boxes
}

/// The box of `runs` in the array of the rank that `end` picks, with its start there.
fn points(cut: &Cut, runs: [Run; AXES], end: fn(Run) -> (usize, usize)) -> Points {
    Points::Box {
        sizes: std::array::from_fn(|axis| cut.axes[axis].padded(end(runs[axis]).0)),
        extents: runs.map(|run| run.length),
        starts: runs.map(|run| end(run).1),
    }
}
