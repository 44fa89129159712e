//! Layouts made from layouts, against the model.

use proptest::prelude::*;
use sateen_datatype::Primitive::{F32, F64, I32, U8};
use sateen_datatype::{ErrorKind, Layout, raw};
use testkit::model::recipe::{Recipe, recipes_near_and_far as recipes};
use testkit::{Noise, for_all};

use crate::assert_fails;
use crate::queries::assert_describes;

fn moved(offsets: &[i64], bytes: i64) -> impl Iterator<Item = i64> {
    offsets.iter().map(move |offset| offset + bytes)
}

#[test]
fn compositions_describe_their_elements() {
    for_all(1000, (recipes(), recipes(), any::<u64>()), |(recipe, other, seed)| {
        let (mut layout, mut offsets, mut noise) = (recipe.build(), recipe.offsets(), Noise(seed));
        for _ in 0..4 {
            if offsets.len() > 3000 {
                return;
            }
            let (primitive, bounds) = (layout.primitive(), layout.bounds());
            let size = primitive.size() as i64;
            // Half the time, copies touch.
            let bytes = match noise.below(2) {
                0 => bounds.end - bounds.start,
                _ => noise.below(200) as i64 - 100,
            };
            let (count, is_whole) = (noise.below(4), bytes % size == 0);
            let copies = |steps: &[i64]| -> Vec<i64> {
                steps.iter().flat_map(|step| moved(&offsets, step * bytes)).collect()
            };
            let (composed, expected) = match noise.below(6) {
                0 if is_whole => (layout.shift(bytes / size), copies(&[1])),
                0 => (layout.shift_bytes(bytes), copies(&[1])),
                1 => (
                    layout.as_bytes(),
                    offsets.iter().flat_map(|&offset| offset..offset + size).collect(),
                ),
                2 => {
                    let other = Recipe { primitive, ..other.clone() };
                    let expected = [offsets.clone(), other.offsets()].concat();
                    (Layout::concat(primitive, &[&layout, &other.build()]), expected)
                }
                3 => {
                    let steps = &[1, 2, 3, 5][..count + 1];
                    let part = |step: &i64| layout.shift_bytes(step * bytes).unwrap();
                    let parts: Vec<_> = steps.iter().map(part).collect();
                    (Layout::concat(primitive, &parts), copies(steps))
                }
                _ if is_whole => (layout.repeat(count, bytes / size), copies(&[0, 1, 2][..count])),
                _ => (layout.repeat_bytes(count, bytes), copies(&[0, 1, 2][..count])),
            };
            let composed = composed.unwrap();
            assert_describes(&composed, &expected);
            // A target caches a list by its number.
            if raw::list_id(&layout).is_some() && raw::list_id(&layout) == raw::list_id(&composed) {
                assert_eq!(composed.to_bytes(), layout.to_bytes());
            }
            (layout, offsets) = (composed, expected);
        }
    });
}

#[test]
fn regular_compositions_list_no_blocks() {
    let row = Layout::vector(F64, 1 << 30, 1, 2).unwrap();
    let plane = row.shift(3).unwrap().repeat(1 << 20, 1 << 32).unwrap();
    let nothing = Layout::contiguous(F64, 0).unwrap();
    let both = Layout::concat(F64, &[&plane, &nothing, &plane.shift(1).unwrap()]).unwrap();
    assert_eq!(
        both.as_bytes().unwrap().to_string(),
        "strided: blocks of 8 u8, counts [1073741824, 1048576, 2], strides [16, 34359738368, 8] \
         bytes, from byte 24"
    );
}

#[test]
fn a_field_is_a_shifted_vector() {
    assert_describes(&Layout::field(F32, 3, 2, 4, 14).unwrap(), &[4, 8, 18, 22, 32, 36]);
    assert_describes(&Layout::field(F32, 0, 2, 4, 14).unwrap(), &[]);
    assert_fails(Layout::field(F64, 9, 1, 24, 8), ErrorKind::Argument, "do not fit a struct of 8");
}

#[test]
fn bad_compositions_are_refused() {
    let (row, list) = (Layout::vector(F64, 4, 1, 2), Layout::indexed(F64, &[1, 2], &[9, 0]));
    for layout in [row.unwrap(), list.unwrap()] {
        let far = [-1, 1].map(|sign| layout.shift_bytes(sign << 62).unwrap());
        for refused in [
            layout.repeat(usize::MAX, 0),
            layout.repeat(2, i64::MAX / 4),
            layout.repeat_bytes(3, i64::MAX / 2),
            layout.repeat_bytes(2, i64::MIN),
            layout.shift(i64::MIN),
            layout.shift_bytes(i64::MAX - 8),
            Layout::concat(F64, &far),
        ] {
            assert_fails(refused, ErrorKind::Argument, "overflow");
        }
        assert_fails(Layout::concat(I32, &[&layout]), ErrorKind::Mismatch, "as bytes");
    }
    let list = Layout::indexed(U8, &[1, 2], &[9, 0]).unwrap();
    assert_fails(list.repeat(1 << 55, 16), ErrorKind::Memory, "out of memory");
    assert!(Layout::concat(F64, &[] as &[Layout]).unwrap().is_empty());
}
