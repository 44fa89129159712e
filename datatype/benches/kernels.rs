//! Times the kernels beside a plain loop over the same blocks, and checks that both agree.
//!
//! `cargo bench -p sateen-datatype [-- NAME]` prints microseconds per call, and in brackets how
//! many times faster that is than the loop.

use std::hint::black_box;
use std::ops::AddAssign;
use std::time::{Duration, Instant};

use sateen_datatype::{Combine, CpuProfile, Element, Layout, Op, Primitive, Result, SimdLevel};

fn main() -> Result<()> {
    println!("level {}, profile {}", SimdLevel::current()?, CpuProfile::current());
    let columns =
        ["pack", "unpack", "sum", "max", "layout to layout"].map(|name| format!("{name:>18}"));
    println!("{:24}{}{:>10}{:>10}", "layout", columns.concat(), "build", "wire");
    row::<f64>("one word", |type_| Layout::contiguous(type_, 1))?;
    for (count, block, stride) in [
        (8, 8, 1000),
        (8192, 1, 2),
        (1000, 1, 1000),
        (64, 64, 1000),
        (300, 20, 33),
        (16, 1000, 2001),
    ] {
        row::<f64>(&format!("{count} × {block} f64 / {stride}"), |type_| {
            Layout::vector(type_, count, block, stride)
        })?;
    }
    row::<f32>("16384 × 1 f32 / 3", |type_| Layout::vector(type_, 16384, 1, 3))?;
    row::<u8>("16384 × 1 u8 / 3", |type_| Layout::vector(type_, 16384, 1, 3))?;
    row::<f32>("face of a box", |type_| Layout::strided(type_, 3, &[64, 40], &[70, 4900]))?;
    row::<f64>("short rows", |type_| Layout::strided(type_, 1, &[2, 3, 500], &[2, 7, 30]))?;
    for (count, block, slots) in [(1000, 1, 2000), (10_000, 3, 100_000), (20_000, 1, 200_000)] {
        let places: Vec<_> = random(count, slots).map(|slot| (slot * block) as i64).collect();
        row::<f64>(&format!("{count} random × {block} f64"), |type_| {
            Layout::indexed_block(type_, block, &places)
        })?;
    }
    for longest in [3, 16, 60] {
        let blocks: Vec<_> = random(4096, longest).map(|length| length + 1).collect();
        let places: Vec<_> = (0..4096).map(|index| index * (longest as i64 + 1)).collect();
        row::<f64>(&format!("ragged, 1 to {longest} f64"), |type_| {
            Layout::indexed(type_, &blocks, &places)
        })?;
    }
    Ok(())
}

fn random(count: usize, bound: usize) -> impl Iterator<Item = usize> {
    let mut noise = testkit::Noise(1);
    (0..count).map(move |_| noise.below(bound))
}

/// The best of several samples, in microseconds per call.
fn time(mut work: impl FnMut()) -> f64 {
    let mut sample = |calls: u32| {
        let start = Instant::now();
        (0..calls).for_each(|_| work());
        start.elapsed()
    };
    let calls = (0..)
        .map(|power| 1 << power)
        .find(|&calls| sample(calls) > Duration::from_micros(500))
        .unwrap();
    (0..9).map(|_| sample(calls)).min().unwrap().as_secs_f64() * 1e6 / f64::from(calls)
}

/// Times two ways to update a buffer of `length`, which must give the same result.
fn compare<T: Element>(
    length: usize,
    kernel: impl Fn(&mut [T]) -> Result<()>,
    plain: impl Fn(&mut [T]),
) -> Result<String> {
    let (mut actual, mut expected) = (vec![T::zeroed(); length], vec![T::zeroed(); length]);
    kernel(&mut actual)?;
    plain(&mut expected);
    assert!(actual == expected, "the kernel and the loop disagree");
    let kernel = time(|| kernel(black_box(&mut actual)).unwrap());
    let plain = time(|| plain(black_box(&mut actual)));
    Ok(format!("{kernel:>10.3} ({:>4.1}×)", plain / kernel))
}

fn row<T>(name: &str, build: impl Fn(Primitive) -> Result<Layout>) -> Result<()>
where
    T: Element + From<u8> + AddAssign + PartialOrd,
{
    if std::env::args().skip(1).any(|filter| !filter.starts_with('-') && !name.contains(&filter)) {
        return Ok(());
    }
    let (layout, size) = (build(T::PRIMITIVE)?, size_of::<T>());
    let (span, count) = (layout.bounds().end as usize / size, layout.elements());
    let values = |count| random(count, 100).map(|value| T::from(value as u8)).collect::<Vec<_>>();
    let (spread, packed) = (values(span), values(count));
    let mut done = 0;
    let blocks = layout.blocks().map(|block| {
        let (start, length) = (block.offset as usize / size, block.bytes / size);
        done += length;
        (start..start + length, done - length..done)
    });
    let blocks: Vec<_> = blocks.collect();
    let each = || blocks.iter().cloned();
    let (sum, max) = (Combine::new(T::PRIMITIVE, Op::Sum)?, Combine::new(T::PRIMITIVE, Op::Max)?);

    let cells = [
        compare(
            count,
            |to| layout.pack(&spread, to),
            |to| each().for_each(|(s, p)| to[p].copy_from_slice(&spread[s])),
        )?,
        compare(
            span,
            |to| layout.unpack(&packed, to),
            |to| each().for_each(|(s, p)| to[s].copy_from_slice(&packed[p])),
        )?,
        compare(
            span,
            |to| layout.view_mut(to, 0)?.accumulate_packed(0, &packed, &sum),
            |to| {
                each()
                    .for_each(|(s, p)| to[s].iter_mut().zip(&packed[p]).for_each(|(a, &b)| *a += b))
            },
        )?,
        compare(
            span,
            |to| layout.view_mut(to, 0)?.accumulate_packed(0, &packed, &max),
            |to| {
                each().for_each(|(s, p)| {
                    to[s]
                        .iter_mut()
                        .zip(&packed[p])
                        .for_each(|(a, &b)| *a = if b > *a { b } else { *a })
                })
            },
        )?,
        compare(
            span,
            |to| layout.view_mut(to, 0)?.copy_from(&layout.view(&spread, 0)?),
            |to| each().for_each(|(s, _)| to[s.clone()].copy_from_slice(&spread[s])),
        )?,
    ];
    let building = time(|| _ = black_box(&build(black_box(T::PRIMITIVE))));
    let wire = time(|| _ = black_box(&Layout::from_bytes(&layout.to_bytes())));
    println!("{name:24}{}{building:>10.3}{wire:>10.3}", cells.concat());
    Ok(())
}
