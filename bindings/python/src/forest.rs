//! Forests, their exchanges, and the patches of halos.

use std::mem::ManuallyDrop;
use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use sateen::raw::{Arrays, Buffer, ExchangeKind, Values};
use sateen::{Grid, Order, Root, Stencil};

use crate::array::{Array, naturals};
use crate::team::Team;
use crate::waiting::{op_named, raise, refusal, wait, wait_together};

#[pyclass(frozen, module = "sateen._native")]
pub struct Forest(sateen::Forest);

#[pyclass(frozen, module = "sateen._native")]
pub struct Patch(Grid, sateen::Patch);

/// The values of an exchange, with their source and their target.
type Held = (Values, [Array; 2]);

/// An exchange in flight. Without a wait its arrays are never let go, since it may still use them.
#[pyclass(frozen, module = "sateen._native")]
pub struct Exchange(Py<Forest>, Mutex<Option<(u64, ManuallyDrop<Vec<Held>>)>>);

/// Makes a forest, or has its making fail on every rank.
fn make<A>(
    py: Python<'_>,
    team: &Team,
    arguments: PyResult<A>,
    make: impl FnOnce(A) -> sateen::Result<sateen::Forest>,
) -> PyResult<Forest> {
    wait_together(py, arguments, |arguments| match arguments {
        Ok(arguments) => make(arguments),
        Err(error) => team.team.together(|| Err(error)),
    })
    .map(Forest)
}

#[pymethods]
impl Forest {
    /// Without `ranks`, the indices are global, and this rank's begin at `first_root`.
    #[new]
    fn new(
        team: &Team,
        first_root: usize,
        root_count: usize,
        ranks: Option<&Bound<'_, PyAny>>,
        indices: &Bound<'_, PyAny>,
        leaves: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let lists = || {
            let (ranks, roots) =
                (ranks.map(|it| naturals(it, "ranks")).transpose()?, naturals(indices, "indices")?);
            if ranks.as_ref().is_some_and(|ranks| ranks.len() != roots.len()) {
                return Err(PyValueError::new_err("give one rank for each index"));
            }
            Ok((ranks, roots, leaves.map(|it| naturals(it, "leaves")).transpose()?))
        };
        make(indices.py(), team, lists(), |(ranks, indices, leaves)| match ranks {
            Some(ranks) => {
                let roots: Vec<_> = ranks
                    .into_iter()
                    .zip(indices)
                    .map(|(rank, index)| Root { rank, index })
                    .collect();
                sateen::Forest::new(&team.team, root_count, leaves.as_deref(), &roots)
            }
            None => sateen::Forest::from_global(
                &team.team,
                first_root..first_root.saturating_add(root_count),
                leaves.as_deref(),
                &indices,
            ),
        })
    }

    #[staticmethod]
    fn halo(py: Python<'_>, team: &Team, patch: &Patch, is_fortran: bool) -> PyResult<Self> {
        let grid = patch.0.clone().order(if is_fortran { Order::Fortran } else { Order::C });
        make(py, team, Ok(()), |()| sateen::Forest::halo(&team.team, &grid).map(|made| made.0))
    }

    /// `prepare()` gives a list of roots, leaves and the items of their points. If it raises, the neighbours fail too.
    fn start(
        this: Bound<'_, Self>,
        reduces: bool,
        op: &str,
        prepare: &Bound<'_, PyAny>,
    ) -> PyResult<Exchange> {
        let (py, forest) = (this.py(), &this.get().0);
        let hold = |(roots, leaves, width): (Bound<'_, PyAny>, Bound<'_, PyAny>, usize)| {
            let (op, roots, leaves) = (
                op_named(op)?,
                Array::hold_row(&roots, reduces)?,
                Array::hold_row(&leaves, !reduces)?,
            );
            let item = roots.item;
            item.require_for(op)?;
            if item != leaves.item {
                return Err(PyTypeError::new_err("the roots and the leaves differ in dtype"));
            }
            for (array, points, name) in
                [(&roots, forest.root_count(), "roots"), (&leaves, forest.leaf_extent(), "leaves")]
            {
                if points.saturating_mul(width).saturating_mul(item.size) > array.bytes() {
                    return Err(PyValueError::new_err(format!(
                        "the array of {name} is too short for the forest's {points}"
                    )));
                }
            }
            let values = Values::new(item.primitive(), width.saturating_mul(item.width()), op);
            Ok((values, if reduces { [leaves, roots] } else { [roots, leaves] }))
        };
        let given = prepare.call0().and_then(|list| list.extract::<Vec<_>>());
        let held =
            given.and_then(|list| list.into_iter().map(hold).collect::<PyResult<Vec<Held>>>());
        let kind = if reduces { ExchangeKind::Reduce } else { ExchangeKind::Broadcast };
        let describe = |(values, [source, target]): &Held| {
            Ok(Arrays {
                values: *values,
                source: Buffer::new(source.start()),
                target: Buffer::new(target.start()),
            })
        };
        let arrays: Vec<_> = match &held {
            Ok(held) => held.iter().map(describe).collect(),
            Err(exception) => vec![Err(refusal(exception))],
        };
        let mut number = None;
        let started = wait(py, None, || {
            // SAFETY: the arrays hold their points, and once it has started they are let go only by its wait.
            unsafe { forest.start(kind, arrays, false) }.map(|it| number = Some(it))
        });
        let arrays = held?;
        let exchange = Exchange(
            this.clone().unbind(),
            Mutex::new(number.map(|number| (number, ManuallyDrop::new(arrays)))),
        );
        started.map(|()| exchange)
    }
}

#[pymethods]
impl Exchange {
    fn wait(&self, py: Python<'_>) -> PyResult<()> {
        let Some((number, arrays)) = self.1.lock().unwrap_or_else(PoisonError::into_inner).take()
        else {
            return Ok(());
        };
        let (forest, mut is_over) = (&self.0.get().0, false);
        let outcome = wait(py, None, || {
            is_over = true;
            forest.wait(number)
        });
        if is_over {
            drop(ManuallyDrop::into_inner(arrays));
        }
        outcome
    }
}

#[pymethods]
impl Patch {
    #[new]
    fn new(
        team: &Team,
        sizes: Vec<usize>,
        overlaps: Vec<[usize; 2]>,
        periodic: Vec<bool>,
        is_box: bool,
        ranks: Vec<usize>,
        cuts: Vec<Option<Vec<usize>>>,
    ) -> PyResult<Self> {
        let stencil = if is_box { Stencil::Box } else { Stencil::Star };
        let grid = Grid::new(&sizes)
            .overlaps(&overlaps)
            .periodic(&periodic)
            .stencil(stencil)
            .ranks(&ranks);
        let grid = cuts.iter().enumerate().fold(grid, |grid, (axis, cuts)| match cuts {
            Some(extents) => grid.cuts(axis, extents),
            None => grid,
        });
        // Both orders must cut the grid alike.
        let patch = grid.patch(team.team.rank(), team.team.size()).map_err(raise)?;
        Ok(Self(grid.ranks(&patch.ranks()), patch))
    }

    fn owned(&self, rank: usize) -> PyResult<Vec<(usize, usize)>> {
        Ok(self
            .1
            .of_rank(rank)
            .map_err(raise)?
            .owned()
            .iter()
            .map(|range| (range.start, range.end))
            .collect())
    }

    fn owner(&self, point: Vec<i64>) -> Option<usize> {
        self.1.owner(&point).map(|root| root.rank)
    }
}
