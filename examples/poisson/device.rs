//! The solver's steps on a device. The vectors stay there, and the forests exchange them there.

use std::collections::HashMap;

use sateen::device::{Argument, Buffer, Kernel, Queue};
use sateen::{Forest, Op, Result};

use crate::element::gauss_points;
use crate::mesh::Mesh;
use crate::operator::Laplacian;
use crate::processor::Processor;

const SOURCE: &str = include_str!("kernels.h");
const KERNELS: [&str; 8] =
    ["stiffness", "zero", "zero_at", "relax", "share", "add_means", "mix_into", "partial_dots"];
/// The partial sums of a dot product, which the host adds up.
const MOST_SUMS: usize = 4096;

type Vector = Buffer<f64>;

/// Cells of one colour.
struct Colour {
    corners: Buffer<u32>,
    metrics: Vector,
}

impl Colour {
    fn new(queue: &Queue, mesh: &Mesh, cells: &[usize]) -> Result<Self> {
        let count = cells.len();
        let (mut corners, mut metrics) = (vec![0; 4 * count], vec![0.; 12 * count]);
        for (item, &cell) in cells.iter().enumerate() {
            for (k, point) in gauss_points(mesh.positions(cell)).iter().enumerate() {
                corners[k * count + item] = mesh.cells[cell][k] as u32;
                (0..3).for_each(|entry| {
                    metrics[(3 * k + entry) * count + item] = point.metric[entry]
                });
            }
        }
        Ok(Self { corners: queue.buffer_from(&corners)?, metrics: queue.buffer_from(&metrics)? })
    }
}

pub struct OnDevice {
    laplacian: Laplacian,
    queue: Queue,
    kernels: HashMap<&'static str, Kernel>,
    interior: Vec<Colour>,
    boundary: Vec<Colour>,
    fixed: Buffer<u32>,
    inverse_diagonal: Vector,
    sums: Vector,
}

impl OnDevice {
    pub fn new(queue: &Queue, laplacian: Laplacian) -> Result<Self> {
        let mesh = &laplacian.mesh;
        let kernel = |name| Ok((name, queue.device().kernel(SOURCE, name)?));
        let colours = |sets: &[Vec<usize>]| -> Result<Vec<Colour>> {
            sets.iter().map(|cells| Colour::new(queue, mesh, cells)).collect()
        };
        let fixed: Vec<u32> = laplacian.fixed.iter().map(|&vertex| vertex as u32).collect();
        Ok(Self {
            queue: queue.clone(),
            kernels: KERNELS.into_iter().map(kernel).collect::<Result<_>>()?,
            interior: colours(mesh.colouring.interior())?,
            boundary: colours(mesh.colouring.boundary())?,
            fixed: queue.buffer_from(&fixed)?,
            inverse_diagonal: queue.buffer_from(&laplacian.inverse_diagonal()?)?,
            sums: queue.buffer(mesh.owned().min(MOST_SUMS))?,
            laplacian,
        })
    }

    fn launch(&self, name: &str, count: usize, rest: &[&dyn Argument]) -> Result<()> {
        let arguments = [&[&count as &dyn Argument], rest].concat();
        // SAFETY: the calls below match `kernels.h`, and the solver gives each grid its own vectors.
        Ok(unsafe { self.queue.launch(&self.kernels[name], count, &arguments) }?)
    }

    fn stiffness(&self, colours: &[Colour], x: &Vector, y: &Vector) -> Result<()> {
        colours.iter().try_for_each(|Colour { corners, metrics }| {
            self.launch("stiffness", corners.len() / 4, &[corners, metrics, x, y])
        })
    }

    fn zero_the_edge(&self, y: &Vector) -> Result<()> {
        self.launch("zero_at", self.fixed.len(), &[&self.fixed, y])
    }

    fn owned(&self) -> usize {
        self.laplacian.mesh.owned()
    }
}

impl Processor for OnDevice {
    type Vector = Vector;

    fn laplacian(&self) -> &Laplacian {
        &self.laplacian
    }

    fn vector(&self, values: Vec<f64>) -> Result<Vector> {
        Ok(self.queue.buffer_from(&values)?)
    }

    fn values(&self, vector: Vector) -> Result<Vec<f64>> {
        Ok(vector.to_vec()?)
    }

    /// The interior cells run while the ghosts of x travel.
    fn apply(&self, x: &mut Vector, y: &mut Vector) -> Result<()> {
        let ghosts = &self.laplacian.mesh.ghosts;
        let exchange = ghosts.begin_broadcast(1, x, Op::Replace)?;
        self.launch("zero", y.len(), &[y])?;
        self.stiffness(&self.interior, x, y)?;
        exchange.end(x)?;
        self.stiffness(&self.boundary, x, y)?;
        ghosts.reduce_in_place(1, y, Op::Sum)?;
        self.zero_the_edge(y)
    }

    fn relax(
        &self,
        damping: f64,
        b: &Vector,
        product: Option<&Vector>,
        x: &mut Vector,
    ) -> Result<()> {
        let (from_zero, product) = (u32::from(product.is_none()), product.unwrap_or(b));
        let inverse = &self.inverse_diagonal;
        self.launch("relax", self.owned(), &[&from_zero, &damping, inverse, b, product, x])
    }

    fn share(&self, b: &Vector, product: &Vector, shares: &mut Vector) -> Result<()> {
        self.launch("share", shares.len(), &[b, product, shares])
    }

    fn restrict(&self, transfer: &Forest, shares: &Vector, sums: &mut Vector) -> Result<()> {
        self.launch("zero", sums.len(), &[sums])?;
        transfer.reduce(1, shares, sums, Op::Sum)?;
        self.zero_the_edge(sums)
    }

    fn interpolate(
        &self,
        transfer: &Forest,
        coarse: &Vector,
        parents: &mut Vector,
        x: &mut Vector,
    ) -> Result<()> {
        transfer.broadcast(1, coarse, parents, Op::Replace)?;
        self.launch("add_means", self.owned(), &[parents, x])
    }

    fn mix(&self, a: f64, x: &Vector, b: f64, y: &mut Vector) -> Result<()> {
        self.launch("mix_into", self.owned(), &[&a, x, &b, y])
    }

    fn dot(&self, a: &Vector, b: &Vector) -> Result<f64> {
        self.launch("partial_dots", self.sums.len(), &[&self.owned(), a, b, &self.sums])?;
        self.laplacian.mesh.total(self.sums.to_vec()?.iter().sum())
    }
}
