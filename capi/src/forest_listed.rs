//! Forests whose edges both ends know already.

use std::sync::Arc;

use sateen::raw::refuse;
use sateen::{EdgeLists, Forest, Result, Root};

use crate::arguments::{Output, array, handle, null};
use crate::forest::{indices, sateen_forest, sateen_root};
use crate::team::sateen_team;

/// Borrows roots in place, if none is negative.
///
/// # Safety
/// As [`array`].
unsafe fn roots_from<'a>(
    roots: *const sateen_root,
    count: usize,
    name: &str,
) -> Result<&'a [Root]> {
    // SAFETY: as the caller promises.
    let signed = unsafe { array(roots, count, name) }?;
    if let Some(at) = signed.iter().position(|root| root.rank.min(root.index) < 0) {
        let sateen_root { rank, index } = signed[at];
        match rank < 0 {
            true => refuse!(Rank, "`{name}[{at}]` has rank {rank}, but ranks count from 0"),
            false => refuse!(Bounds, "`{name}[{at}]` has index {index}, but roots count from 0"),
        }
    }
    // SAFETY: the two types are both two words, and these are not negative.
    unsafe { array(roots.cast::<Root>(), count, name) }
}

/// Hands `take` the lists that the C arguments describe.
///
/// # Safety
/// As [`array`].
unsafe fn with_lists<T>(
    root_count: usize,
    (leaf_count, leaf_index, roots): (usize, *const i64, *const sateen_root),
    (incoming_count, incoming): (usize, *const sateen_root),
    take: impl FnOnce(EdgeLists<'_>) -> Result<T>,
) -> Result<T> {
    // SAFETY: as the caller promises.
    unsafe {
        let leaves = (!leaf_index.is_null()).then(|| indices(leaf_index, leaf_count, "leaf_index"));
        take(EdgeLists {
            root_count,
            leaves: leaves.transpose()?.as_deref(),
            roots: roots_from(roots, leaf_count, "roots")?,
            incoming: roots_from(incoming, incoming_count, "incoming")?,
        })
    }
}

calls!(
    /// As sateen_forest_create, without communication, for a caller that knows both ends of its edges.
    /// Each rank that has an edge calls it, at any time before its first exchange. For each leaf of
    /// another rank that points here, `incoming` has that rank and the index of this rank's root.
    ///
    /// Two ranks list the edges between them in the same order, and values combine in that order. A leaf
    /// may be listed more than once. Exchanges go by the index that a root's owner lists.
    ///
    /// Neighbours give the same `name`, which the two have given to no other forest of the team, even a
    /// freed one. Only this rank's lists are checked here. If neighbours list different numbers of edges,
    /// their first exchange fails; a rank waits in vain for one that does not list it at all.
    ///
    /// As with MPI's eager sends, an exchange on it does not wait for a neighbour that has no values for
    /// this rank, unless that is thousands of exchanges or megabytes behind. Nor does it hear of that
    /// neighbour's errors.
    fn sateen_forest_create_listed(
        team: *mut sateen_team,
        name: u32,
        root_count: usize,
        leaf_count: usize,
        leaf_index: *const i64,
        roots: *const sateen_root,
        incoming_count: usize,
        incoming: *const sateen_root,
        out: *mut *mut sateen_forest,
    ) {
        let (team, out) = (&handle(team, "team")?.team, Output::new(out, "out")?);
        let (leaves, incoming) = ((leaf_count, leaf_index, roots), (incoming_count, incoming));
        with_lists(root_count, leaves, incoming, |lists| Forest::from_lists(team, name, lists))
            .map(|forest| out.give(sateen_forest::new(forest)))
    }

    /// Moves this rank's ends of the edges to other points, without communication. The lists are those
    /// of sateen_forest_create_listed, with as many edges to and from each other rank as before. No
    /// exchange may be in flight, and no other thread may be using the forest.
    fn sateen_forest_relist(
        forest: *mut sateen_forest,
        root_count: usize,
        leaf_count: usize,
        leaf_index: *const i64,
        roots: *const sateen_root,
        incoming_count: usize,
        incoming: *const sateen_root,
    ) {
        let forest = &mut forest.as_mut().ok_or_else(|| null("forest"))?.forest;
        let Some(forest) = Arc::get_mut(forest) else {
            refuse!(Argument, "another handle of this forest is alive; free that first");
        };
        let (leaves, incoming) = ((leaf_count, leaf_index, roots), (incoming_count, incoming));
        with_lists(root_count, leaves, incoming, |lists| forest.relist(lists))
    }
);
