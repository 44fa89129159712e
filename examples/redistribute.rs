//! A partition of a sparse matrix's rows becomes a distributed matrix with its ghost exchange.
//!
//! The ranks start with even blocks of rows, as if read from a file. A partitioner names a better
//! owner for each row; the rows migrate, and the product with a vector equals the serial one.
//!
//! Run it with `sateen run -n 4`, or any other number of ranks.

use std::ops::Range;

use sateen::{Forest, Job, Op, Result, Section, Team};

/// The matrix couples the neighbours on a ring, whose points are numbered out of order.
const ROWS: usize = 1000;
/// Row `r` lies at position `r * SHUFFLE % ROWS` of the ring, and `UNSHUFFLE` undoes that.
const SHUFFLE: usize = 387;
const UNSHUFFLE: usize = 323;

/// Some rows of a sparse matrix, compressed.
struct Rows {
    section: Section,
    columns: Vec<usize>,
    values: Vec<f64>,
}

impl Rows {
    /// Rows have up to seven entries, and some have none.
    fn generate(rows: Range<usize>) -> Result<Self> {
        let entries = |row: usize| {
            (0..row % 8).map(move |entry| {
                let position = (row * SHUFFLE + ROWS + entry - 3) % ROWS;
                (position * UNSHUFFLE % ROWS, 1.0 / (1 + row + entry) as f64)
            })
        };
        let section = Section::from_counts(rows.clone().map(|row| entries(row).len()))?;
        let (columns, values) = rows.flat_map(entries).unzip();
        Ok(Self { section, columns, values })
    }

    fn times(&self, x: &[f64]) -> Vec<f64> {
        let term = |entry: usize| self.values[entry] * x[self.columns[entry]];
        self.section.ranges().iter().map(|row| row.clone().map(term).sum()).collect()
    }
}

fn main() -> Result<()> {
    let job = Job::init()?;
    let block = ROWS * job.rank() / job.size()..ROWS * (job.rank() + 1) / job.size();
    let rows = Rows::generate(block.clone())?;
    let whole_x: Vec<f64> = (0..ROWS).map(|row| (row as f64).sin()).collect();

    // The partition gives each rank an arc of the ring.
    let new_owners: Vec<usize> =
        block.clone().map(|row| row * SHUFFLE % ROWS * job.size() / ROWS).collect();
    let migration = Forest::from_partition(&job, &new_owners)?;
    let (section, mut columns) = migration.migrate(&rows.section, &rows.columns)?;
    let (_, values) = migration.migrate(&rows.section, &rows.values)?;
    // The columns turn from global indices into local ones: owned entries of x, then ghosts.
    let ghosts = migration.ghosts(block.clone(), &mut columns)?;
    let matrix = Rows { section, columns, values };

    let mut x = vec![0.0; ghosts.root_count() + ghosts.leaf_count()];
    migration.broadcast(1, &whole_x[block.clone()], &mut x, Op::Replace)?;
    ghosts.broadcast_in_place(1, &mut x, Op::Replace)?;
    let y = matrix.times(&x);

    // The migration, run backwards, returns the product to the blocks.
    let mut product = vec![f64::NAN; block.len()];
    migration.reduce(1, &y, &mut product, Op::Replace)?;
    assert_eq!(product, Rows::generate(0..ROWS)?.times(&whole_x)[block.clone()]);

    report(&job, foreign_columns(&rows, block), ghosts.leaf_count())?;
    job.finalize()
}

/// How many ghosts the rows would have needed where they were.
fn foreign_columns(rows: &Rows, block: Range<usize>) -> usize {
    let foreign = rows.columns.iter().filter(|column| !block.contains(column));
    foreign.collect::<std::collections::HashSet<_>>().len()
}

fn report(team: &Team, ghosts_before: usize, ghosts_after: usize) -> Result<()> {
    let mut ghosts = [ghosts_before as u64, ghosts_after as u64];
    team.all_reduce(&mut ghosts, Op::Sum)?;
    if team.rank() == 0 {
        let [before, after] = ghosts;
        println!("{ROWS} rows on {} ranks: {after} ghosts, from {before} before", team.size());
        println!("the product equals the serial one");
    }
    Ok(())
}
