//! Draws the solution and the partition side by side, as SVG.

use std::fmt::Write;

use sateen::{Forest, Result, Root};

use crate::mesh::Mesh;

/// In pixels: the side of each square, and the room around it.
const SIDE: f64 = 480.;
const MARGIN: f64 = 40.;

/// What is drawn of a cell.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Cell {
    corners: [[f64; 2]; 4],
    value: f64,
    rank: f64,
    /// 1 if the cell waits for ghosts, or else 0.
    waits: f64,
}

/// Rank 0 gets the picture. `u` has its ghosts filled.
pub fn draw(mesh: &Mesh, u: &[f64]) -> Result<Option<String>> {
    let cell = |cell: usize| Cell {
        corners: mesh.positions(cell),
        value: mesh.cells[cell].iter().map(|&vertex| u[vertex]).sum::<f64>() / 4.,
        rank: mesh.team().rank() as f64,
        waits: 0.,
    };
    let mut ours: Vec<Cell> = (0..mesh.cells.len()).map(cell).collect();
    mesh.colouring.boundary().iter().flatten().for_each(|&cell| ours[cell].waits = 1.);

    let painter = Root { rank: 0, index: 0 };
    let to_painter = Forest::new(mesh.team(), 1, None, &vec![painter; ours.len()])?;
    let mut all = vec![Cell::default(); to_painter.degrees()?[0]];
    let width = size_of::<Cell>() / size_of::<f64>();
    to_painter.gather::<f64>(
        width,
        bytemuck::cast_slice(&ours),
        bytemuck::cast_slice_mut(&mut all),
    )?;
    Ok((mesh.team().rank() == 0).then(|| svg(&all, mesh.team().size())))
}

fn svg(cells: &[Cell], ranks: usize) -> String {
    let peak = cells.iter().map(|cell| cell.value.abs()).fold(0., f64::max);
    let solution =
        panel(0, &format!("Solution, from −{peak:.2} (blue) to {peak:.2} (red)"), cells, |cell| {
            let hue = if cell.value < 0. { 215 } else { 10 };
            format!("hsl({hue},75%,{:.0}%)", 98. - 58. * cell.value.abs() / peak)
        });
    let partition = panel(1, "Cells by rank; the darker ones wait for ghosts", cells, |cell| {
        let hue = 30. + 360. * cell.rank / ranks as f64;
        format!("hsl({hue:.0},55%,{:.0}%)", 75. - 35. * cell.waits)
    });
    let (width, height) = (2. * SIDE + 3. * MARGIN, SIDE + 2. * MARGIN);
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
         font-family='sans-serif' font-size='16'>\n\
         <rect width='100%' height='100%' fill='white'/>\n{solution}{partition}</svg>\n"
    )
}

fn panel(place: u8, title: &str, cells: &[Cell], colour: impl Fn(&Cell) -> String) -> String {
    let left = MARGIN + f64::from(place) * (SIDE + MARGIN);
    let mut text = format!("<text x='{left}' y='{}'>{title}</text>\n", MARGIN - 12.);
    text += "<g stroke='black' stroke-opacity='0.15' stroke-width='0.5'>\n";
    for cell in cells {
        let outline = [0, 1, 3, 2].map(|corner| {
            let [x, y] = cell.corners[corner];
            format!("{:.1},{:.1}", left + SIDE * x, MARGIN + SIDE * (1. - y))
        });
        let _cannot_fail =
            writeln!(text, "<polygon points='{}' fill='{}'/>", outline.join(" "), colour(cell));
    }
    text + "</g>\n"
}
