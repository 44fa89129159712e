//! Making, asking and freeing forests.

use std::ops::Range;
use std::sync::Arc;

use sateen::raw::refuse;
use sateen::{Forest, Result, Root};

use crate::arguments::{Output, array, array_mut, handle, on_all, take};
use crate::placement::ArrayPlacement;
use crate::status::query;
use crate::team::sateen_team;

/// For each of this rank's leaves, the root that it copies, on this rank or another. Roots and
/// leaves are points of ordinary arrays, each of `width` values in a row.
///
/// Two ranks are neighbours if a leaf of either points at the other. Neighbours make the same
/// exchanges in the same order, and wait for nobody else. A root meets the leaves of its own rank
/// first, then the others' by ascending rank, so float results have the same bits on every run.
///
/// If a rank passes a bad argument, its neighbours fail too, with their targets partly combined. If
/// neighbours disagree, or one dies or frees the forest early, every later exchange fails.
pub struct sateen_forest {
    pub(crate) forest: Arc<Forest>,
    pub(crate) placement: ArrayPlacement,
}

impl sateen_forest {
    pub(crate) fn new(forest: Forest) -> Self {
        Self { forest: Arc::new(forest), placement: ArrayPlacement::default() }
    }
}

/// What a leaf points at: a rank of the team, and a point in that rank's array of roots.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct sateen_root {
    pub rank: i64,
    pub index: i64,
}

// Roots that are not negative are read in place.
const _: () = assert!(size_of::<sateen_root>() == size_of::<Root>());

/// An array of indices, none of them negative.
///
/// # Safety
/// As [`array`].
pub(crate) unsafe fn indices(pointer: *const i64, count: usize, name: &str) -> Result<Vec<usize>> {
    // SAFETY: as the caller promises.
    let signed = unsafe { array(pointer, count, name) }?;
    if let Some(at) = signed.iter().position(|&index| index < 0) {
        refuse!(Bounds, "`{name}[{at}]` is {}, but indices count from 0", signed[at]);
    }
    Ok(signed.iter().map(|&index| index as usize).collect())
}

/// The global indices that a rank owns.
pub(crate) fn owned_range(first_root: usize, root_count: usize) -> Result<Range<usize>> {
    match first_root.checked_add(root_count) {
        Some(end) => Ok(first_root..end),
        None => refuse!(Argument, "{root_count} roots from {first_root} would overflow"),
    }
}

/// # Safety
/// As [`array`].
unsafe fn leaves_from(leaf_index: *const i64, count: usize) -> Result<Option<Vec<usize>>> {
    // SAFETY: as the caller promises.
    (!leaf_index.is_null()).then(|| unsafe { indices(leaf_index, count, "leaf_index") }).transpose()
}

calls!(
    /// Makes the forest in which this rank owns `root_count` roots, and leaf i sits at `leaf_index[i]`,
    /// or at i if that is NULL, and points at `roots[i]`. Collective. If any rank names a missing rank
    /// or root, or one leaf twice, all get an error that names the edge.
    fn sateen_forest_create(
        team: *mut sateen_team,
        root_count: usize,
        leaf_count: usize,
        leaf_index: *const i64,
        roots: *const sateen_root,
        out: *mut *mut sateen_forest,
    ) {
        let team = &handle(team, "team")?.team;
        let (out, leaves, roots) = on_all(team, || {
            let (out, leaves) = (Output::new(out, "out")?, leaves_from(leaf_index, leaf_count)?);
            let signed = array(roots, leaf_count, "roots")?;
            if let Some(i) = signed.iter().position(|root| root.rank.min(root.index) < 0) {
                let (sateen_root { rank, index }, own) = (signed[i], team.rank());
                let leaf = leaves.map_or(i, |leaves| leaves[i]);
                let edge =
                    format!("leaf {leaf} of rank {own} points at root {index} of rank {rank}");
                match rank < 0 {
                    true => refuse!(Rank, "{edge}; ranks count from 0"),
                    false => refuse!(Bounds, "{edge}; roots count from 0"),
                }
            }
            Ok((out, leaves, array(roots.cast::<Root>(), leaf_count, "roots")?))
        })?;
        let forest = Forest::new(team, root_count, leaves.as_deref(), roots);
        forest.map(|forest| out.give(sateen_forest::new(forest)))
    }

    /// As sateen_forest_create, with roots named by global indices, of which this rank owns `root_count`
    /// from `first_root`. The ranks' ranges may come in any order and leave gaps, but may not overlap.
    fn sateen_forest_create_global(
        team: *mut sateen_team,
        first_root: usize,
        root_count: usize,
        leaf_count: usize,
        leaf_index: *const i64,
        global_roots: *const i64,
        out: *mut *mut sateen_forest,
    ) {
        let team = &handle(team, "team")?.team;
        let (out, owned, roots, leaves) = on_all(team, || {
            let (out, owned) = (Output::new(out, "out")?, owned_range(first_root, root_count)?);
            let roots = indices(global_roots, leaf_count, "global_roots")?;
            Ok((out, owned, roots, leaves_from(leaf_index, leaf_count)?))
        })?;
        let forest = Forest::from_global(team, owned, leaves.as_deref(), &roots);
        forest.map(|forest| out.give(sateen_forest::new(forest)))
    }

    /// Frees the forest, without waiting. It reports exchanges that began and never ended.
    fn sateen_forest_free(forest: *mut sateen_forest) {
        Arc::into_inner(take(forest, "forest")?.forest).map_or(Ok(()), Forest::free)
    }
);

/// The number of roots that this rank owns; 0 for a null forest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_forest_root_count(forest: *const sateen_forest) -> usize {
    // SAFETY: the C contract.
    query("sateen_forest_root_count", 0, || unsafe {
        Ok(handle(forest, "forest")?.forest.root_count())
    })
}

/// The number of this rank's leaves; 0 for a null forest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_forest_leaf_count(forest: *const sateen_forest) -> usize {
    // SAFETY: the C contract.
    query("sateen_forest_leaf_count", 0, || unsafe {
        Ok(handle(forest, "forest")?.forest.leaf_count())
    })
}

/// The points that an array of leaves must hold, the highest leaf index plus one; 0 for a null forest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_forest_leaf_extent(forest: *const sateen_forest) -> usize {
    // SAFETY: the C contract.
    query("sateen_forest_leaf_extent", 0, || unsafe {
        Ok(handle(forest, "forest")?.forest.leaf_extent())
    })
}

calls!(
    /// Gives each leaf's index and root, grouped by the root's rank, in arrays of the leaf count.
    fn sateen_forest_edges(
        forest: *const sateen_forest,
        leaf_index: *mut i64,
        roots: *mut sateen_root,
    ) {
        let forest = &handle(forest, "forest")?.forest;
        let leaves = array_mut(leaf_index, forest.leaf_count(), "leaf_index")?;
        let roots = array_mut(roots, forest.leaf_count(), "roots")?;
        for (i, (leaf, Root { rank, index })) in forest.edges().enumerate() {
            leaves[i] = leaf as i64;
            roots[i] = sateen_root { rank: rank as i64, index: index as i64 };
        }
        Ok(())
    }

    /// Gives, for each of this rank's roots, how many leaves point at it. It does not communicate.
    fn sateen_forest_degrees(forest: *const sateen_forest, degrees: *mut usize) {
        let forest = &handle(forest, "forest")?.forest;
        array_mut(degrees, forest.root_count(), "degrees")?.copy_from_slice(&forest.degrees()?);
        Ok(())
    }
);
