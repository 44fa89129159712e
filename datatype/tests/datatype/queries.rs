//! What a layout says about itself, against the model.

use std::ops::Range;

use proptest::prelude::*;
use sateen_datatype::{Block, Layout, raw};
use testkit::model::recipe::{Shape, recipes_near_and_far as recipes};
use testkit::{Noise, for_all};

use crate::levels::on_every_level;

fn merged(offsets: &[i64], size: usize) -> Vec<Block> {
    let runs = offsets.chunk_by(|before, after| before + size as i64 == *after);
    runs.map(|run| Block { offset: run[0], bytes: run.len() * size }).collect()
}

fn bounds(offsets: &[i64], size: usize) -> Range<i64> {
    let low = offsets.iter().min().map_or(0, |low| *low);
    low..offsets.iter().max().map_or(0, |high| high + size as i64)
}

/// Asserts that `layout` is the elements at `offsets`.
#[track_caller]
pub fn assert_describes(layout: &Layout, offsets: &[i64]) {
    let size = layout.primitive().size();
    let blocks = merged(offsets, size);
    assert_eq!(layout.blocks().collect::<Vec<_>>(), blocks, "{layout}");
    assert_eq!(layout.block_count(), blocks.len(), "{layout}");
    assert_eq!((layout.elements(), layout.bytes()), (offsets.len(), offsets.len() * size));
    assert_eq!(layout.is_empty(), offsets.is_empty());
    assert_eq!(layout.bounds(), bounds(offsets, size));
    assert_eq!(raw::is_contiguous(layout), blocks.len() <= 1);
    assert_eq!(raw::is_aligned(layout), offsets.iter().all(|offset| offset % size as i64 == 0));
    if raw::list_id(layout).is_some() {
        assert!(raw::wire_len(layout) <= 64 + 16 * blocks.len());
    }
    let mut sorted = offsets.to_vec();
    sorted.sort_unstable();
    let repeats = sorted.windows(2).any(|pair| pair[1] - pair[0] < size as i64);
    let exact = raw::list_id(layout).is_some() || offsets.is_sorted();
    assert!(raw::may_repeat(layout) == repeats || !(repeats || exact), "{layout}");
}

#[test]
fn layouts_describe_their_elements() {
    on_every_level(|| {
        for_all(2000, recipes(), |recipe| {
            let (layout, offsets) = (recipe.build(), recipe.offsets());
            assert_eq!(layout.primitive(), recipe.primitive);
            assert_describes(&layout.clone(), &offsets);
            let received = Layout::from_bytes(&layout.to_bytes()).unwrap();
            assert_describes(&received, &offsets);
            assert_eq!(received.to_bytes(), layout.to_bytes());
        });
    });
}

#[test]
fn parts_of_layouts_describe_their_elements() {
    for_all(3000, (recipes(), any::<u64>()), |(recipe, seed)| {
        let (layout, offsets, size) = (recipe.build(), recipe.offsets(), recipe.primitive.size());
        for range in Noise(seed).chunks(offsets.len()) {
            let rest: Vec<_> = raw::blocks_from(&layout, range.start).collect();
            assert_eq!(rest, merged(&offsets[range.start..], size));
            assert_describes(&raw::slice(&layout, range.clone()).unwrap(), &offsets[range.clone()]);

            let (tight, given) =
                (bounds(&offsets[range.clone()], size), raw::bounds_of(&layout, range));
            let ascending = offsets.windows(2).all(|pair| pair[0] + size as i64 <= pair[1]);
            let may_be_loose = raw::list_id(&layout).is_some() && !ascending;
            assert!(
                given == tight || (may_be_loose && given == layout.bounds()),
                "{given:?} for {tight:?}"
            );
        }
    });
}

#[test]
fn a_refilled_layout_is_new_and_leaves_its_clones_alone() {
    for_all(300, prop::collection::vec((recipes(), any::<bool>()), 1..8), |steps| {
        let mut layout = steps[0].0.build();
        for (recipe, shared) in steps {
            let (size, offsets) = (recipe.primitive.size(), recipe.offsets());
            let (blocks, displacements): (_, Vec<_>) = match &recipe.shape {
                Shape::IndexedBlock { block, displacements } => {
                    (vec![*block], displacements.iter().map(|at| at * recipe.unit()).collect())
                }
                _ => merged(&offsets, size).iter().map(|it| (it.bytes / size, it.offset)).unzip(),
            };
            let (id, wire, clone) =
                (raw::list_id(&layout), layout.to_bytes(), shared.then(|| layout.clone()));
            raw::refill(&mut layout, recipe.primitive, &blocks, &displacements).unwrap();
            assert_describes(&layout, &offsets);
            assert!(id.is_none() || raw::list_id(&layout) != id);
            assert!(
                clone.is_none_or(|clone| clone.to_bytes() == wire && raw::list_id(&clone) == id)
            );
        }
    });
}
