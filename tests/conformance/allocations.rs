//! Operations in a steady state allocate nothing.

use sateen::{Layout, Op, Primitive, Reduction, Shape, Signal, Sink, Source, Window};
use testkit::heap::{Metered, allocations};
use testkit::rank::{Rank, dense};

#[global_allocator]
static ALLOCATOR: Metered = Metered;

const ROUNDS: usize = 40;

/// This thread's allocations in `ROUNDS` rounds, after a few that may fill pools.
fn steady_allocations(mut round: impl FnMut() -> sateen::Result<()>) -> usize {
    (0..10).for_each(|_| round().unwrap());
    allocations(|| (0..ROUNDS).for_each(|_| round().unwrap()))
}

fn scattered() -> Vec<i64> {
    (0..100).map(|index| 8 * (3 * index + index * index % 7 % 3)).collect()
}

pub fn none_on_the_direct_path(me: &Rank) {
    assert_eq!(steady_allocations(|| *std::hint::black_box(Box::new(Ok(())))), ROUNDS);
    let window = Window::allocate(me, 4096).unwrap();
    let list = Layout::indexed_block_bytes(Primitive::F64, 1, &scattered()).unwrap();
    let (strided, plain) = (Layout::vector(Primitive::F64, 50, 2, 5).unwrap(), dense::<f64>(100));
    let (data, mut room) = ([1.0; 512], [0.0; 512]);
    for rank in me.targets().into_iter().filter(|&rank| me.is_direct(rank)) {
        let allocations = steady_allocations(|| {
            for (here, there) in [(&plain, &list), (&list, &strided), (&strided, &plain)] {
                let source = Source::new(&data, here);
                window.put(source, rank, 8, there)?;
                window.put_signal(source, rank, 8, there, Signal::add(0, 1))?;
                window.get(Sink::new(&mut room, here), rank, 8, there)?;
                window.accumulate(source, rank, 8, there, Reduction::scaled_sum(2.0))?;
                window.fetch_accumulate(source, &mut room[..100], rank, 8, there, Op::Max)?;
                window.scope(|scope| scope.put(source, rank, 8, there))?;
            }
            window.fetch_op(1_u64, rank, 0, Op::Sum)?;
            window.compare_swap(1_u64, 2, rank, 0)?;
            window.flush(rank)
        });
        assert_eq!(allocations, 0);
    }
    window.free().unwrap();
}

/// Only rank 0 acts, so that its thread serves nobody else.
pub fn none_in_steady_shaped_calls(me: &Rank) {
    let (window, places) = (Window::allocate(me, 4096).unwrap(), scattered());
    let shapes = [
        Shape::strided(2, &[3, 2, 2], &[16, 48, 96], &[24, 100, 400]),
        Shape::iovec(&[1], &places[..20], &places[80..]),
        Shape::iovec(&[1, 2, 1, 2], &places[..4], &places[5..9]),
    ];
    let mut data = [1.0; 512];
    if me.rank() == 0 {
        let allocations = steady_allocations(|| {
            for shape in &shapes {
                window.put_shaped(&data, 1, 0, shape)?;
                window.accumulate_shaped(&data, 1, 0, shape, Op::Max)?;
                window.get_shaped(&mut data, 1, 0, shape)?;
            }
            window.accumulate_shaped(
                &data,
                1,
                0,
                &Shape::iovec(&[1], &places, &places),
                Op::Min,
            )?;
            window.iput(&data, 2, 1, 0, 3, 10)?;
            window.iget(&mut data, 2, 1, 0, 3, 10)
        });
        // Away from the direct path, a pool grows when more is in flight than ever before.
        let allowed = if me.is_direct(1) { 0 } else { ROUNDS - 1 };
        assert!(allocations <= allowed, "{allocations} allocations in {ROUNDS} rounds");
    }
    window.free().unwrap();
}
