//! Heat spreads over a plate whose edges are held at 0. Run it with `sateen run -n 3`.
use sateen::{Forest, Grid, Job, Layout, Op, Order, Primitive::F64, Source, Window};

const PLATE: [usize; 2] = [60, 40];
const STEPS: usize = 100;

fn main() -> sateen::Result<()> {
    let job = Job::init()?;

    // This rank's part of the plate, with one layer of ghosts around it.
    let (halo, patch) = Forest::halo(&job, &Grid::new(&PLATE))?;
    let (rows, columns, pitch) = (&patch.owned()[0], &patch.owned()[1], patch.sizes()[1]);
    let own = || rows.clone().flat_map(|i| columns.clone().map(move |j| (i, j)));
    let index = |(i, j)| (1 + i - rows.start) * pitch + 1 + j - columns.start;
    let mut u = vec![0.0; patch.points()];
    let mut next = u.clone();
    for (i, j) in own() {
        u[index((i, j))] = ((7 * i + 13 * j) % 100) as f64;
    }

    for _ in 0..STEPS {
        halo.broadcast_in_place(1, &mut u, Op::Replace)?;
        for at in own().map(index) {
            let around = u[at - pitch] + u[at + pitch] + u[at - 1] + u[at + 1];
            next[at] = u[at] + 0.2 * (around - 4.0 * u[at]);
        }
        std::mem::swap(&mut u, &mut next);
    }

    // Each rank puts its own points in their place in rank 0's whole plate.
    let mut plate = vec![0.0; PLATE[0] * PLATE[1]];
    let window = Window::allocate(&job, size_of_val(&plate[..]))?;
    let extents = [rows.len(), columns.len()];
    let inside = Layout::subarray(F64, patch.sizes(), &extents, &[1, 1], Order::C)?;
    let place = Layout::subarray(F64, &PLATE, &extents, &[rows.start, columns.start], Order::C)?;
    window.put(Source::new(&u, &inside), 0, 0, &place)?;
    window.flush(0)?;
    job.barrier()?;

    if job.rank() == 0 {
        window.local().read(0, &mut plate)?;
        let (total, peak) = (plate.iter().sum::<f64>(), plate.iter().copied().fold(0.0, f64::max));
        println!("after {STEPS} steps: total {total:.4}, peak {peak:.4}");
    }
    window.free()?;
    job.finalize()
}
