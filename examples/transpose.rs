//! Transposes a square matrix whose rows are shared out among the ranks. One strided put for each
//! rank both moves a tile and turns it, with no buffer in between.
//!
//! Run it with `sateen run -n RANKS transpose [ORDER]`.

use std::ops::Range;
use std::time::{Duration, Instant};

use sateen::{Job, Layout, Primitive::F64, Source, Window};

const ROUNDS: usize = 5;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let order = match std::env::args().nth(1).map_or(Ok(1000), |text| text.parse::<u16>()) {
        Ok(order) => usize::from(order),
        Err(_) => return Err("the order of the matrix is a number up to 65535".into()),
    };
    let job = Job::init()?;
    let entry = |row: usize, column: usize| (row * order + column) as f64;
    let places = || {
        rows_of(job.rank(), &job, order).flat_map(|row| (0..order).map(move |column| (row, column)))
    };
    let matrix: Vec<f64> = places().map(|(row, column)| entry(row, column)).collect();
    let transposed = Window::allocate(&job, size_of_val(&matrix[..]))?;

    let mut best = Duration::MAX;
    for _ in 0..ROUNDS {
        job.barrier()?;
        let began = Instant::now();
        transpose(&job, order, &matrix, &transposed)?;
        best = best.min(began.elapsed());
    }

    let mut found = vec![0.0; matrix.len()];
    transposed.local().read(0, &mut found)?;
    for (&found, (row, column)) in found.iter().zip(places()) {
        assert!(found == entry(column, row), "entry ({row}, {column}) is {found}");
    }
    transposed.free()?;
    if job.rank() == 0 {
        let (ranks, seconds) = (job.size(), best.as_secs_f64());
        let rate = (order * order * size_of::<f64>()) as f64 / seconds / 1e9;
        println!(
            "transposed {order} × {order} on {ranks} ranks, every entry right: {best:.2?}, {rate:.2} GB/s"
        );
    }
    Ok(job.finalize()?)
}

/// The rows that `rank` holds. Some ranks may hold none.
fn rows_of(rank: usize, job: &Job, order: usize) -> Range<usize> {
    rank * order / job.size()..(rank + 1) * order / job.size()
}

/// Collective. On return, every rank's rows of the transpose are in its piece of `transposed`.
fn transpose(job: &Job, order: usize, matrix: &[f64], transposed: &Window) -> sateen::Result<()> {
    let (mine, stride) = (rows_of(job.rank(), job, order), order as i64);
    // Each rank starts with itself, so that they do not all crowd the same target.
    for rank in (job.rank()..job.size()).chain(0..job.rank()) {
        // The tile is read down its columns here, and written along its rows there.
        let theirs = rows_of(rank, job, order);
        let rows = Layout::vector(F64, theirs.len(), mine.len(), stride)?;
        let columns = Layout::strided(F64, 1, &[mine.len(), theirs.len()], &[stride, 1])?;
        let tile = Source::new(matrix, &columns).at(theirs.start);
        transposed.put(tile, rank, mine.start * size_of::<f64>(), &rows)?;
    }
    transposed.flush_all()?;
    job.barrier()
}
