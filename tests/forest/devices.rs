//! Exchanges give the model's bits wherever each rank keeps each array.

use std::cell::RefCell;

use sateen::device::{Buffer, Device, Queue};
use sateen::{
    Complex, Element, ErrorKind, Forest, Grid, Layout, Neighbourhood, Op, Primitive, Root, Stencil,
};
use testkit::{Lack, Noise, device_queue, job, skip};

use crate::exchanges::{Array, Case, Held, Sample, check, fetching, on_host};
use crate::fails;
use crate::model::Model;
use crate::transports;

/// Has PoCL offer two devices.
pub const TWO_DEVICES: (&str, &str) = ("POCL_DEVICES", "pthread pthread");

impl<T: Sample + Element> Array<T> for Buffer<T> {
    fn values(&self) -> Vec<T> {
        self.to_vec().unwrap()
    }
}

/// Puts each array on the host or on one of two queues, by a choice of this rank's own.
struct ArrayPlacement(RefCell<Noise>, [Queue; 2]);

impl ArrayPlacement {
    fn buffer<T: Element>(&self, values: &[T]) -> Buffer<T> {
        self.1[self.0.borrow_mut().below(2)].buffer_from(values).unwrap()
    }

    fn any<T: Sample + Element>(&self, values: &[T]) -> Held<T> {
        if self.0.borrow_mut().one_in(3) { on_host(values) } else { Box::new(self.buffer(values)) }
    }
}

/// Begins every kind, spoils the source, and ends them in the opposite order.
fn split(forest: &Forest, case: &Case<f32>, placement: &ArrayPlacement) {
    let (rank, width, op) = (forest.team().rank(), case.width, case.op);
    let (first, second) = (&case.first[rank], &case.second[rank]);
    let (from, gathered) = (placement.buffer(first), case.gathered(rank));
    let to_roots = case.combined(rank, &case.second, true);
    let exchanges = [
        (forest.begin_broadcast(width, &from, op), case.combined(rank, &case.second, false)),
        (forest.begin_reduce(width, &from, op), to_roots.clone()),
        (forest.begin_reduce(width, first, op), to_roots),
        (forest.begin_scatter(width, &placement.buffer(&gathered)), case.scattered(rank)),
        (forest.begin_gather(width, &from), gathered),
    ];
    drop(forest.begin_broadcast(width, &from, op).unwrap());
    let fetch = forest.begin_fetch_op(width, &from, op).unwrap();
    from.upload(0, second).unwrap();

    let (mut roots, mut met) = (placement.any(second), placement.any(first));
    fetch.end(&mut roots, &mut met).unwrap();
    assert_eq!((roots.values(), met.values()), case.fetched(rank));
    for (exchange, expected) in exchanges.into_iter().rev() {
        let mut start = second.clone();
        start.resize(expected.len(), 0.);
        check(placement.any(&start), &expected, |to| exchange?.end(to));
    }
}

#[test]
fn every_exchange_on_a_device_matches_the_model() {
    let [shared, tcp] = transports(3);
    for (launch, seeds) in [(job(1), 0..3), (shared, 3..9), (tcp, 9..13)] {
        launch.run_in_job(|job| {
            let queues = [device_queue(), device_queue()];
            let placement = &ArrayPlacement(Noise(job.rank() as u64).into(), queues);
            for seed in seeds {
                let random = &mut Noise(seed);
                let model = &Model::random(random, job.size(), [60, 12, 3][seed as usize % 3]);
                let forest = &model.build(job);
                fetching::<u8>(forest, model, random, &|it| placement.any(it));
                fetching::<i32>(forest, model, random, &|it| placement.any(it));
                fetching::<f64>(forest, model, random, &|it| placement.any(it));
                fetching::<Complex<f64>>(forest, model, random, &|it| placement.any(it));
                split(forest, &Case::new(model, random), placement);
            }
        });
    }
}

#[test]
fn roots_and_leaves_may_lie_on_different_devices() {
    job(1).env(TWO_DEVICES.0, TWO_DEVICES.1).run_in_job(|job| {
        let queue = device_queue();
        let Some(other) = Device::list().into_iter().find(|it| it != queue.device().info()) else {
            return skip(Lack::Hardware, "there is only one device");
        };
        let other = Device::open(&other.name).unwrap().queue().unwrap();
        let forest = Forest::new(job, 1, None, &[Root { rank: 0, index: 0 }; 2]).unwrap();
        let (mut next, claims) =
            (queue.buffer_from(&[10]).unwrap(), other.buffer_from(&[3, 4]).unwrap());
        forest.reduce(1, &claims, &mut next, Op::Sum).unwrap();
        forest.fetch_op(1, &claims, &mut next, &mut &claims, Op::Sum).unwrap();
        assert_eq!((claims.to_vec().unwrap(), next.to_vec().unwrap()), (vec![17, 20], vec![24]));
    });
}

/// The faces of the largest are longer than a pinned chunk, and begin within one.
#[test]
fn halos_on_a_device_equal_the_hosts() {
    for launch in transports(3) {
        launch.run_in_job(|job| {
            let queue = device_queue();
            let cube = Grid::new(&[6, 5, 4]).periodic(&[true; 3]).stencil(Stencil::Box);
            for (grid, width) in [(cube, 3), (Grid::new(&[3]).periodic(&[true]), 170_001)] {
                let (halo, patch) = Forest::halo(job, &grid).unwrap();
                let value = |i: usize| 1. / (1 + 3 * i + job.rank()) as f64;
                let mut host: Vec<f64> = (0..patch.points() * width).map(value).collect();
                let mut field = queue.buffer_from(&host).unwrap();
                halo.reduce_in_place(width, &mut host, Op::Sum).unwrap();
                halo.broadcast_in_place(width, &mut host, Op::Replace).unwrap();
                halo.reduce_in_place(width, &mut field, Op::Sum).unwrap();
                halo.broadcast_in_place(width, &mut field, Op::Replace).unwrap();
                assert!(field.to_vec().unwrap() == host, "{grid:?}");
            }
        });
    }
}

#[test]
fn a_neighbourhood_on_a_device_equals_the_hosts() {
    job(2).run_in_job(|job| {
        let ragged = Layout::indexed(Primitive::F32, &[3, 1, 2], &[4, 0, 5]).unwrap();
        let strided = Layout::vector(Primitive::F32, 3, 2, 3).unwrap();
        let sends = [(0, strided.clone()), (1, strided.clone()), (1, ragged.clone())];
        let mut receives = vec![(0, ragged.clone()), (1, ragged)];
        if job.rank() == 1 {
            receives.extend([(0, strided.clone()), (1, strided)]);
        }
        let graph = Neighbourhood::new(job, &sends, &receives).unwrap();
        let mut host: Vec<f32> = (1..9).map(|i| 1. / (i + job.rank()) as f32).collect();
        let mut data = device_queue().buffer_from(&host).unwrap();
        (0..2).for_each(|_| graph.reduce_in_place(&mut host, Op::Sum).unwrap());
        graph.reduce_in_place(&mut data, Op::Sum).unwrap();
        graph.begin_reduce(&data, Op::Sum).unwrap().end(&mut data).unwrap();
        assert_eq!(data.to_vec().unwrap(), host);
        fails(graph.reduce_in_place(&mut data, Op::BitOr), ErrorKind::Argument, "f32");
    });
}

#[test]
fn a_short_device_buffer_fails_the_neighbours_and_spares_the_forest() {
    for launch in transports(3) {
        launch.run_in_job(|job| {
            let (queue, rank) = (device_queue(), job.rank());
            let everyone = [0, 1, 2].map(|rank| Root { rank, index: 0 });
            let forest = Forest::new(job, 1, None, &everyone).unwrap();
            let root = queue.buffer_from(&[rank as i32 + 1]).unwrap();
            let mut leaves = queue.buffer::<i32>(if rank == 1 { 2 } else { 3 }).unwrap();
            let text = "the leaf array has 2 values, but must hold 3 points";
            let outcome = forest.broadcast(1, &root, &mut leaves, Op::Replace);
            fails(outcome, ErrorKind::Bounds, text);
            let expected = if rank == 1 { &[0, 0][..] } else { &[1, 0, 3] };
            assert_eq!(leaves.to_vec().unwrap(), expected);

            let outcome = forest.fetch_op(1, &[1; 3], &mut &root, &mut leaves, Op::Sum);
            fails(outcome, ErrorKind::Bounds, text);
            root.upload(0, &[rank as i32 + 4]).unwrap();
            let exchange = forest.begin_broadcast(1, &root, Op::Replace).unwrap();
            assert_eq!(exchange.end(&mut leaves).is_err(), rank == 1);

            let mut leaves = [0; 3];
            forest.broadcast(1, &root, &mut leaves, Op::Replace).unwrap();
            assert_eq!(leaves, [4, 5, 6]);
            forest.free().unwrap();
        });
    }
}
