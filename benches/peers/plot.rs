//! Bandwidth against block size, as an SVG with a panel for each transport.
//!
//! It has no background, and only mid-tones, so that it reads on light and dark pages.

use crate::contenders::Contender::{self, Memory, Mpich, OpenMpi, PingPong, Sateen};
use crate::contenders::Network;
use crate::suites::SWEEP_BYTES;
use crate::tables::Table;

const GREY: &str = "#7d8590";
const PANEL_WIDTH: f64 = 330.0;
const MARGIN: f64 = 45.0;
const TOP: f64 = 30.0;
const BOTTOM: f64 = 250.0;
const MIN_BLOCK: f64 = 8.0;

/// Each line's label, the columns of which it shows the fastest, and its stroke. Later ones lie on top.
const SERIES: [(&str, &[Contender], &str); 5] = [
    ("Limit", &[Memory, PingPong], r##"stroke="#7d8590" stroke-dasharray="5 4""##),
    ("Open MPI", &[OpenMpi], r##"stroke="#d9730d""##),
    ("MPICH, UCX", &[Mpich(Network::Ucx)], r##"stroke="#1f9e78""##),
    ("MPICH, libfabric", &[Mpich(Network::Libfabric)], r##"stroke="#c765ab""##),
    ("Sateen", &[Sateen], r##"stroke="#2f81f7" stroke-width="3""##),
];

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!("<text x=\"{x:.0}\" y=\"{y:.0}\" text-anchor=\"{anchor}\">{words}</text>\n")
}

fn line(points: &[(f64, f64)], stroke: &str) -> String {
    let points: Vec<_> = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
    format!("<polyline fill=\"none\" {stroke} points=\"{}\"/>\n", points.join(" "))
}

/// Block sizes in bytes, with GB/s.
fn bandwidths(table: &Table, columns: &[Contender]) -> Vec<(f64, f64)> {
    let points = table.cases.iter().filter_map(|case| {
        let microseconds = table.results.fastest(table.suite, case, |it| columns.contains(&it))?;
        Some((case.name.parse().ok()?, SWEEP_BYTES as f64 / microseconds / 1e3))
    });
    points.collect()
}

fn panel(table: &Table, left: f64) -> String {
    let series = SERIES.map(|(_, columns, stroke)| (bandwidths(table, columns), stroke));
    let highest =
        series.iter().flat_map(|(points, _)| points).map(|point| point.1).fold(0.1, f64::max);
    let decade = 10_f64.powf((highest / 5.0).log10().floor());
    let steps = [1.0, 2.0, 5.0].map(|digit| digit * decade);
    let step = steps.into_iter().find(|step| step * 6.0 >= highest).unwrap_or(10.0 * decade);
    let ticks = (highest / step).ceil();
    let octaves = (SWEEP_BYTES as f64 / MIN_BLOCK).log2();
    let x = |bytes: f64| left + PANEL_WIDTH * (bytes / MIN_BLOCK).log2() / octaves;
    let y = |bandwidth: f64| BOTTOM - (BOTTOM - TOP) * bandwidth / (ticks * step);

    let title = if table.suite.over_tcp { "Over TCP" } else { "On one host" };
    let mut svg = text(left, TOP - 14.0, "start", &format!("{title}, GB/s by block size"));
    for bandwidth in (0..=ticks as u32).map(|tick| f64::from(tick) * step) {
        let grid = format!(r#"stroke="{GREY}" stroke-opacity="0.3" stroke-width="1""#);
        svg += &line(&[(left, y(bandwidth)), (left + PANEL_WIDTH, y(bandwidth))], &grid);
        svg += &text(left - 8.0, y(bandwidth) + 4.0, "end", &(bandwidth as f32).to_string());
    }
    for (bytes, label) in [
        (8, "8 B"),
        (64, "64 B"),
        (512, "512 B"),
        (4096, "4 KiB"),
        (65536, "64 KiB"),
        (1 << 20, "1 MiB"),
    ] {
        let at = x(f64::from(bytes));
        let tick = format!(r#"stroke="{GREY}" stroke-width="1""#);
        svg += &line(&[(at, BOTTOM), (at, BOTTOM + 4.0)], &tick);
        svg += &text(at, BOTTOM + 19.0, "middle", label);
    }
    for (points, stroke) in series.iter().filter(|(points, _)| !points.is_empty()) {
        let points: Vec<_> =
            points.iter().map(|&(bytes, bandwidth)| (x(bytes), y(bandwidth))).collect();
        svg += &line(&points, stroke);
    }
    svg
}

pub fn bandwidth(sweeps: &[&Table]) -> String {
    let (width, height) = (2.0 * (PANEL_WIDTH + 1.5 * MARGIN), BOTTOM + 60.0);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"sans-serif\" font-size=\"13\" fill=\"{GREY}\" stroke-width=\"1.5\" stroke-linejoin=\"round\">\n\
         <title>The bandwidth of a put of 1 MiB, against its block size</title>\n"
    );
    for (index, sweep) in sweeps.iter().enumerate() {
        svg += &panel(sweep, MARGIN + index as f64 * width / 2.0);
    }
    let (mut left, level) = (MARGIN, BOTTOM + 44.0);
    for (label, _, stroke) in SERIES.into_iter().rev() {
        svg += &line(&[(left, level), (left + 24.0, level)], stroke);
        svg += &text(left + 30.0, level + 4.0, "start", label);
        left += 60.0 + 7.0 * label.len() as f64;
    }
    svg + "</svg>\n"
}
