//! Forests from forests.

use sateen::{Forest, Result};

use crate::arguments::{Output, handle};
use crate::forest::{indices, sateen_forest};

/// The body of a call that derives a forest. If a rank refuses its `arguments`, all ranks fail.
///
/// # Safety
/// The C contract, for `forest` and `out`.
pub(crate) unsafe fn derive<A>(
    (forest, out): (*mut sateen_forest, *mut *mut sateen_forest),
    arguments: impl FnOnce(&Forest) -> Result<A>,
    make: impl FnOnce(&Forest, A) -> Result<Forest>,
) -> Result<()> {
    // SAFETY: as the caller promises.
    let (forest, out) = unsafe { (&handle(forest, "forest")?.forest, Output::new(out, "out")) };
    let (out, arguments) = forest.team().together(|| Ok((out?, arguments(forest)?)))?;
    make(forest, arguments).map(|forest| out.give(sateen_forest::new(forest)))
}

calls!(
    /// Makes the forest from the roots of `forest` to the leaves of `next`, whose roots are the leaves of
    /// `forest`. Collective. A leaf of `next` is left out if its root is not a leaf of `forest`.
    fn sateen_forest_compose(
        forest: *mut sateen_forest,
        next: *mut sateen_forest,
        out: *mut *mut sateen_forest,
    ) {
        let next = |_: &Forest| Ok(&*handle(next, "next")?.forest);
        derive((forest, out), next, Forest::compose)
    }

    /// Makes the forest with roots and leaves exchanged. Collective. No root may have several leaves.
    fn sateen_forest_invert(forest: *mut sateen_forest, out: *mut *mut sateen_forest) {
        derive((forest, out), |_| Ok(()), |old, ()| old.invert())
    }

    /// Makes the forest of the edges that end at the `count` roots that each rank has `chosen` from its
    /// own. Every point keeps its index. Collective.
    fn sateen_forest_restrict_to_roots(
        forest: *mut sateen_forest,
        count: usize,
        chosen: *const i64,
        out: *mut *mut sateen_forest,
    ) {
        derive(
            (forest, out),
            |_| indices(chosen, count, "chosen"),
            |old, chosen| old.restrict_to_roots(&chosen),
        )
    }

    /// Makes the forest of the edges that start at the `count` leaves `chosen`. Every point keeps its
    /// index, and an index with no edge chooses nothing. Collective.
    fn sateen_forest_restrict_to_leaves(
        forest: *mut sateen_forest,
        count: usize,
        chosen: *const i64,
        out: *mut *mut sateen_forest,
    ) {
        derive(
            (forest, out),
            |_| indices(chosen, count, "chosen"),
            |old, chosen| old.restrict_to_leaves(&chosen),
        )
    }
);
