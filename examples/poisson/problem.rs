//! The problem: −Δu = f on the unit square, with u = 0 on its edge, on a wavy grid.

use std::f64::consts::PI;

/// The solution that the solver should find.
pub fn solution([x, y]: [f64; 2]) -> f64 {
    x.exp() * (PI * x).sin() * (2.0 * PI * y).sin()
}

/// −Δ of the solution.
pub fn source([x, y]: [f64; 2]) -> f64 {
    let (sine, cosine) = (PI * x).sin_cos();
    x.exp() * ((5.0 * PI * PI - 1.0) * sine - 2.0 * PI * cosine) * (2.0 * PI * y).sin()
}

/// A grid of `side` × `side` quadrilaterals. Cells and vertices have global indices, row by row.
#[derive(Clone, Copy)]
pub struct Grid {
    pub side: usize,
}

impl Grid {
    pub fn cell_count(self) -> usize {
        self.side * self.side
    }

    pub fn vertex_count(self) -> usize {
        (self.side + 1) * (self.side + 1)
    }

    fn vertex(self, column: usize, row: usize) -> usize {
        row * (self.side + 1) + column
    }

    fn column_and_row(self, vertex: usize) -> [usize; 2] {
        [vertex % (self.side + 1), vertex / (self.side + 1)]
    }

    /// A cell's vertices: lower left, lower right, upper left, upper right.
    pub fn corners(self, cell: usize) -> [usize; 4] {
        [0, 1, 2, 3].map(|k| self.vertex(cell % self.side + k % 2, cell / self.side + k / 2))
    }

    pub fn is_on_edge(self, vertex: usize) -> bool {
        self.column_and_row(vertex).iter().any(|&index| index == 0 || index == self.side)
    }

    /// The waves give every cell a shape of its own, so that no fixed stencil would do.
    pub fn position(self, vertex: usize) -> [f64; 2] {
        let [x, y] = self.column_and_row(vertex).map(|index| index as f64 / self.side as f64);
        let wave = 0.04 * (2.0 * PI * x).sin() * (2.0 * PI * y).sin();
        [x + wave, y + wave]
    }

    /// The grid with half as many cells each way.
    pub fn coarser(self) -> Self {
        Self { side: self.side / 2 }
    }

    /// The vertices of the coarser grid, repeats included, whose mean interpolates to this vertex.
    pub fn parents(self, vertex: usize) -> [usize; 4] {
        let [column, row] = self.column_and_row(vertex);
        [0, 1, 2, 3].map(|k| self.coarser().vertex((column + k % 2) / 2, (row + k / 2) / 2))
    }

    /// Stands in for a graph partitioner: each rank gets a slice of pie.
    pub fn owner(self, cell: usize, ranks: usize) -> usize {
        let from_middle = |index: usize| index as f64 + 0.5 - self.side as f64 / 2.0;
        let angle = from_middle(cell / self.side).atan2(from_middle(cell % self.side));
        let turns = (angle / (2.0 * PI) + 0.07).rem_euclid(1.0);
        ((turns * ranks as f64) as usize).min(ranks - 1)
    }
}
