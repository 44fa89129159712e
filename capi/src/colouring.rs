//! Colourings.

use sateen::Colouring;
use sateen::raw::refuse;

use crate::arguments::{Output, array, handle, take};
use crate::forest::sateen_forest;
use crate::forest_distribution::section_from;
use crate::status::query;

/// A rank's elements, in sets. No two elements of a set have a target in common, so threads or
/// vector lanes may add a set's contributions at the same time. The interior sets come first and
/// touch no ghost; the others wait for the exchange.
pub struct sateen_colouring {
    colouring: Colouring,
}

calls!(
    /// Colours `element_count` elements. Not collective. Element i has `counts[i]` entries of `targets`
    /// from `offsets[i]` on, or after those of the element before if that is NULL. Targets are indices
    /// below `target_count`, and those that are leaves of `ghosts`, which may be NULL, are the ghosts.
    fn sateen_colouring_create(
        element_count: usize,
        counts: *const usize,
        offsets: *const usize,
        targets: *const i64,
        target_count: usize,
        ghosts: *const sateen_forest,
        out: *mut *mut sateen_colouring,
    ) {
        let out = Output::new(out, "out")?;
        let elements = section_from("", element_count, counts, offsets)?;
        // Gaps between the lists may hold anything. A negative target is out of bounds as it is.
        let targets = array(targets.cast::<usize>(), elements.extent(), "targets")?;
        let ghosts = ghosts.as_ref().map(|ghosts| &*ghosts.forest);
        let colouring = Colouring::new(&elements, targets, target_count, ghosts)?;
        out.give(sateen_colouring { colouring });
        Ok(())
    }
);

/// The number of sets; 0 for a null colouring.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_colouring_set_count(colouring: *const sateen_colouring) -> usize {
    // SAFETY: the C contract.
    query("sateen_colouring_set_count", 0, || unsafe {
        Ok(handle(colouring, "colouring")?.colouring.sets().len())
    })
}

/// How many of the sets, from the first, are interior; 0 for a null colouring.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_colouring_interior_count(
    colouring: *const sateen_colouring,
) -> usize {
    // SAFETY: the C contract.
    query("sateen_colouring_interior_count", 0, || unsafe {
        Ok(handle(colouring, "colouring")?.colouring.interior().len())
    })
}

calls!(
    /// Gives the `count` elements of one set, in order. They stay valid until the colouring is freed.
    fn sateen_colouring_elements(
        colouring: *const sateen_colouring,
        set: usize,
        count: *mut usize,
        elements: *mut *const usize,
    ) {
        let sets = handle(colouring, "colouring")?.colouring.sets();
        let (count, elements) = (Output::new(count, "count")?, Output::new(elements, "elements")?);
        let Some(set) = sets.get(set) else {
            refuse!(Bounds, "there is no set {set} among {}", sets.len());
        };
        count.set(set.len());
        elements.set(set.as_ptr());
        Ok(())
    }
);

/// Frees a colouring. NULL is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_colouring_free(colouring: *mut sateen_colouring) {
    // SAFETY: the C contract.
    drop(unsafe { take(colouring, "colouring") });
}
