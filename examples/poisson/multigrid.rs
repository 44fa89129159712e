//! A multigrid V-cycle whose transfers between grids are forests.
//!
//! Each grid has a partition of its own, and on the coarsest some ranks have nothing.

use sateen::{Forest, Op, Result};

use crate::mesh::Mesh;
use crate::operator::Laplacian;

/// Jacobi's method smooths in the same way however the grid is partitioned.
const SWEEPS: usize = 2;
const DAMPING: f64 = 0.8;

/// A grid, and all the coarser ones.
pub struct Level {
    pub operator: Laplacian,
    inverse_diagonal: Vec<f64>,
    product: Vec<f64>,
    coarser: Option<Box<Coarser>>,
}

struct Coarser {
    level: Level,
    /// Each owned fine vertex has four leaves, whose roots are its parents on the coarse grid.
    transfer: Forest,
    leaves: Vec<[f64; 4]>,
    residual: Vec<f64>,
    correction: Vec<f64>,
}

impl Level {
    /// With no `coarser` level, the mesh must have a single unknown.
    pub fn new(mesh: Mesh, coarser: Option<Level>) -> Result<Self> {
        let coarser = coarser.map(|level| Coarser::new(&mesh, level).map(Box::new)).transpose()?;
        let (product, operator) = (mesh.zeros(), Laplacian::new(mesh));
        Ok(Self { inverse_diagonal: operator.inverse_diagonal()?, operator, product, coarser })
    }

    /// x ≈ A⁻¹ b. The cycle is symmetric, as conjugate gradients need.
    pub fn cycle(&mut self, b: &[f64], x: &mut [f64]) -> Result<()> {
        // The first sweep starts from zero. Undamped, it solves the coarsest grid.
        let damping = if self.coarser.is_some() { DAMPING } else { 1. };
        for (i, inverse) in self.inverse_diagonal.iter().enumerate() {
            x[i] = damping * inverse * b[i];
        }
        if self.coarser.is_some() {
            self.smooth(SWEEPS - 1, b, x)?;
            self.correct(b, x)?;
            self.smooth(SWEEPS, b, x)?;
        }
        Ok(())
    }

    fn smooth(&mut self, sweeps: usize, b: &[f64], x: &mut [f64]) -> Result<()> {
        for _ in 0..sweeps {
            self.operator.apply(x, &mut self.product)?;
            for (i, inverse) in self.inverse_diagonal.iter().enumerate() {
                x[i] += DAMPING * inverse * (b[i] - self.product[i]);
            }
        }
        Ok(())
    }

    /// Restriction is a reduce on the transfer forest; interpolation, its transpose, a broadcast.
    fn correct(&mut self, b: &[f64], x: &mut [f64]) -> Result<()> {
        let Some(coarser) = &mut self.coarser else { return Ok(()) };
        let Coarser { level, transfer, leaves, residual, correction } = &mut **coarser;
        self.operator.apply(x, &mut self.product)?;
        for (i, shares) in leaves.iter_mut().enumerate() {
            *shares = [(b[i] - self.product[i]) / 4.; 4];
        }
        residual.fill(0.);
        transfer.reduce(1, leaves.as_flattened(), residual, Op::Sum)?;
        level.operator.zero_the_edge(residual);

        level.cycle(residual, correction)?;

        transfer.broadcast(1, correction, leaves.as_flattened_mut(), Op::Replace)?;
        for (x, parents) in x.iter_mut().zip(leaves) {
            *x += parents.iter().sum::<f64>() / 4.;
        }
        Ok(())
    }
}

impl Coarser {
    fn new(fine: &Mesh, level: Level) -> Result<Self> {
        let (coarse, owned) = (&level.operator.mesh, &fine.vertices[..fine.owned()]);
        let parents: Vec<usize> = owned.iter().flat_map(|&v| fine.grid.parents(v)).collect();
        Ok(Self {
            transfer: coarse.reach(&parents)?,
            leaves: vec![[0.; 4]; owned.len()],
            residual: coarse.zeros(),
            correction: coarse.zeros(),
            level,
        })
    }
}
