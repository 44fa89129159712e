//! Draws the bytes that a layout touches: element by element where they fit, and otherwise to scale.

use std::ops::Range;

use sateen::Layout;
use sateen::datatype::raw;

use crate::report::{self, Table};

const MAX_ELEMENTS: usize = 256;
const MAX_CELLS: usize = 128;
const CELLS_PER_ROW: usize = 16;
/// Further visits to one cell are only counted.
const MAX_VISITS: usize = 4;

const BAR_CELLS: u64 = 64;
/// Beyond this many blocks, the bar comes from as many samples.
const SAMPLES: usize = 1 << 16;

pub fn draw(layout: &Layout) -> String {
    match layout.is_empty() {
        true => "  It touches nothing.\n".into(),
        false => grid(layout).unwrap_or_else(|| bar(layout)),
    }
}

/// Each cell with the numbers of the elements that lie in it, if there are few enough of both.
fn grid(layout: &Layout) -> Option<String> {
    if layout.elements() > MAX_ELEMENTS {
        return None;
    }
    let (bounds, element_bytes) = (layout.bounds(), layout.primitive().size());
    let starts: Vec<usize> = layout
        .blocks()
        .flat_map(|block| {
            let start = (block.offset - bounds.start) as usize;
            (start..start + block.bytes).step_by(element_bytes)
        })
        .collect();
    // Unaligned elements need cells finer than themselves.
    let cell_bytes =
        1 << starts.iter().fold(element_bytes, |bits, start| bits | start).trailing_zeros();
    let cell_count = (bounds.end - bounds.start) as usize / cell_bytes;
    if cell_count > MAX_CELLS {
        return None;
    }
    let mut cells = vec![Vec::new(); cell_count];
    for (element, start) in starts.iter().enumerate() {
        let covered = &mut cells[start / cell_bytes..(start + element_bytes) / cell_bytes];
        covered.iter_mut().for_each(|visits| visits.push(element));
    }

    let mut table = Table::with_numbers_from(1);
    for (row, cells) in cells.chunks(CELLS_PER_ROW).enumerate() {
        let offset = |cell| bounds.start + ((row * CELLS_PER_ROW + cell) * cell_bytes) as i64;
        let offsets = (0..cells.len()).map(|cell| offset(cell).to_string());
        table.row(["byte".into()].into_iter().chain(offsets));
        let depth = cells.iter().map(Vec::len).max().unwrap_or(0).clamp(1, MAX_VISITS + 1);
        for visit in 0..depth {
            let label = if visit == 0 { "element" } else { "again" };
            table.row([label.into()].into_iter().chain(cells.iter().map(|cell| mark(cell, visit))));
        }
    }
    let legend =
        format!("A cell is {cell_bytes} B. Elements travel in the order of their numbers.");
    Some(format!("{}  {legend}\n", table.render()))
}

fn mark(visits: &[usize], visit: usize) -> String {
    match visits.get(visit) {
        Some(_) if visit == MAX_VISITS => format!("+{}", visits.len() - visit),
        Some(element) => element.to_string(),
        None if visit == 0 => "·".into(),
        None => String::new(),
    }
}

/// The whole span in one line, shaded by how much of each cell is touched.
fn bar(layout: &Layout) -> String {
    let bounds = layout.bounds();
    let mut coverage = Coverage::new(bounds.clone());
    let sampled = layout.block_count() > SAMPLES;
    if sampled {
        sample(layout, &mut coverage);
    } else {
        layout.blocks().for_each(|block| coverage.add(block.offset, block.bytes, 1.0));
    }
    let shades = coverage.shades();
    let (low, high) = (bounds.start.to_string(), bounds.end.to_string());
    let room = shades.chars().count().saturating_sub(low.len() + 1);
    format!(
        "  {shades}\n  {low} {high:>room$}\n  A cell is {}{}: █ full, ▓ mostly, ▒ partly, ░ barely, · untouched.{}\n",
        report::size(coverage.cell_bytes),
        if sampled { ", judged by a sample" } else { "" },
        if raw::may_repeat(layout) { " Repeats count each time." } else { "" },
    )
}

/// Adds one element from each of `SAMPLES` equal parts of the data, weighted as its whole part.
fn sample(layout: &Layout, coverage: &mut Coverage) {
    let weight = layout.elements() as f64 / SAMPLES as f64;
    for part in 0..SAMPLES as u128 {
        // Steps of the golden ratio, since even ones could fall in with a stride.
        let within = part * 0x9e37_79b9 % (1 << 32);
        let element = (((part << 32 | within) * layout.elements() as u128) >> 32) / SAMPLES as u128;
        if let Some(block) = raw::blocks_from(layout, element as usize).next() {
            coverage.add(block.offset, layout.primitive().size(), weight);
        }
    }
}

/// The bytes touched in each cell of a span.
struct Coverage {
    low: i64,
    span: u64,
    cell_bytes: u64,
    touched: Vec<f64>,
}

impl Coverage {
    fn new(bounds: Range<i64>) -> Self {
        let span = bounds.end.abs_diff(bounds.start);
        let cell_bytes = span.div_ceil(BAR_CELLS);
        let touched = vec![0.0; span.div_ceil(cell_bytes) as usize];
        Self { low: bounds.start, span, cell_bytes, touched }
    }

    fn cell(&self, index: u64) -> Range<u64> {
        index * self.cell_bytes..self.span.min((index + 1) * self.cell_bytes)
    }

    fn add(&mut self, offset: i64, bytes: usize, weight: f64) {
        let start = offset.abs_diff(self.low);
        let end = start + bytes as u64;
        for index in start / self.cell_bytes..end.div_ceil(self.cell_bytes) {
            let cell = self.cell(index);
            self.touched[index as usize] +=
                weight * (end.min(cell.end) - start.max(cell.start)) as f64;
        }
    }

    fn shades(&self) -> String {
        let shade =
            |(cell, touched): (Range<u64>, &f64)| match touched / (cell.end - cell.start) as f64 {
                0.99.. => '█',
                0.7.. => '▓',
                0.3.. => '▒',
                0.0 => '·',
                _ => '░',
            };
        (0..)
            .map(|index| self.cell(index))
            .take(self.touched.len())
            .zip(&self.touched)
            .map(shade)
            .collect()
    }
}
