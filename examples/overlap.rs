//! Two ranks add into overlapping elements of a third at the same time, and no update is lost.
//!
//! Run it with `sateen run -n 3`.

use sateen::{Job, Layout, Op, Primitive, Window};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let job = Job::init()?;
    if job.size() != 3 {
        return Err("this example needs three ranks: start it with `sateen run -n 3`".into());
    }
    let mut values = [1.1, 2.1, 3.1, 4.1, 5.1, 6.1];
    let window = Window::allocate(&job, if job.rank() == 0 { size_of_val(&values) } else { 0 })?;
    if job.rank() == 0 {
        window.local().write(0, &values)?;
    }
    job.barrier()?;

    let (addends, indices): (&[f64], &[i64]) = match job.rank() {
        1 => (&[10.2, 20.2, 30.2], &[0, 3, 4]),
        2 => (&[100.3, 200.3], &[1, 4]),
        _ => (&[], &[]),
    };
    let scattered = Layout::indexed_block(Primitive::F64, 1, indices)?;
    window.accumulate(addends, 0, 0, &scattered, Op::Sum)?;
    window.flush(0)?;
    job.barrier()?;

    if job.rank() == 0 {
        window.local().read(0, &mut values)?;
        let sums = values.map(|value: f64| format!("{value:.1}")).join(", ");
        println!("{sums}");
        assert_eq!(sums, "11.3, 102.4, 3.1, 24.3, 235.6, 6.1");
    }
    window.free()?;
    Ok(job.finalize()?)
}
