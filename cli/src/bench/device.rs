//! `sateen bench --device`: the datatype kernels on one device, beside its driver's own copies.

use std::time::Duration;

use sateen::device::{self, Buffer, Device, Queue};
use sateen::{Layout, Op, Primitive::F32, Sink, Source};
use sateen_device::raw::Rows;
use serde_json::{Value, json};

use super::trial::time;
use crate::report::{self, Fallible, Table};

/// Calls between two waits for the queue, so that a figure is the device's and not the wait's.
const CALLS: usize = 4;
const COLUMNS: [&str; 5] = ["pack", "unpack", "accumulate", "driver_rows", "pack_to_host"];

pub struct Results {
    device: Device,
    bytes: usize,
    /// The bytes a second of the driver's copy from device to device.
    copy: f64,
    /// Bytes a second, for each of [`COLUMNS`].
    rows: Vec<(String, [Option<f64>; 5])>,
}

struct Case {
    name: String,
    layout: Layout,
    /// The same bytes as a two-dimensional copy, if they are one.
    rows: Option<Rows>,
}

/// Layouts of `elements`, a power of two, within twice as many.
fn cases(elements: usize, quick: bool) -> sateen::Result<Vec<Case>> {
    let blocks: &[usize] = if quick { &[1, 8] } else { &[1, 2, 4, 8, 16, 64, 1024] };
    let mut cases = Vec::new();
    for &block in blocks {
        let (count, bytes) = (elements / block, 4 * block);
        cases.push(Case {
            name: format!("rows of {}", report::size(bytes as u64)),
            layout: Layout::vector(F32, count, block, 2 * block as i64)?,
            rows: Some(Rows { count, bytes, source_pitch: 2 * bytes, target_pitch: bytes }),
        });
    }
    // Multiplying by an odd number permutes the slots.
    let slots = elements / 4;
    let shuffled = (0..slots / 2).map(|index| (index.wrapping_mul(0x9e37_79b1) % slots * 8) as i64);
    let layout = Layout::indexed_block(F32, 8, &Vec::from_iter(shuffled))?;
    cases.push(Case { name: "shuffled 32 B".into(), layout, rows: None });
    if !quick {
        let pair = |index: usize| [1 + index * 7 % 15, 15 - index * 7 % 15];
        let lengths = Vec::from_iter((0..elements / 16).flat_map(pair));
        let starts = Vec::from_iter((0..lengths.len() as i64).map(|index| 16 * index));
        let layout = Layout::indexed(F32, &lengths, &starts)?;
        cases.push(Case { name: "ragged 4 to 60 B".into(), layout, rows: None });
    }
    Ok(cases)
}

struct Bench {
    queue: Queue,
    budget: Duration,
    /// Small whole numbers, whose sums are exact.
    values: Vec<f32>,
    packed: Buffer<f32>,
}

impl Bench {
    fn rate(&self, mut call: impl FnMut() -> sateen::Result<()>) -> Fallible<f64> {
        let (seconds, _) = time(self.budget, || {
            (0..CALLS).try_for_each(|_| call())?;
            Ok(self.queue.finish()?)
        })?;
        Ok((CALLS * 4 * self.packed.len()) as f64 / seconds)
    }

    /// Each result is compared with that of the CPU's kernels.
    fn measure(&self, Case { name, layout, rows }: &Case) -> Fallible<[Option<f64>; 5]> {
        let (spread, packed) = (self.queue.buffer_from(&self.values)?, &self.packed);
        let (source, sink) =
            (Source::on_device(&spread, layout), || Sink::on_device(&spread, layout));
        let confirm = |what: &str, found: &[f32], expected: &[f32]| match found == expected {
            true => Ok(()),
            false => Err(format!("{what} of {name} gave other values than the CPU")),
        };
        let [mut expected, mut on_host] = [(); 2].map(|()| vec![0.0; packed.len()]);
        layout.pack(&self.values, &mut expected)?;

        let to_host = self.rate(|| device::copy(source, &mut on_host))?;
        confirm("the pack to the host", &on_host, &expected)?;
        let pack = self.rate(|| device::copy(source, packed))?;
        confirm("the pack", &packed.to_vec()?, &expected)?;
        let by_driver = |rows| {
            self.rate(|| Ok(packed.memory().copy_rows_from(&self.queue, spread.memory(), rows)?))
        };
        let by_driver = rows.map(by_driver).transpose()?;

        let mut doubled = self.values.clone();
        device::accumulate(&expected, Sink::new(&mut doubled, layout), Op::Sum)?;
        device::accumulate(packed, sink(), Op::Sum)?;
        confirm("the accumulate", &spread.to_vec()?, &doubled)?;
        let accumulate = self.rate(|| device::accumulate(packed, sink(), Op::Sum))?;
        let unpack = self.rate(|| device::copy(packed, sink()))?;
        confirm("the unpack", &spread.to_vec()?, &self.values)?;
        Ok([Some(pack), Some(unpack), Some(accumulate), by_driver, Some(to_host)])
    }
}

impl Results {
    pub fn measure(name: &str, quick: bool, budget: Duration) -> Fallible<Self> {
        let device = Device::open(name)?;
        // Past a GPU's cache, and little enough for a CPU to be quick.
        let wanted = if device.info().is_gpu { 128 << 20 } else { 1 << 20 };
        let bytes: usize = wanted.min(1 << (device.info().memory / 16).max(1 << 12).ilog2());
        let (queue, elements) = (device.queue()?, bytes / 4);
        let values = (0..2 * elements).map(|index| (index % 65_521) as f32).collect();
        let bench = Bench { packed: queue.buffer(elements)?, queue, budget, values };

        let other = bench.queue.buffer::<f32>(elements)?;
        let copy =
            bench.rate(|| Ok(other.memory().copy_from(&bench.queue, bench.packed.memory())?))?;
        let row = |case: Case| bench.measure(&case).map(|rates| (case.name, rates));
        let rows = cases(elements, quick)?.into_iter().map(row).collect::<Fallible<_>>()?;
        Ok(Self { device, bytes, copy, rows })
    }

    pub fn text(&self) -> String {
        let mut table = Table::with_numbers_from(1);
        table.row(["layout"].into_iter().chain(COLUMNS).map(|name| name.replace('_', " ")));
        let cell = |rate: f64| {
            format!("{} {:3.0}%", report::three_digits(rate / 1e9), 100.0 * rate / self.copy)
        };
        for (name, rates) in &self.rows {
            table.row(
                [name.clone()].into_iter().chain(rates.map(|rate| rate.map_or("-".into(), cell))),
            );
        }
        format!(
            "{:?}, with {}\nGB/s of {} of f32, and the share of the driver's copy at {} GB/s\n{}",
            self.device,
            self.device.shape(),
            report::size(self.bytes as u64),
            report::three_digits(self.copy / 1e9),
            table.render()
        )
    }

    pub fn json(&self) -> Value {
        let rows = self.rows.iter().flat_map(|(layout, rates)| {
            COLUMNS.iter().zip(rates).filter_map(move |(operation, rate)| {
                Some(json!({ "layout": layout, "operation": operation, "bytes_per_second": (*rate)? }))
            })
        });
        json!({
            "profile": env!("BUILD_PROFILE"),
            "device": self.device.info().name,
            "model": self.device.info().model,
            "shape": report::shape(self.device.shape()),
            "bytes": self.bytes,
            "copy_bytes_per_second": self.copy,
            "results": Vec::from_iter(rows),
        })
    }
}
