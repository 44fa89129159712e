//! Typed views of windows.

use bytemuck::{Pod, Zeroable};
use sateen::ErrorKind::{Bounds, Mismatch};
use sateen::{Comparison, Layout, Op, Primitive};
use testkit::rank::{Rank, dense, refused};

pub fn a_view_counts_in_elements(me: &Rank) {
    let (window, next) = (me.allocate(6 * 4 + 3), me.next());
    let view = window.view::<i32>();
    let backwards = Layout::vector(Primitive::I32, 2, 1, -3).unwrap();
    assert_eq!(view.len(next).unwrap(), 6);
    view.put(&[1, 2], next, 1).unwrap();
    view.put(&[3, 4], next, (3, &backwards)).unwrap();
    view.accumulate(&[10, 20], next, (4, &backwards), Op::Sum).unwrap();
    view.accumulate(&[5], next, 2, Op::Product).unwrap();
    assert_eq!(view.fetch_op(1, next, 3, Op::Sum).unwrap(), 3);
    assert_eq!(view.compare_swap(10, 11, next, 4).unwrap(), 10);
    assert_eq!(view.fetch(next, 4).unwrap(), 11);

    refused(view.put(&[1, 2], next, 5), Bounds, &["put"]);
    refused(view.put(&[1], next, usize::MAX / 4 + 1), Bounds, &["put"]);
    refused(view.put(&[1], next, (0, &dense::<f32>(1))), Mismatch, &["f32", "i32"]);
    refused(view.put(&[1], next, (3, &backwards)), Mismatch, &["1 elements"]);

    let mut all = [0; 6];
    view.get(&mut all, next, 0).unwrap();
    assert_eq!(all, [4, 21, 10, 4, 11, 0]);
    view.fetch_op(9, next, 5, Op::Replace).unwrap();
    assert_eq!(view.wait_until(5, Comparison::NotEqual, 0).unwrap(), 9);
    window.free().unwrap();
}

pub fn a_view_moves_structs(me: &Rank) {
    #[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
    #[repr(C)]
    struct Particle([f32; 2], u32);

    let window = me.allocate(3 * size_of::<Particle>());
    let (view, of) = (window.view(), |rank| Particle([0.5, 1.5], rank as u32));
    view.write(1, &[of(me.rank())]).unwrap();
    view.put(&[of(me.rank())], me.next(), 2).unwrap();
    window.flush_all().unwrap();
    me.barrier().unwrap();
    let mut seen = [Particle::zeroed(); 3];
    view.read(1, &mut seen[..2]).unwrap();
    view.get(&mut seen[2..], me.next(), 1).unwrap();
    assert_eq!(seen, [me.rank(), me.previous(), me.next()].map(of));
    window.free().unwrap();
}
