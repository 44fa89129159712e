//! The sweep: puts and gets of several sizes, in blocks of each size, on both paths.

use std::time::Duration;

use sateen::{Job, Layout, Path, Primitive::F64};

use crate::bench::cases::{Case, Operation};
use crate::bench::trial::Trial;
use crate::report::Fallible;

/// The paths take turns this often, so that a slow spell of the machine hits both.
const ROUNDS: u32 = 11;

/// KiB in all, and the KiB in a block. The native path only loses more on shorter blocks.
const SIZES: &[(usize, &[usize])] = &[
    (4, &[4]),
    (8, &[8]),
    (16, &[1, 4, 16]),
    (32, &[32]),
    (64, &[1, 2, 4, 8, 16, 64]),
    (256, &[1, 2, 4, 8, 16, 32, 64, 256]),
    (1024, &[1, 2, 4, 8, 16, 32, 64, 128, 256, 1024]),
];
const QUICK_SIZES: &[(usize, &[usize])] = &[(8, &[8]), (64, &[4, 64]), (256, &[4, 32, 256])];

/// The seconds that one case takes on each path, in the round with the median ratio.
pub struct Sample {
    pub case: Case,
    pub native: f64,
    pub packed: f64,
    rounds: Vec<[f64; 2]>,
}

impl Sample {
    fn of(case: Case, mut rounds: Vec<[f64; 2]>) -> Option<Self> {
        rounds.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
        let &[native, packed] = rounds.get(rounds.len() / 2)?;
        Some(Self { case, native, packed, rounds })
    }
}

/// Two sweeps of the same cases, one after the other, so that each can check the other. Collective.
/// Only rank 0 gets the samples.
pub fn measure(job: &Job, quick: bool, budget: Duration) -> Fallible<[Vec<Sample>; 2]> {
    Ok([sweep(job, quick, budget / 2)?, sweep(job, quick, budget / 2)?])
}

/// Each case's median over the rounds of both sweeps.
pub fn merge([first, second]: [Vec<Sample>; 2]) -> Vec<Sample> {
    let pool =
        |(one, other): (Sample, Sample)| Sample::of(one.case, [one.rounds, other.rounds].concat());
    first.into_iter().zip(second).filter_map(pool).collect()
}

fn sweep(job: &Job, quick: bool, budget: Duration) -> Fallible<Vec<Sample>> {
    let mut samples = Vec::new();
    for operation in [Operation::Put, Operation::Get] {
        for &(total, blocks) in if quick { QUICK_SIZES } else { SIZES } {
            for block in blocks {
                let elements = (block << 10) / size_of::<f64>();
                let layout = Layout::vector(F64, total / block, elements, 2 * elements as i64)?;
                let case = Case::new(operation, "blocks", layout)?;
                let rounds = alternate(job, &case, budget / ROUNDS)?;
                samples.extend(Sample::of(case, rounds));
            }
        }
    }
    Ok(samples)
}

/// The native and packed times of each round. Only rank 0 gets any.
fn alternate(job: &Job, case: &Case, budget: Duration) -> Fallible<Vec<[f64; 2]>> {
    let trial = |path| {
        job.force_path(path);
        Trial::new(job, case, path)
    };
    let (mut native, mut packed) = (trial(Path::Native)?, trial(Path::Packed)?);
    let mut rounds = Vec::new();
    for _ in (0..ROUNDS).filter(|_| job.rank() == 0) {
        rounds.push([native.time(budget)?, packed.time(budget)?]);
    }
    native.finish()?;
    packed.finish()?;
    Ok(rounds)
}
