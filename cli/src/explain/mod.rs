//! `sateen explain`: what a layout touches, what it compiles to, and how its data would travel.
//! The time that it takes does not depend on the layout's counts.

pub mod notation;
mod paths;
mod picture;

use sateen::datatype::{Block, raw};
use sateen::{Layout, Primitive};
use serde_json::json;

use crate::report::{self, Outcome, Report, Table};

/// How many of the first blocks are listed, for people and for programs.
const BLOCKS_IN_TEXT: usize = 4;
const BLOCKS_IN_JSON: usize = 64;

#[derive(clap::Args)]
#[command(after_help = help())]
pub struct Options {
    /// The target's layout, in quotes
    layout: String,

    /// The type of the elements: u8 to u64, i8 to i64, f32, f64, c32 or c64
    #[arg(short = 't', long = "type", value_name = "TYPE", default_value = "f64")]
    #[arg(value_parser = |name: &str| name.trim().to_lowercase().parse::<Primitive>())]
    primitive: Primitive,

    /// The origin's layout, on which the path also depends [default: contiguous]
    #[arg(long, value_name = "LAYOUT")]
    origin: Option<String>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn help() -> String {
    format!(
        "Layouts:
  {}

Numbers count elements, but strides and displacements of the _bytes forms count bytes. Levels of
`strided` run from the innermost. A number may be written as 10^9, 3e8 or 1_000.

Examples:
  sateen explain 'vector(3, 2, -2)' --type i32
  sateen explain 'indexed_block(1; 4, 0, 2)'
  sateen explain 'subarray(512, 512; 100, 200; 8, 8; fortran)'",
        notation::FORMS.join("\n  ")
    )
}

pub fn main(options: &Options) -> Outcome {
    let target = notation::parse(&options.layout, options.primitive)?;
    let origin = match &options.origin {
        Some(text) => notation::parse(text, options.primitive)
            .map_err(|error| format!("--origin: {error}"))?,
        None => Layout::contiguous(options.primitive, target.elements())?,
    };
    let (here, there) = (origin.elements(), target.elements());
    if here != there {
        return Err(format!("the origin has {here} elements but the target has {there}").into());
    }
    let mut all = describe(&target);
    all.text = format!("{}\n{}\n{}\n", options.layout.trim(), all.text, picture::draw(&target));
    paths::add(&mut all, &origin, &target)?;
    all.print(options.json)
}

fn describe(layout: &Layout) -> Report {
    let mut table = Table::new();
    table.row(["descriptor", &layout.to_string()]);
    let (elements, bytes) = (layout.elements(), report::size(layout.bytes() as u64));
    table.row(["data", &format!("{elements} {}, {bytes}", layout.primitive())]);
    if !layout.is_empty() {
        let bounds = layout.bounds();
        let span = report::size(bounds.end.abs_diff(bounds.start));
        table.row(["span", &format!("bytes {bounds:?}, {span}")]);
        let range = |block: Block| format!("{:?}", block.offset..block.offset + block.bytes as i64);
        let first: Vec<_> = layout.blocks().take(BLOCKS_IN_TEXT).map(range).collect();
        let count = layout.block_count();
        let more = if count > first.len() { ", …" } else { "" };
        table.row(["blocks", &format!("{count}: bytes {}{more}", first.join(", "))]);
    }
    let block = |block: Block| json!({ "offset": block.offset, "bytes": block.bytes });
    let json = json!({
        "type": layout.primitive().to_string(),
        "descriptor": layout.to_string(),
        "elements": layout.elements(),
        "bytes": layout.bytes(),
        "bounds": [layout.bounds().start, layout.bounds().end],
        "may_repeat": raw::may_repeat(layout),
        "block_count": layout.block_count(),
        "first_blocks": Vec::from_iter(layout.blocks().take(BLOCKS_IN_JSON).map(block)),
    });
    Report { text: table.render(), json }
}
