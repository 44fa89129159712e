//! One rank's array of a window, and the operations on it.

use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyTuple};
use sateen::raw::{Action, Buffer, Combine, Completion, Handle, Target};
use sateen::{Layout, Primitive};

use crate::array::{Array, numpy};
use crate::index::Selection;
use crate::waiting::{op_named, raise, wait};
use crate::window::Window;

/// A longer operation releases the GIL even while it only copies.
const MAX_BRIEF_BYTES: usize = 256 << 10;

/// The memory that an operation reads or fills.
enum Origin {
    Array(Array),
    /// One float64 or int64. It is boxed, since an interrupted operation outlives its call.
    Word(Box<[u8; 8]>),
}

/// Operations whose wait was interrupted, with the memory that they may still use.
static INTERRUPTED: Mutex<Vec<(Handle, [Option<Origin>; 2])>> = Mutex::new(Vec::new());

impl Origin {
    fn start(&mut self) -> *mut u8 {
        match self {
            Self::Array(array) => array.start(),
            Self::Word(word) => word.as_mut_ptr(),
        }
    }
}

#[pyclass(frozen, module = "sateen._native")]
pub struct View {
    pub window: Py<Window>,
    pub rank: usize,
}

impl View {
    #[inline]
    fn select(&self, index: &Bound<'_, PyAny>) -> PyResult<Selection> {
        let window = self.window.get();
        Selection::new(&window.pieces[self.rank], window.item, index)
    }

    /// `values` in the window's dtype, with no copy if they have it.
    #[inline]
    fn source(&self, values: &Bound<'_, PyAny>) -> PyResult<Origin> {
        let (py, window) = (values.py(), self.window.get());
        match window.item.number {
            Some(Primitive::F64) if values.is_instance_of::<PyFloat>() => {
                return Ok(Origin::Word(values.extract::<f64>()?.to_ne_bytes().into()));
            }
            Some(Primitive::I64) if values.is_instance_of::<PyInt>() => {
                return Ok(Origin::Word(values.extract::<i64>()?.to_ne_bytes().into()));
            }
            _ => {}
        }
        let converted = || numpy(py)?.asarray.bind(py).call1((values, &window.dtype));
        let array = match Array::hold_if_of(values, &window.dtype, window.item)? {
            Some(array) => array,
            None => self.checked(&converted()?, false)?,
        };
        match self.overlaps(&array) {
            true => self.checked(&converted()?.call_method0("copy")?, false).map(Origin::Array),
            false => Ok(Origin::Array(array)),
        }
    }

    fn overlaps(&self, array: &Array) -> bool {
        let window = self.window.get();
        self.rank == window.window.team().rank()
            && array.span().start < window.own.end
            && window.own.start < array.span().end
    }

    fn checked(&self, array: &Bound<'_, PyAny>, is_written: bool) -> PyResult<Array> {
        let array = Array::hold(array, is_written)?;
        if array.item != self.window.get().item {
            return Err(PyTypeError::new_err("the array does not have the window's dtype"));
        }
        Ok(array)
    }

    /// Does `action` to the selection, and waits until its `source` is free and its `result` filled.
    #[inline]
    fn run(
        &self,
        py: Python<'_>,
        action: Action,
        place: Selection,
        mut sides: [Option<Origin>; 2],
    ) -> PyResult<Option<Origin>> {
        let (window, offset) = (self.window.get(), place.offset);
        let item = window.item;
        let is_one_item = place.is_one_item()
            && sides.iter().flatten().all(|side| matches!(side, Origin::Word(_)));
        let (layout, layouts) = match is_one_item {
            true => (Layout::contiguous(item.primitive(), 1).map_err(raise)?, [None, None]),
            false => place.layouts(
                item,
                sides.each_ref().map(|side| {
                    side.as_ref().map(|side| match side {
                        Origin::Array(array) => array.axes().collect(),
                        Origin::Word(_) => Default::default(),
                    })
                }),
            )?,
        };
        let [source, result] = [0, 1].map(|side| {
            sides[side].as_mut().map(|origin| {
                Buffer::new(origin.start()).with_layout(layouts[side].as_ref().unwrap_or(&layout))
            })
        });
        let (origin, previous) = match (source, result) {
            (Some(source), result) => (source, result),
            (None, result) => (result.unwrap_or(Buffer::new(std::ptr::null::<u8>())), None),
        };
        let target = Target { rank: self.rank, offset, layout: &layout };
        // SAFETY: each layout was made from its origin's own axes, and the origins are kept until the end.
        let submit = || unsafe {
            window.window.submit(action, origin, previous, target, Completion::Tracked)
        };
        let mut handle = Handle::default();
        let started = match layout.bytes() > MAX_BRIEF_BYTES {
            true => wait(py, None, || submit().map(|started| handle = started)),
            false => submit().map(|started| handle = started).map_err(raise),
        };
        if !handle.is_empty() {
            if let Err(exception) =
                started.and_then(|()| wait(py, None, || handle.wait_unless_stopped()))
            {
                let mut interrupted = INTERRUPTED.lock().unwrap_or_else(PoisonError::into_inner);
                let finished: Vec<_> = interrupted
                    .extract_if(.., |(handle, _)| matches!(handle.test(), Ok(true)))
                    .collect();
                interrupted.push((handle, sides));
                // Freeing an array may run Python code.
                drop(interrupted);
                drop(finished);
                return Err(exception);
            }
            handle.wait().map_err(raise)?;
        } else {
            started?;
        }
        let [_, result] = sides;
        Ok(result)
    }

    /// Gives what `action` fetches: an array, or a Python number for one item.
    #[inline]
    fn fetch<'py>(
        &self,
        py: Python<'py>,
        action: Action,
        place: Selection,
        source: Option<Origin>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let window = self.window.get();
        if let (true, Some(number @ (Primitive::F64 | Primitive::I64))) =
            (place.is_one_item(), window.item.number)
        {
            let word =
                match self.run(py, action, place, [source, Some(Origin::Word(Box::default()))])? {
                    Some(Origin::Word(word)) => *word,
                    _ => [0; 8],
                };
            return Ok(match number {
                Primitive::F64 => PyFloat::new(py, f64::from_ne_bytes(word)).into_any(),
                _ => PyInt::new(py, i64::from_ne_bytes(word)).into_any(),
            });
        }
        let (shape, is_scalar) =
            (PyTuple::new(py, place.axes.iter().map(|axis| axis.0))?, place.axes.is_empty());
        let result = numpy(py)?.empty.bind(py).call1((shape, &window.dtype))?;
        self.run(py, action, place, [source, Some(Origin::Array(self.checked(&result, true)?))])?;
        match (is_scalar, window.item.number) {
            (false, _) => Ok(result),
            (true, Some(_)) => result.call_method0(intern!(py, "item")),
            (true, None) => result.get_item(()),
        }
    }

    fn combine(&self, op: &str) -> PyResult<Combine> {
        let (item, op) = (self.window.get().item, op_named(op)?);
        item.require_for(op)?;
        Combine::new(item.primitive(), op).map_err(raise)
    }
}

#[pymethods]
impl View {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.window.get().pieces[self.rank].iter().map(|axis| axis.0))
    }

    fn __getitem__<'py>(&self, index: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.fetch(index.py(), Action::Get, self.select(index)?, None)
    }

    fn __setitem__(&self, index: &Bound<'_, PyAny>, values: &Bound<'_, PyAny>) -> PyResult<()> {
        self.run(index.py(), Action::Put, self.select(index)?, [Some(self.source(values)?), None])
            .map(drop)
    }

    fn get(&self, index: &Bound<'_, PyAny>, out: &Bound<'_, PyAny>) -> PyResult<()> {
        let (place, result) = (self.select(index)?, self.checked(out, true)?);
        if !result.axes().map(|axis| axis.0).eq(place.axes.iter().map(|axis| axis.0)) {
            return Err(PyValueError::new_err(
                "`out` does not have the shape that the index selects",
            ));
        } else if result.item.number.is_none()
            && out.getattr("dtype")?.ne(&self.window.get().dtype)?
        {
            return Err(PyTypeError::new_err("`out` does not have the window's dtype"));
        } else if result.item.number.is_none() || self.overlaps(&result) {
            // NumPy leaves the gaps between a record's fields alone.
            return out.set_item(
                index.py().Ellipsis(),
                self.fetch(index.py(), Action::Get, place, None)?,
            );
        }
        self.run(index.py(), Action::Get, place, [None, Some(Origin::Array(result))]).map(drop)
    }

    #[pyo3(signature = (index, values, op="sum"))]
    fn accumulate(
        &self,
        index: &Bound<'_, PyAny>,
        values: &Bound<'_, PyAny>,
        op: &str,
    ) -> PyResult<()> {
        let action = Action::Accumulate(self.combine(op)?);
        self.run(index.py(), action, self.select(index)?, [Some(self.source(values)?), None])
            .map(drop)
    }

    #[pyo3(signature = (index, values, op="sum"))]
    fn fetch_op<'py>(
        &self,
        index: &Bound<'py, PyAny>,
        values: &Bound<'py, PyAny>,
        op: &str,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.fetch(
            index.py(),
            Action::Fetch(self.combine(op)?),
            self.select(index)?,
            Some(self.source(values)?),
        )
    }

    fn compare_swap<'py>(
        &self,
        index: &Bound<'py, PyAny>,
        expected: &Bound<'py, PyAny>,
        desired: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (item, mut bits, mut expected) =
            (self.window.get().item, [0; 16], self.source(expected)?);
        if item.number.is_none()
            || matches!(&expected, Origin::Array(array) if array.bytes() != item.size)
        {
            return Err(PyTypeError::new_err("a compare-and-swap acts on one number"));
        }
        // SAFETY: it is one number, of at most 16 bytes.
        unsafe { bits.as_mut_ptr().copy_from_nonoverlapping(expected.start(), item.size) };
        self.fetch(
            index.py(),
            Action::CompareSwap(bits),
            self.select(index)?,
            Some(self.source(desired)?),
        )
    }
}
