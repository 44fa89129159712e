//! Solves Poisson's equation with finite elements on finer and finer grids, and checks that the
//! error falls at second order while the iterations stay level. It never packs a buffer.
//!
//! Run it with `sateen run -n 4 poisson --picture poisson.svg`, or any other number of ranks.

mod element;
mod mesh;
mod multigrid;
mod operator;
mod picture;
mod problem;

use std::error::Error;
use std::path::PathBuf;

use clap::Parser;
use sateen::Job;

use mesh::Mesh;
use multigrid::Level;
use problem::Grid;

/// How far the preconditioned residual must fall.
const TOLERANCE: f64 = 1e-10;
/// No grid may need more iterations than this.
const MOST_ITERATIONS: usize = 12;
/// Coarser grids do not yet show the order.
const FIRST_SIDE: usize = 16;
/// On finer grids the cells would be too small to see.
const PICTURE_SIDE: usize = 64;

/// A finite-element Poisson solver: conjugate gradients with multigrid, on star forests.
#[derive(Parser)]
struct Options {
    /// Cells along a side of the finest grid: a power of two from 32 to 4096
    #[arg(long, default_value_t = 256, value_parser = parse_side)]
    side: usize,
    /// Write an SVG picture of the solution and the partition
    #[arg(long, value_name = "FILE")]
    picture: Option<PathBuf>,
}

fn parse_side(text: &str) -> Result<usize, &'static str> {
    let fits = |side: &usize| side.is_power_of_two() && (32..=4096).contains(side);
    text.parse().ok().filter(fits).ok_or("give a power of two from 32 to 4096")
}

fn main() -> Result<(), Box<dyn Error>> {
    let options = Options::parse();
    let job = Job::init()?;
    let say = |line: String| (job.rank() == 0).then(|| println!("{line}"));
    say(format!(
        "{:>5} {:>9} {:>10} {:>11} {:>5}",
        "side", "unknowns", "iterations", "error", "order"
    ));

    let mut level = Level::new(Mesh::distribute(&job, Grid { side: 2 })?, None)?;
    let (mut last_error, mut picture) = (None, None);
    for side in (2..=options.side.ilog2()).map(|power| 1 << power) {
        level = Level::new(Mesh::distribute(&job, Grid { side })?, Some(level))?;
        if side < FIRST_SIDE {
            continue;
        }
        let (mut u, iterations) = solve(&mut level)?;
        let error = level.operator.error(&mut u)?;
        let order = last_error.replace(error).map(|last: f64| (last / error).log2());
        let (unknowns, shown) =
            ((side - 1).pow(2), order.map_or("-".into(), |o| format!("{o:.2}")));
        say(format!("{side:>5} {unknowns:>9} {iterations:>10} {error:>11.5e} {shown:>5}"));
        assert!(order.is_none_or(|order| (order - 2.).abs() < 0.05), "the order is not 2");
        if options.picture.is_some() && side == options.side.min(PICTURE_SIDE) {
            picture = picture::draw(&level.operator.mesh, &u)?;
        }
    }
    job.finalize()?;
    if let Some((path, picture)) = options.picture.zip(picture) {
        let failed = |cause| format!("cannot write {}: {cause}", path.display());
        std::fs::write(&path, picture).map_err(failed)?;
    }
    Ok(())
}

/// Conjugate gradients, preconditioned by one V-cycle. Returns the solution and the iterations.
fn solve(level: &mut Level) -> Result<(Vec<f64>, usize), Box<dyn Error>> {
    let mut residual = level.operator.right_hand_side()?;
    let [mut u, mut step, mut direction, mut product] =
        [(); 4].map(|()| level.operator.mesh.zeros());
    level.cycle(&residual, &mut direction)?;
    let first = level.operator.mesh.dot(&residual, &direction)?;
    let mut energy = first;
    for iteration in 1..=MOST_ITERATIONS {
        level.operator.apply(&mut direction, &mut product)?;
        let length = energy / level.operator.mesh.dot(&direction, &product)?;
        u.iter_mut().zip(&direction).for_each(|(u, d)| *u += length * d);
        residual.iter_mut().zip(&product).for_each(|(r, p)| *r -= length * p);

        level.cycle(&residual, &mut step)?;
        let last = std::mem::replace(&mut energy, level.operator.mesh.dot(&residual, &step)?);
        if energy <= TOLERANCE * TOLERANCE * first {
            return Ok((u, iteration));
        }
        direction.iter_mut().zip(&step).for_each(|(d, s)| *d = s + energy / last * *d);
    }
    Err(format!("no convergence in {MOST_ITERATIONS} iterations").into())
}
