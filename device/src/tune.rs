//! Measuring the best launch shape of a device.

use std::time::{Duration, Instant};

use sateen_datatype::{Combine, Layout, Op, Primitive};

use crate::transfer::{Placed, Transfer};
use crate::{Queue, Result, memory::Memory, shape::Shape};

/// A shape replaces the best so far only if it saves more than noise could.
const MIN_GAIN: f64 = 0.97;
/// The launches in one timing, which hide the cost of waiting for the queue.
const LAUNCHES: usize = 3;
const TIMINGS: usize = 3;
/// How often the winner must beat the built-in shape again, timed beside it.
const CONFIRMATIONS: usize = 4;

/// Finds the shape that packs and accumulates short and long blocks fastest, one parameter at a
/// time, and leaves the device's own shape alone. It takes some seconds, mostly to compile.
pub fn best_shape(queue: &Queue) -> Result<Shape> {
    let (device, info) = (queue.device(), queue.device().info());
    // Past a GPU's cache, and little enough for a CPU to be quick.
    let bytes = if info.is_gpu { 128 << 20 } else { 2 << 20 }.min(info.memory as usize / 32);
    let (spread, packed) = (Memory::zeroed(device, 2 * bytes)?, Memory::zeroed(device, bytes)?);
    let sum = Combine::new(Primitive::F32, Op::Sum)?;
    let rows = |block| Layout::vector(Primitive::F32, bytes / 4 / block, block, 2 * block as i64);
    let layouts = [rows(8)?, rows(256)?];

    let run = |shape| {
        layouts.iter().try_for_each(|layout| {
            let (placed, all) = (Placed::new(&spread, 0, layout)?, 0..layout.elements());
            Transfer::pack(&packed, placed, all.clone()).run_shaped(queue, shape)?;
            Transfer::unpack(placed, &packed, all).combining(&sum).run_shaped(queue, shape)
        })
    };
    let time = |shape| -> Result<Duration> {
        run(shape).and_then(|()| queue.finish())?;
        (0..TIMINGS).try_fold(Duration::MAX, |least, _| {
            let start = Instant::now();
            (0..LAUNCHES).try_for_each(|_| run(shape))?;
            queue.finish().map(|()| least.min(start.elapsed()))
        })
    };

    let initial = Shape::initial(info);
    let mut best = (initial, time(initial)?);
    for (parameter, values) in
        [(1, &Shape::WORKS[..]), (0, &Shape::GROUP_SIZES), (2, &Shape::WIDTHS)]
    {
        let mut numbers = [best.0.group_size(), best.0.work(), best.0.width()];
        let measured = numbers[parameter];
        for &value in values.iter().filter(|&&value| value != measured) {
            numbers[parameter] = value;
            let shape = Shape::new(numbers[0], numbers[1], numbers[2])?;
            let took = time(shape)?;
            if took < best.1.mul_f64(MIN_GAIN) {
                best = (shape, took);
            }
        }
    }
    // The fastest of many timings may only have been lucky.
    for _ in 0..CONFIRMATIONS {
        if best.0 == initial || time(best.0)? >= time(initial)?.mul_f64(MIN_GAIN) {
            return Ok(initial);
        }
    }
    Ok(best.0)
}
