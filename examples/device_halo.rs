//! Runs a kernel and exchanges a halo on a device: `sateen run -n 3 device_halo [DEVICE]`.

use sateen::{Forest, Grid, Job, Op, device::Device};

// Each array has one ghost at either end.
const SOURCE: &str = "KERNEL void smooth(GLOBAL const f32 *x, GLOBAL f32 *y, u64 count) {
    if (ITEM < count) y[ITEM + 1] = (x[ITEM] + 2 * x[ITEM + 1] + x[ITEM + 2]) * 0.25f;
}";

fn main() -> sateen::Result<()> {
    let job = Job::init()?;
    let device = Device::open(&std::env::args().nth(1).unwrap_or("auto".into()))?;
    let (queue, smooth) = (device.queue()?, device.kernel(SOURCE, "smooth")?);
    let (halo, patch) = Forest::halo(&job, &Grid::new(&[1000]).periodic(&[true]))?;
    let owned = patch.owned()[0].clone();

    let wave: Vec<f32> = owned.clone().map(|i| [0., 1024., 0., -1024.][i % 4]).collect();
    let (mut x, mut y) = (queue.buffer(patch.points())?, queue.buffer(patch.points())?);
    x.upload(1, &wave)?;
    for _ in 0..10 {
        halo.broadcast_in_place(1, &mut x, Op::Replace)?;
        // SAFETY: the arguments match the kernel's, and it stays within the patch.
        unsafe { queue.launch(&smooth, owned.len(), &[&x, &y, &owned.len()])? };
        (x, y) = (y, x);
    }

    // Each step halves this wave.
    assert!(wave.iter().zip(&x.to_vec()?[1..]).all(|(before, after)| *after == before / 1024.));
    println!("rank {} smoothed points {owned:?} on {device:?}", job.rank());
    job.finalize()
}
