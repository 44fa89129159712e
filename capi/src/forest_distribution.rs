//! Push-forward, migration and ghosts.

use std::ffi::{c_int, c_void};

use sateen::raw::refuse;
use sateen::{Forest, Result, Section};

use crate::arguments::{Output, array, array_mut, extent, handle, rank_from};
use crate::forest::{indices, owned_range, sateen_forest};
use crate::forest_algebra::derive;
use crate::team::sateen_team;

/// The section of `points` points in the arguments `{prefix}counts` and `{prefix}offsets`.
///
/// # Safety
/// As [`array`], for both.
pub(crate) unsafe fn section_from(
    prefix: &str,
    points: usize,
    counts: *const usize,
    offsets: *const usize,
) -> Result<Section> {
    // SAFETY: as the caller promises.
    let read = |values, name| unsafe { array(values, points, &format!("{prefix}{name}")) };
    match read(counts, "counts")? {
        counts if offsets.is_null() => Section::from_counts(counts.iter().copied()),
        counts => Section::new(counts, read(offsets, "offsets")?),
    }
}

calls!(
    /// Makes the forest on the points' values: value k of each leaf points at value k of its root.
    /// Collective.
    ///
    /// Point i has `counts[i]` values, perhaps none, from `offsets[i]` on; with NULL offsets they follow
    /// those of the point before. The roots' arrays have as many entries as the root count, and the
    /// leaves' as the leaf extent. A leaf has as many values as its root: a broadcast tells how many.
    fn sateen_forest_push_forward(
        forest: *mut sateen_forest,
        root_counts: *const usize,
        root_offsets: *const usize,
        leaf_counts: *const usize,
        leaf_offsets: *const usize,
        out: *mut *mut sateen_forest,
    ) {
        let sections = |points: &Forest| {
            let roots = section_from("root_", points.root_count(), root_counts, root_offsets)?;
            Ok((roots, section_from("leaf_", points.leaf_extent(), leaf_counts, leaf_offsets)?))
        };
        derive((forest, out), sections, |points, (roots, leaves)| {
            points.push_forward(&roots, &leaves)
        })
    }

    /// Copies each root's list of values, of `value_bytes` each, to its leaves. Collective.
    ///
    /// The roots' counts and offsets are as in sateen_forest_push_forward. `leaf_counts` gets as many
    /// entries as the leaf extent. `leaf_values` gets the lists one after another, in memory that the
    /// caller releases with free().
    fn sateen_forest_migrate(
        forest: *mut sateen_forest,
        value_bytes: usize,
        root_counts: *const usize,
        root_offsets: *const usize,
        root_values: *const c_void,
        leaf_counts: *mut usize,
        leaf_values: *mut *mut c_void,
    ) {
        let forest = &handle(forest, "forest")?.forest;
        let (roots, values, mut counts, out) = forest.team().together(|| {
            let roots = section_from("root_", forest.root_count(), root_counts, root_offsets)?;
            let bytes = roots.extent().saturating_mul(value_bytes);
            let values = array(root_values.cast::<u8>(), bytes, "root_values")?;
            let counts = extent(leaf_counts, forest.leaf_extent(), "leaf_counts")?;
            Ok((roots, values, counts, Output::new(leaf_values, "leaf_values")?))
        })?;
        let (leaves, arrived) = forest.migrate_wide(value_bytes, &roots, values)?;
        let memory = libc::malloc(arrived.len().max(1));
        let allocated = forest.team().together(|| match memory.is_null() {
            true => refuse!(System, "there is no memory for {} bytes of values", arrived.len()),
            false => Ok(()),
        });
        allocated.inspect_err(|_| libc::free(memory))?;
        memory.cast::<u8>().copy_from_nonoverlapping(arrived.as_ptr(), arrived.len());
        counts.as_mut().iter_mut().zip(leaves.ranges()).for_each(|(count, r)| *count = r.len());
        out.set(memory);
        Ok(())
    }

    /// Makes the migration that hands this rank's point i, of `count`, to the rank `new_owners[i]`.
    /// Collective. Its roots are the old points, and its leaves the new ones, numbered from 0 in order
    /// of old rank and index. sateen_forest_broadcast and sateen_forest_migrate move their data.
    fn sateen_forest_from_partition(
        team: *mut sateen_team,
        count: usize,
        new_owners: *const c_int,
        out: *mut *mut sateen_forest,
    ) {
        let team = &handle(team, "team")?.team;
        let (out, new_owners) = team.together(|| {
            let ranks = array(new_owners, count, "new_owners")?.iter().map(|&rank| rank_from(rank));
            Ok((Output::new(out, "out")?, ranks.collect::<Result<Vec<_>>>()?))
        })?;
        Forest::from_partition(team, &new_owners).map(|forest| out.give(sateen_forest::new(forest)))
    }

    /// Makes the migration that hands each point to the lowest rank that refers to it, so that a mesh's
    /// vertices follow its cells. A point that no rank refers to stays. Collective. This rank now holds
    /// `root_count` global indices from `first_root`; its `references` may repeat.
    fn sateen_forest_from_references(
        team: *mut sateen_team,
        first_root: usize,
        root_count: usize,
        reference_count: usize,
        references: *const i64,
        out: *mut *mut sateen_forest,
    ) {
        let team = &handle(team, "team")?.team;
        let (out, owned, references) = team.together(|| {
            let references = indices(references, reference_count, "references")?;
            Ok((Output::new(out, "out")?, owned_range(first_root, root_count)?, references))
        })?;
        let forest = Forest::from_references(team, owned, &references);
        forest.map(|forest| out.give(sateen_forest::new(forest)))
    }

    /// Makes the ghost forest that the migration `forest` leads to. Collective.
    ///
    /// `references` are the global indices, from before the migration, of the points that this rank
    /// needs; its own then began at `first_root`. On success they have become indices into one local
    /// array: first the points that this rank now owns, the roots, and then its ghosts, the leaves.
    fn sateen_forest_ghosts(
        forest: *mut sateen_forest,
        first_root: usize,
        reference_count: usize,
        references: *mut i64,
        out: *mut *mut sateen_forest,
    ) {
        let arguments = |migration: &Forest| {
            let owned = owned_range(first_root, migration.root_count())?;
            Ok((owned, indices(references, reference_count, "references")?))
        };
        derive((forest, out), arguments, |migration, (owned, mut list)| {
            let ghosts = migration.ghosts(owned, &mut list)?;
            array_mut(references, list.len(), "references")?
                .copy_from_slice(bytemuck::cast_slice(&list));
            Ok(ghosts)
        })
    }
);
