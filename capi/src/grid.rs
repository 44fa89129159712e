//! Structured grids and their halos.

use std::ffi::c_int;

use sateen::raw::refuse;
use sateen::{Forest, Grid, Order, Patch, Result, Root, Stencil};

use crate::arguments::{Output, array, array_mut, handle, on_all, rank_from, take};
use crate::constants::HALO_FLAGS;
use crate::forest::{sateen_forest, sateen_root};
use crate::status::boundary;
use crate::team::sateen_team;

/// A structured grid of any number of dimensions, cut into one box for each rank. A rank's array
/// holds its box and the ghosts around it. Ranks are numbered as in MPI_Cart_create: the last axis
/// varies fastest.
pub struct sateen_grid {
    grid: Grid,
    /// Rank 0's, which leads to the others.
    patch: Patch,
}

/// A halo's first axis wraps around.
pub const SATEEN_HALO_PERIODIC_0: u64 = 0x0040_0020;
/// Its second axis does.
pub const SATEEN_HALO_PERIODIC_1: u64 = 0x0080_0040;
/// Its third axis does.
pub const SATEEN_HALO_PERIODIC_2: u64 = 0x0100_0080;
/// A halo fills the ghosts across edges and corners too, not only those across faces.
pub const SATEEN_HALO_BOX: u64 = 0x0200_0100;
/// The first index of a halo's arrays varies fastest, as in Fortran, and not the last.
pub const SATEEN_HALO_COLUMN_MAJOR: u64 = 0x0010_0200;

/// # Safety
/// `sizes` has `dims` entries, and so have `ranks` and `periodic` unless they are null.
unsafe fn grid_from(
    dims: usize,
    (sizes, ranks): (*const usize, *const usize),
    periodic: *const c_int,
    flags: u64,
) -> Result<Grid> {
    let known = [
        SATEEN_HALO_PERIODIC_0,
        SATEEN_HALO_PERIODIC_1,
        SATEEN_HALO_PERIODIC_2,
        SATEEN_HALO_BOX,
        SATEEN_HALO_COLUMN_MAJOR,
    ];
    let [flagged @ .., is_box, is_column_major] = HALO_FLAGS.split(flags, known)?;
    if flagged.iter().skip(dims).any(|&wraps| wraps) {
        refuse!(Argument, "`flags` wraps an axis that no {dims}-dimensional halo has");
    }
    // SAFETY: each array that is not null has `dims` entries.
    let (sizes, ranks, listed) = unsafe {
        let ranks = (!ranks.is_null()).then(|| array(ranks, dims, "ranks")).transpose()?;
        let listed = if periodic.is_null() { &[] } else { array(periodic, dims, "periodic")? };
        (array(sizes, dims, "sizes")?, ranks, listed)
    };
    let wraps =
        |axis| flagged.get(axis) == Some(&true) || listed.get(axis).is_some_and(|&it| it != 0);
    let grid = Grid::new(sizes)
        .periodic(&Vec::from_iter((0..dims).map(wraps)))
        .stencil(if is_box { Stencil::Box } else { Stencil::Star })
        .order(if is_column_major { Order::Fortran } else { Order::C });
    Ok(match ranks {
        Some(ranks) => grid.ranks(ranks),
        None => grid,
    })
}

/// # Safety
/// Each array is null or has an entry for each dimension.
unsafe fn give_box(patch: &Patch, starts: *mut usize, extents: *mut usize) -> Result<()> {
    let dims = patch.owned().len();
    // SAFETY: both have `dims` entries, and each is borrowed alone.
    unsafe {
        array(starts, dims, "starts").and(array(extents, dims, "extents"))?;
        for (axis, owned) in patch.owned().iter().enumerate() {
            array_mut(starts, dims, "starts")?[axis] = owned.start;
            array_mut(extents, dims, "extents")?[axis] = owned.len();
        }
    }
    Ok(())
}

calls!(
    /// Makes the forest of the ghosts of a grid that is cut evenly, and has `overlap` ghosts on every
    /// side. Collective, with equal arguments. This rank owns `extents[axis]` points from
    /// `starts[axis]`. The other arguments are as in sateen_grid_create, which offers more.
    fn sateen_forest_create_halo(
        team: *mut sateen_team,
        dims: usize,
        sizes: *const usize,
        ranks: *const usize,
        overlap: usize,
        flags: u64,
        starts: *mut usize,
        extents: *mut usize,
        out: *mut *mut sateen_forest,
    ) {
        let team = &handle(team, "team")?.team;
        let (out, grid) = on_all(team, || {
            array(starts, dims, "starts").and(array(extents, dims, "extents"))?;
            Ok((
                Output::new(out, "out")?,
                grid_from(dims, (sizes, ranks), std::ptr::null(), flags)?,
            ))
        })?;
        let (forest, patch) = Forest::halo(team, &grid.overlap(overlap))?;
        give_box(&patch, starts, extents).map(|()| out.give(sateen_forest::new(forest)))
    }

    /// Cuts a grid of `sizes[axis]` points over `team_size` ranks. It needs no job. `flags` is 0 or
    /// SATEEN_HALO_* joined by |, and each of the other arrays may be NULL:
    ///
    /// - `ranks[axis]` ranks lie along an axis. For 0 or NULL, as many as make the cuts smallest.
    /// - `cuts[axis]` has the extent of each of those ranks, whose number is then given. For NULL,
    ///   extents differ by at most one, and the longer come first.
    /// - An array has `overlaps[2 * axis]` ghosts before its own points, and the next entry after
    ///   them. For NULL, one.
    /// - An axis wraps around if `periodic[axis]` is not 0, or if `flags` says so.
    fn sateen_grid_create(
        team_size: c_int,
        dims: usize,
        sizes: *const usize,
        ranks: *const usize,
        cuts: *const *const usize,
        overlaps: *const usize,
        periodic: *const c_int,
        flags: u64,
        out: *mut *mut sateen_grid,
    ) {
        let (out, mut grid) =
            (Output::new(out, "out")?, grid_from(dims, (sizes, ranks), periodic, flags)?);
        let Ok(team_size @ 1..) = usize::try_from(team_size) else {
            refuse!(Argument, "`team_size` is {team_size}, but a team has at least one rank");
        };
        if !overlaps.is_null() {
            grid = grid.overlaps(array(overlaps.cast(), dims, "overlaps")?);
        }
        let cuts = if cuts.is_null() { &[] } else { array(cuts, dims, "cuts")? };
        for (axis, &extents) in cuts.iter().enumerate().filter(|(_, it)| !it.is_null()) {
            let count = if ranks.is_null() { 0 } else { array(ranks, dims, "ranks")?[axis] };
            if !(1..=team_size).contains(&count) {
                refuse!(Argument, "`ranks[{axis}]` must say how many entries `cuts[{axis}]` has");
            }
            grid = grid.cuts(axis, array(extents, count, "cuts[axis]")?);
        }
        grid.patch(0, team_size).map(|patch| out.give(sateen_grid { grid, patch }))
    }

    /// Gives the box that any rank owns: `extents[axis]` points from `starts[axis]`.
    fn sateen_grid_patch(
        grid: *const sateen_grid,
        rank: c_int,
        starts: *mut usize,
        extents: *mut usize,
    ) {
        give_box(&handle(grid, "grid")?.patch.of_rank(rank_from(rank)?)?, starts, extents)
    }

    /// Gives the rank that owns the point with these coordinates, and the point's index in that rank's
    /// array. Coordinates count from 0, and wrap on periodic axes.
    fn sateen_grid_owner(grid: *const sateen_grid, point: *const i64, owner: *mut sateen_root) {
        let patch = &handle(grid, "grid")?.patch;
        let Some(Root { rank, index }) = patch.owner(array(point, patch.sizes().len(), "point")?)
        else {
            refuse!(Bounds, "`point` lies outside the grid, on an axis that is not periodic");
        };
        let root = sateen_root { rank: rank as i64, index: index as i64 };
        Output::new(owner, "owner").map(|owner| owner.set(root))
    }

    /// Makes the forest of the grid's ghosts. Collective, with equal grids. Roots and leaves both index
    /// this rank's array. Ghosts beyond the end of an axis that is not periodic are left alone.
    fn sateen_forest_from_grid(
        team: *mut sateen_team,
        grid: *const sateen_grid,
        out: *mut *mut sateen_forest,
    ) {
        let team = &handle(team, "team")?.team;
        let (out, grid) = on_all(team, || {
            let sateen_grid { grid, patch } = handle(grid, "grid")?;
            let (cut_for, size) = (patch.ranks().iter().product::<usize>(), team.size());
            if cut_for != size {
                refuse!(Mismatch, "the grid is cut for {cut_for} ranks, but the team has {size}");
            }
            Ok((Output::new(out, "out")?, grid))
        })?;
        Forest::halo(team, grid).map(|(forest, _)| out.give(sateen_forest::new(forest)))
    }
);

/// Frees a grid. Its forests go on working. A null pointer is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_grid_free(grid: *mut sateen_grid) {
    if !grid.is_null() {
        // SAFETY: the C contract.
        boundary("sateen_grid_free", || unsafe { take(grid, "grid").map(drop) });
    }
}
