//! Launch shapes. A shape holds for a whole device, so these tests have a process of their own.

use sateen_datatype::{Combine, Primitive};
use sateen_device::raw::{Shape, best_shape};
use sateen_device::{ErrorKind, Queue};
use testkit::model::recipe::{self, Recipe};
use testkit::{Noise, rerun_alone};

use crate::kernels::{accumulate, pack_and_unpack};
use crate::{assert_fails, queue};

fn check(queue: &Queue, shape: Shape) {
    queue.device().set_shape(shape);
    let noise = &mut Noise(1);
    for (primitive, combine) in [
        (Primitive::I16, Combine::scaled_sum(3i16)),
        (Primitive::C64, Combine::scaled_sum(sateen_datatype::Complex::new(0.3, 0.7))),
    ] {
        let rows = recipe::Shape::Vector { count: 37, block: 24, stride: 32 };
        let recipe = Recipe::new(primitive, rows);
        pack_and_unpack(queue, &recipe, noise);
        accumulate(queue, &recipe, &combine, true, noise);
    }
}

/// A CPU device compiles anew for each group size, so it gets one shape here and all in the soak.
#[test]
fn results_do_not_depend_on_the_shape() {
    if rerun_alone(&[]).is_some() {
        return;
    }
    let queue = queue();
    match queue.device().info().is_gpu {
        true => every_shape_and_the_best(&queue),
        false => check(&queue, Shape::new(32, 2, 4).unwrap()),
    }
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_every_shape_and_the_best() {
    if rerun_alone(&[]).is_some() {
        return;
    }
    every_shape_and_the_best(&queue());
}

fn every_shape_and_the_best(queue: &Queue) {
    let before = queue.device().shape();
    let best = best_shape(queue).unwrap();
    assert_eq!(queue.device().shape(), before);
    check(queue, best);
    for (index, group_size) in Shape::GROUP_SIZES.into_iter().enumerate() {
        let (work, width) = (Shape::WORKS[index % 4], Shape::WIDTHS[index % 3]);
        check(queue, Shape::new(group_size, work, width).unwrap());
    }
}

#[test]
fn stored_numbers_are_checked() {
    assert_fails(Shape::new(100, 1, 16), ErrorKind::Argument, "group size is 100");
    assert_fails(Shape::new(64, 0, 16), ErrorKind::Argument, "work per item is 0");
    assert_fails(Shape::new(64, 1, 32), ErrorKind::Argument, "access width is 32");
}
