//! Every exchange gives what the serial model gives, bit for bit.

use std::fmt::Debug;

use bytemuck::{Zeroable, bytes_of, bytes_of_mut};
use sateen::datatype::Combine;
use sateen::{
    Complex, Element, Forest, Located, Op, Result, Root, SourceArray, TargetArray, Team, Value,
};
use testkit::model::arithmetic::{apply, randomize};
use testkit::{Noise, job};

use crate::model::Model;
use crate::on_every_team;

/// A type under test, with a model of its operations.
pub trait Sample: Value + PartialEq + Debug + 'static {
    const OPS: &[Op];
    fn random(random: &mut Noise) -> Self;
    fn apply(self, op: Op, operand: Self) -> Self;
}

macro_rules! elements {
    ($($type:ty),+ => $ops:expr) => {$(
        impl Sample for $type {
            const OPS: &[Op] = $ops;
            fn random(random: &mut Noise) -> Self {
                let mut value = Self::zeroed();
                randomize(Self::PRIMITIVE, bytes_of_mut(&mut value), random);
                value
            }
            fn apply(mut self, op: Op, operand: Self) -> Self {
                let combine = Combine::new(Self::PRIMITIVE, op).unwrap();
                apply(&combine, bytes_of_mut(&mut self), bytes_of(&operand));
                self
            }
        }
    )+};
}
elements!(u8, i16, i32, u64 => Op::ALL);
elements!(f32, f64 => &[Op::Replace, Op::Sum, Op::Product, Op::Min, Op::Max]);
elements!(Complex<f64> => &[Op::Replace, Op::Sum, Op::Product]);

impl Sample for Located<f32> {
    const OPS: &[Op] = &[Op::Replace, Op::Min, Op::Max];
    fn random(random: &mut Noise) -> Self {
        Located::new(random.below(4) as f32, random.below(100) as i64 - 50)
    }
    fn apply(self, op: Op, operand: Self) -> Self {
        let sign = if op == Op::Max { -1.0 } else { 1.0 };
        let key = |pair: Self| (sign * pair.value(), pair.location());
        if op == Op::Replace || key(operand) < key(self) { operand } else { self }
    }
}

/// Random arrays for every rank, long enough for both roots and leaves, and an operation.
pub struct Case<T> {
    /// Every edge as the places of one value: (rank, index) of the leaf, and of the root.
    pairs: Vec<[(usize, usize); 2]>,
    pub first: Vec<Vec<T>>,
    pub second: Vec<Vec<T>>,
    pub width: usize,
    pub op: Op,
}

impl<T: Sample> Case<T> {
    pub fn new(model: &Model, random: &mut Noise) -> Self {
        let (width, op) = ([1, 1, 2, 3, 5, 0][random.below(6)], T::OPS[random.below(T::OPS.len())]);
        let mut arrays = || -> Vec<Vec<T>> {
            let points = |rank: usize| model.root_counts[rank].max(model.leaf_extent(rank));
            let array = |rank| (0..points(rank) * width).map(|_| T::random(random)).collect();
            (0..model.edges.len()).map(array).collect()
        };
        let pairs = model.in_order().into_iter().flat_map(|(rank, leaf, root)| {
            (0..width).map(move |w| [(rank, leaf * width + w), (root.rank, root.index * width + w)])
        });
        Self { pairs: pairs.collect(), first: arrays(), second: arrays(), width, op }
    }

    /// `target` at `rank` once `first` has been combined into it, towards the roots or the leaves.
    pub fn combined(&self, rank: usize, target: &[Vec<T>], to_roots: bool) -> Vec<T> {
        let mut target = target[rank].clone();
        for &[leaf, root] in &self.pairs {
            let (from, to) = if to_roots { (leaf, root) } else { (root, leaf) };
            if to.0 == rank {
                target[to.1] = target[to.1].apply(self.op, self.first[from.0][from.1]);
            }
        }
        target
    }

    pub fn gathered(&self, rank: usize) -> Vec<T> {
        let here = self.pairs.iter().filter(|[_, root]| root.0 == rank);
        here.map(|[leaf, _]| self.first[leaf.0][leaf.1]).collect()
    }

    /// `second` at `rank` once what was gathered has been scattered back into it.
    pub fn scattered(&self, rank: usize) -> Vec<T> {
        let mut scattered = self.second[rank].clone();
        for [(_, leaf), _] in self.pairs.iter().filter(|[leaf, _]| leaf.0 == rank) {
            scattered[*leaf] = self.first[rank][*leaf];
        }
        scattered
    }

    /// The roots and the previous values at `rank` after a fetch-op of `first` into `second`.
    pub fn fetched(&self, rank: usize) -> (Vec<T>, Vec<T>) {
        let (mut roots, mut previous) = (self.second.clone(), self.first.clone());
        for &[leaf, root] in &self.pairs {
            let held = roots[root.0][root.1];
            roots[root.0][root.1] = held.apply(self.op, self.first[leaf.0][leaf.1]);
            previous[leaf.0][leaf.1] = held;
        }
        (roots.swap_remove(rank), previous.swap_remove(rank))
    }
}

/// An array on the host, or on a device.
pub trait Array<T>: SourceArray<T> + TargetArray<T> {
    fn values(&self) -> Vec<T>;
}

impl<T: Sample> Array<T> for Vec<T> {
    fn values(&self) -> Vec<T> {
        self.clone()
    }
}

pub type Held<T> = Box<dyn Array<T>>;
/// Makes an array of the values, wherever it likes.
type Place<'a, T> = &'a dyn Fn(&[T]) -> Held<T>;

pub fn on_host<T: Sample>(values: &[T]) -> Held<T> {
    Box::new(values.to_vec())
}

#[track_caller]
pub fn check<T: Sample>(mut to: Held<T>, due: &[T], call: impl FnOnce(&mut Held<T>) -> Result<()>) {
    call(&mut to).unwrap();
    assert_eq!(to.values(), due);
}

fn blocking<T: Sample>(forest: &Forest, model: &Model, random: &mut Noise, place: Place<T>) {
    let (case, rank) = (Case::<T>::new(model, random), forest.team().rank());
    let Case { width, op, .. } = case;
    let (first, second) = (|| place(&case.first[rank]), || place(&case.second[rank]));
    let (from, due) = (first(), |target, to_roots| case.combined(rank, target, to_roots));
    check(second(), &due(&case.second, false), |to| forest.broadcast::<T>(width, &from, to, op));
    check(second(), &due(&case.second, true), |to| forest.reduce::<T>(width, &from, to, op));
    check(first(), &due(&case.first, false), |to| forest.broadcast_in_place::<T>(width, to, op));
    check(first(), &due(&case.first, true), |to| forest.reduce_in_place::<T>(width, to, op));

    let (gathered, scattered) = (case.gathered(rank), case.scattered(rank));
    let (mut all, leaves) = (place(&vec![T::random(random); gathered.len()]), second());
    forest.gather::<T>(width, &from, &mut all).unwrap();
    check(leaves, &scattered, |to| forest.scatter::<T>(width, &all, to));
    check(second(), &scattered, |to| forest.begin_scatter::<T>(width, &all)?.end(to));
    assert_eq!(all.values(), gathered);
}

/// Every blocking exchange, the fetch-op too.
pub fn fetching<T>(forest: &Forest, model: &Model, random: &mut Noise, place: Place<T>)
where
    T: Sample + Element,
{
    blocking(forest, model, random, place);
    let (case, rank) = (Case::<T>::new(model, random), forest.team().rank());
    let [from, mut roots, mut met] =
        [&case.first, &case.second, &case.first].map(|it| place(&it[rank]));
    forest.fetch_op::<T>(case.width, &from, &mut roots, &mut met, case.op).unwrap();
    assert_eq!((roots.values(), met.values()), case.fetched(rank));
}

/// Begins several exchanges, and ends, drops or forgets them in an order of this rank's own.
fn in_flight(forest: &Forest, model: &Model, random: &mut Noise) {
    let rank = forest.team().rank();
    let mut own = Noise(random.bits() ^ rank as u64);
    let mut endings: Vec<Box<dyn FnOnce()>> = Vec::new();
    for _ in 0..1 + random.below(6) {
        let case = Case::<f64>::new(model, random);
        let (&Case { width, op, .. }, first) = (&case, &case.first[rank]);
        let combined = |to_roots| case.combined(rank, &case.second, to_roots);
        let (exchange, expected) = match random.below(3) {
            0 => (forest.begin_broadcast(width, first, op), combined(false)),
            1 => (forest.begin_reduce(width, first, op), combined(true)),
            _ => (forest.begin_gather(width, first), case.gathered(rank)),
        };
        let (exchange, mut start) = (exchange.unwrap(), Box::new(case.second[rank].clone()));
        start.resize(expected.len(), 0.0);
        match own.below(10) {
            0 => endings.push(Box::new(|| drop(exchange))),
            1 => std::mem::forget(exchange),
            _ => endings.push(Box::new(move || check(start, &expected, |to| exchange.end(to)))),
        }
    }
    let case = Case::<i32>::new(model, random);
    let fetch = forest.begin_fetch_op(case.width, &case.first[rank], case.op).unwrap();
    endings.push(Box::new(move || {
        let (mut roots, mut previous) = (case.second[rank].clone(), case.first[rank].clone());
        fetch.end(&mut roots, &mut previous).unwrap();
        assert_eq!((roots, previous), case.fetched(rank));
    }));
    own.shuffle(&mut endings);
    endings.into_iter().for_each(|end| end());
}

/// The same forest, from global indices whose ranges descend with the rank and leave gaps.
fn by_global_indices(model: &Model, team: &Team) -> Forest {
    let start = |rank: usize| model.root_counts[rank + 1..].iter().map(|count| count + 2).sum();
    let edges = model.edges[team.rank()].iter();
    let (leaves, roots): (Vec<usize>, Vec<usize>) =
        edges.map(|&(leaf, root)| (leaf, root.index + start(root.rank))).unzip();
    let first: usize = start(team.rank());
    let owned = first..first + model.root_counts[team.rank()];
    Forest::from_global(team, owned, Some(&leaves), &roots).unwrap()
}

#[test]
fn every_exchange_matches_the_model() {
    on_every_team(|team| {
        for seed in 0..12 {
            let random = &mut Noise(seed * 8 + team.size() as u64);
            let model = &Model::random(random, team.size(), [3, 12, 60][seed as usize % 3]);
            let forest =
                &if seed % 4 == 0 { by_global_indices(model, team) } else { model.build(team) };
            model.assert_is(forest);
            fetching::<u8>(forest, model, random, &on_host);
            fetching::<i16>(forest, model, random, &on_host);
            in_flight(forest, model, random);
            fetching::<u64>(forest, model, random, &on_host);
            fetching::<f32>(forest, model, random, &on_host);
            fetching::<f64>(forest, model, random, &on_host);
            fetching::<Complex<f64>>(forest, model, random, &on_host);
            blocking::<Located<f32>>(forest, model, random, &on_host);
            in_flight(forest, model, random);
        }
    });
}

#[test]
fn exchanges_that_arrive_in_many_fragments_match_the_model() {
    let launch = job(2).over_tcp().env("SATEEN_CHUNK_BYTES", "4K");
    launch.run_in_job(|job| {
        let random = &mut Noise(1);
        let crossing = |model: &Model, rank: usize| {
            model.edges[rank].iter().filter(|(_, root)| root.rank != rank).count()
        };
        let mut models = std::iter::repeat_with(|| Model::random(random, 2, 3000));
        let model = &models.find(|it| crossing(it, 0).min(crossing(it, 1)) > 1100).unwrap();
        let forest = &model.build(job);
        for _ in 0..3 {
            fetching::<f32>(forest, model, random, &on_host);
            blocking::<Located<f32>>(forest, model, random, &on_host);
            in_flight(forest, model, random);
        }
    });
}

#[test]
fn nan_wins_with_its_lowest_location_and_threads_share_a_forest() {
    job(1).run_in_job(|job| {
        let forest = Forest::new(job, 1, None, &[Root { rank: 0, index: 0 }; 4]).unwrap();
        let pairs = [(1.0, 0), (f64::NAN, 7), (f64::NAN, 5), (-1.0, 1)];
        let leaves = pairs.map(|(value, location)| Located::new(value, location));
        std::thread::scope(|scope| {
            for op in [Op::Min, Op::Max] {
                let forest = &forest;
                scope.spawn(move || {
                    let mut root = [Located::new(0.0, -1)];
                    forest.reduce(1, &leaves, &mut root, op).unwrap();
                    assert!(root[0].value().is_nan() && root[0].location() == 5, "{root:?}");
                });
            }
        });
    });
}
