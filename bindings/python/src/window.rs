//! A window as one array at each rank.

use std::ffi::c_int;
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyIndexError, PyTypeError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;
use sateen::{Comparison, Primitive};

use crate::array::{Array, Item};
use crate::index::{Axis, List, Selection};
use crate::team::Team;
use crate::view::View;
use crate::waiting::{raise, wait};

#[pyclass(frozen, subclass, module = "sateen._native")]
pub struct Window {
    /// It keeps the memory mapped, even once the window is freed.
    pub window: sateen::Window,
    pub item: Item,
    #[pyo3(get)]
    pub dtype: Py<PyAny>,
    /// By rank.
    pub pieces: Vec<List<Axis>>,
    /// Whether operations on a rank never wait.
    is_direct: Vec<bool>,
    /// The addresses of this rank's.
    pub own: std::ops::Range<usize>,
}

/// The axes of an array of this shape, and its size.
fn axes_of(shape: &[usize], item: Item, is_fortran: bool) -> PyResult<(List<Axis>, usize)> {
    let (mut axes, mut bytes): (List<Axis>, _) =
        (shape.iter().map(|&extent| (extent, 0)).collect(), item.size);
    for place in 0..axes.len() {
        let axis = &mut axes[if is_fortran { place } else { shape.len() - 1 - place }];
        axis.1 = bytes as i64;
        bytes = bytes
            .checked_mul(axis.0.max(1))
            .filter(|&bytes| bytes < 1 << 62)
            .ok_or_else(|| PyValueError::new_err("the shape is larger than any memory"))?;
    }
    Ok((axes, if shape.contains(&0) { 0 } else { bytes }))
}

#[pymethods]
impl Window {
    /// Every rank gives all ranks' shapes, and an array of the same dtype.
    #[new]
    fn new(
        py: Python<'_>,
        team: &Team,
        shapes: Vec<Vec<usize>>,
        sample: &Bound<'_, PyAny>,
        is_fortran: bool,
    ) -> PyResult<Self> {
        let (item, team) = (Array::hold(sample, false)?.item, &team.team);
        let pieces = shapes
            .iter()
            .map(|shape| axes_of(shape, item, is_fortran))
            .collect::<PyResult<Vec<_>>>()?;
        let bytes = pieces
            .get(team.rank())
            .ok_or_else(|| PyValueError::new_err("each rank needs a shape"))?
            .1;
        let window = wait(py, None, || sateen::Window::allocate(team, bytes))?;
        let start = window
            .direct_pointer(team.rank())
            .map_err(raise)?
            .map_or(0, |start| start.expose_provenance());
        let pieces = pieces.into_iter().map(|piece| piece.0).collect();
        let is_direct =
            (0..team.size()).map(|rank| matches!(window.mapped_piece(rank), Ok(Some(_)))).collect();
        Ok(Self {
            window,
            is_direct,
            item,
            dtype: sample.getattr("dtype")?.unbind(),
            pieces,
            own: start..start + bytes,
        })
    }

    fn __len__(&self) -> usize {
        self.pieces.len()
    }

    fn __getitem__(this: Bound<'_, Self>, rank: isize) -> PyResult<View> {
        let size = this.get().pieces.len();
        match usize::try_from(if rank < 0 { rank + size as isize } else { rank }) {
            Ok(rank) if rank < size => Ok(View { window: this.unbind(), rank }),
            _ => Err(PyIndexError::new_err(format!("there is no rank {rank} in a team of {size}"))),
        }
    }

    /// This rank's bytes. An array over them keeps this object alive.
    unsafe fn __getbuffer__(
        this: Bound<'_, Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let own = &this.get().own;
        let start = std::ptr::with_exposed_provenance_mut(own.start.max(1));
        // SAFETY: Python gives a view to fill, and the memory lives as long as this object.
        match unsafe {
            ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, own.len() as isize, 0, flags)
        } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }

    #[pyo3(signature = (rank=None))]
    fn flush(&self, py: Python<'_>, rank: Option<usize>) -> PyResult<()> {
        match rank {
            Some(rank) if self.is_direct.get(rank) == Some(&true) => {
                self.window.flush(rank).map_err(raise)
            }
            Some(rank) => wait(py, None, || self.window.flush(rank)),
            None => wait(py, None, || self.window.flush_all()),
        }
    }

    fn fence(&self, py: Python<'_>) -> PyResult<()> {
        wait(py, None, || self.window.fence())
    }

    fn free(&self, py: Python<'_>) -> PyResult<()> {
        wait(py, None, || self.window.on(self.window.team().default_context())?.free())
    }

    #[pyo3(signature = (index, comparison, value, timeout=None))]
    fn wait_until<'py>(
        &self,
        index: &Bound<'py, PyAny>,
        comparison: &str,
        value: &Bound<'py, PyAny>,
        timeout: Option<f64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let comparison = match comparison {
            "==" => Comparison::Equal,
            "!=" => Comparison::NotEqual,
            ">" => Comparison::Greater,
            ">=" => Comparison::AtLeast,
            "<" => Comparison::Less,
            "<=" => Comparison::AtMost,
            _ => {
                return Err(PyValueError::new_err(format!(
                    "the comparison {comparison:?} is none of == != > >= < <="
                )));
            }
        };
        let deadline = timeout.and_then(|seconds| {
            Instant::now().checked_add(Duration::try_from_secs_f64(seconds.max(0.0)).ok()?)
        });
        let (py, place) = (
            index.py(),
            Selection::new(&self.pieces[self.window.team().rank()], self.item, index)?,
        );
        macro_rules! by_type {
            ($($primitive:ident $type:ty),*) => {
                match self.item.number.filter(|_| place.is_one_item()) {
                    $(Some(Primitive::$primitive) => {
                        let value: $type = value.extract()?;
                        let seen = wait(py, deadline, || self.window.local().wait_until(place.offset, comparison, value))?;
                        Ok(seen.into_pyobject(py)?.into_any())
                    })*
                    _ => Err(PyTypeError::new_err("a wait is for one integer or real; give an integer for each axis")),
                }
            };
        }
        by_type!(I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64)
    }
}
