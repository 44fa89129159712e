//! The wire form: committed samples still open, and no input yields an invalid layout.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use sateen_datatype::Primitive::{C32, F32, F64, I16, I32, U8};
use sateen_datatype::{ErrorKind, Layout, Result};
use testkit::for_all;
use testkit::model::recipe::recipes_near_and_far as recipes;

#[test]
fn version_1_samples_open_and_are_what_is_written() -> Result<()> {
    let samples = [
        ("empty", Layout::contiguous(U8, 0)?),
        ("contiguous", Layout::indexed_block(I32, 5, &[3])?),
        ("strided", Layout::strided(F64, 2, &[3, 4], &[5, -100])?),
        ("offsets-32", Layout::indexed_block(F32, 3, &[7, -20, 100])?),
        ("offsets-64", Layout::indexed_block(C32, 1, &[7, 1 << 40, -1])?),
        ("iovec-32", Layout::indexed(I16, &[1, 4, 2], &[10, 0, 20])?),
        ("iovec-64", Layout::indexed(U8, &[1, 1 << 33], &[-5, 9])?),
    ];
    for (name, layout) in samples {
        let path = format!("{}/tests/samples/v1-{name}.layout", env!("CARGO_MANIFEST_DIR"));
        let stored = std::fs::read(path).unwrap();
        let opened = Layout::from_bytes(&stored)?;
        assert_eq!(opened.primitive(), layout.primitive(), "{name}");
        assert!(opened.blocks().eq(layout.blocks()), "{name}");
        assert_eq!(layout.to_bytes(), stored, "{name}");
    }
    Ok(())
}

#[test]
fn damage_is_named() {
    let good = Layout::indexed(I16, &[1, 4, 2], &[10, 0, 20]).unwrap().to_bytes();
    let with = |at: usize, byte: u8| [&good[..at], &[byte], &good[at + 1..]].concat();
    let damaged = [
        (with(0, 2), "wire version 2"),
        (with(1, 99), "unknown type code 99"),
        (with(2, 7), "no descriptor has kind 7"),
        (with(5, 1), "reserved bytes"),
        (with(40, 0), "a block is empty"),
        (with(40, 3), "splits an element"),
        (good[..10].to_vec(), "too few for a header"),
        (good[..good.len() - 4].to_vec(), "not a whole list"),
    ];
    for (bytes, cause) in damaged {
        crate::assert_fails(Layout::from_bytes(&bytes), ErrorKind::Format, cause);
    }
}

#[test]
fn damaged_forms_are_refused_or_valid() {
    let extremes =
        [0, 1, -1, 8, i64::MAX, i64::MAX - 7, i64::MIN, 1 << 62, i32::MAX.into(), i32::MIN.into()];
    let value = prop_oneof![select(extremes.to_vec()), -64..64i64, any::<i64>()];
    let edit = (any::<Index>(), any::<bool>(), select(&[1usize, 4, 8][..]), value);
    let edits = prop::collection::vec(edit, 0..4);
    let cut = prop::option::weighted(0.2, any::<Index>());
    for_all(5000, (recipes(), edits, cut), |(recipe, edits, cut)| {
        let mut bytes = recipe.build().to_bytes();
        for (place, near_the_front, width, value) in edits {
            let reach = if near_the_front { bytes.len().min(40) } else { bytes.len() };
            let at = place.index(reach / width) * width;
            bytes[at..at + width].copy_from_slice(&value.to_le_bytes()[..width]);
        }
        bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
        testkit::model::wire::check(&bytes);
    });
}
