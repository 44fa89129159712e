//! Each rank puts a column of its 4 × 4 matrix to its neighbour. Run it with `sateen run -n 2`.
use sateen::{Job, Layout, Primitive, Source, Window};

fn main() -> sateen::Result<()> {
    let job = Job::init()?;
    let (rank, size) = (job.rank(), job.size());
    let (left, right) = ((rank + size - 1) % size, (rank + 1) % size);
    let matrix: [f64; 16] = std::array::from_fn(|i| (100 * rank + i) as f64);
    let window = Window::allocate(&job, size_of_val(&matrix))?;
    let column = Layout::vector(Primitive::F64, 4, 1, 4)?; // 4 blocks of 1, each 4 apart

    window.put(Source::new(&matrix, &column), right, 0, &column)?;
    window.flush(right)?;
    job.barrier()?;
    let mut got = [0.0; 4];
    window.get(&mut got, rank, 0, &column)?;
    assert_eq!(got, [0, 4, 8, 12].map(|i| (100 * left + i) as f64));
    println!("rank {rank} got {got:?} from rank {left}");
    job.finalize()
}
