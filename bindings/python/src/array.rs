//! A NumPy array's memory, held through the buffer protocol.

use std::ffi::CStr;
use std::ops::Range;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use sateen::{Op, Primitive};

pub struct NumPy {
    pub ndarray: Py<PyAny>,
    pub asarray: Py<PyAny>,
    pub empty: Py<PyAny>,
}

pub fn numpy(py: Python<'_>) -> PyResult<&'static NumPy> {
    static NUMPY: PyOnceLock<NumPy> = PyOnceLock::new();
    NUMPY.get_or_try_init(py, || {
        let module = py.import("numpy")?;
        let get = |name| module.getattr(name).map(Bound::unbind);
        Ok(NumPy { ndarray: get("ndarray")?, asarray: get("asarray")?, empty: get("empty")? })
    })
}

/// By its real type, which an object cannot lie about.
#[inline]
pub fn is_array(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    // SAFETY: both are live types.
    Ok(unsafe {
        ffi::PyType_IsSubtype(
            ffi::Py_TYPE(object.as_ptr()),
            numpy(object.py())?.ndarray.as_ptr().cast(),
        )
    } != 0)
}

/// The type of an array's items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Item {
    pub size: usize,
    /// `None` for any other plain data, which move as bytes.
    pub number: Option<Primitive>,
}

impl Item {
    pub fn primitive(self) -> Primitive {
        self.number.unwrap_or(Primitive::U8)
    }

    /// How many of those an item has.
    pub fn width(self) -> usize {
        self.size / self.primitive().size()
    }

    pub fn require_for(self, op: Op) -> PyResult<()> {
        if self.number.is_none() && op != Op::Replace {
            return Err(PyTypeError::new_err(
                "only integers, float32, float64, complex64 and complex128 in the machine's byte order can be combined",
            ));
        }
        Ok(())
    }

    fn of(format: &[u8], size: usize) -> Self {
        use Primitive::*;
        let code = format.strip_prefix(b"=").or(format.strip_prefix(b"<")).unwrap_or(format);
        let number = match (code, size) {
            (b"d", 8) => F64,
            (b"f", 4) => F32,
            (b"l" | b"q", 8) => I64,
            (b"i", 4) => I32,
            (b"h", 2) => I16,
            (b"b", 1) => I8,
            (b"L" | b"Q", 8) => U64,
            (b"I", 4) => U32,
            (b"H", 2) => U16,
            (b"B", 1) => U8,
            (b"Zf", 8) => C32,
            (b"Zd", 16) => C64,
            _ => return Self { size, number: None },
        };
        Self { size, number: Some(number) }
    }
}

/// It keeps the array alive, and NumPy refuses to resize one that is held.
pub struct Array {
    view: Box<ffi::Py_buffer>,
    pub item: Item,
}

// SAFETY: the view is only read, and released with the GIL.
unsafe impl Send for Array {}
// SAFETY: as above.
unsafe impl Sync for Array {}

impl Array {
    pub fn hold(object: &Bound<'_, PyAny>, is_written: bool) -> PyResult<Self> {
        if !is_array(object)? {
            return Err(PyTypeError::new_err(format!(
                "this needs a NumPy array, not {}",
                object.get_type().name()?
            )));
        }
        let mut view = Box::new(ffi::Py_buffer::new());
        let flags = ffi::PyBUF_STRIDES | if is_written { ffi::PyBUF_WRITABLE } else { 0 };
        // SAFETY: the view stays where it is until it is released.
        let array = unsafe {
            if ffi::PyObject_GetBuffer(object.as_ptr(), &mut *view, flags | ffi::PyBUF_FORMAT) != 0
            {
                // Dates and times have no format.
                ffi::PyErr_Clear();
                if ffi::PyObject_GetBuffer(object.as_ptr(), &mut *view, flags) != 0 {
                    return Err(PyErr::fetch(object.py()));
                }
            }
            let format = (!view.format.is_null()).then(|| CStr::from_ptr(view.format).to_bytes());
            Self { item: Item::of(format.unwrap_or_default(), view.itemsize as usize), view }
        };
        // A view of some fields hides the others from its format. A subclass could lie about its dtype.
        let has_objects = || {
            let dtype = numpy(object.py())?
                .ndarray
                .bind(object.py())
                .getattr("dtype")?
                .call_method1("__get__", (object,))?;
            dtype.getattr("hasobject")?.is_truthy()
        };
        if array.item.number.is_none()
            && (array.item.size == 0 || array.view.obj != object.as_ptr() || has_objects()?)
        {
            return Err(PyTypeError::new_err(
                "an array of Python objects cannot be sent; use a dtype of plain data",
            ));
        }
        Ok(array)
    }

    /// The same to read an array of `dtype`, whose items are known. NumPy is slow to write a format.
    #[inline]
    pub fn hold_if_of(
        object: &Bound<'_, PyAny>,
        dtype: &Py<PyAny>,
        item: Item,
    ) -> PyResult<Option<Self>> {
        let py = object.py();
        if !object.get_type().is(&numpy(py)?.ndarray)
            || !object.getattr(pyo3::intern!(py, "dtype"))?.is(dtype)
        {
            return Ok(None);
        }
        let mut view = Box::new(ffi::Py_buffer::new());
        // SAFETY: the view stays where it is until it is released.
        if unsafe { ffi::PyObject_GetBuffer(object.as_ptr(), &mut *view, ffi::PyBUF_STRIDES) } != 0
        {
            return Err(PyErr::fetch(py));
        }
        Ok(Some(Self { view, item }).filter(|array| array.view.itemsize as usize == item.size))
    }

    /// One whose items lie in a row, in C order.
    pub fn hold_row(object: &Bound<'_, PyAny>, is_written: bool) -> PyResult<Self> {
        let array = Self::hold(object, is_written)?;
        // SAFETY: the view is live.
        if unsafe { ffi::PyBuffer_IsContiguous(&*array.view, b'C' as _) } == 0 {
            return Err(PyValueError::new_err("this needs a contiguous array"));
        }
        Ok(array)
    }

    pub fn start(&self) -> *mut u8 {
        self.view.buf.cast()
    }

    /// Of its items.
    pub fn bytes(&self) -> usize {
        self.view.len as usize
    }

    /// The extent and the stride in bytes of each axis.
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, i64)> + ExactSizeIterator + '_ {
        // SAFETY: the view has both lists, with an entry for each axis.
        (0..self.view.ndim as usize).map(|axis| unsafe {
            (*self.view.shape.add(axis) as usize, *self.view.strides.add(axis) as i64)
        })
    }

    /// The addresses from its lowest byte to its highest.
    pub fn span(&self) -> Range<usize> {
        let (mut low, mut high) = (self.start().addr(), self.start().addr() + self.item.size);
        for (extent, stride) in self.axes() {
            let end = if stride < 0 { &mut low } else { &mut high };
            *end = end.wrapping_add_signed(
                (stride as isize).wrapping_mul(extent.saturating_sub(1) as isize),
            );
        }
        low..high
    }
}

impl Drop for Array {
    fn drop(&mut self) {
        // SAFETY: the view is live, and released once.
        Python::try_attach(|_| unsafe { ffi::PyBuffer_Release(&mut *self.view) });
    }
}

/// A copy of a contiguous array of int64, of which none may be negative.
pub fn naturals(object: &Bound<'_, PyAny>, name: &str) -> PyResult<Vec<usize>> {
    let refuse =
        |value| PyValueError::new_err(format!("{name} has the value {value}, but counts from 0"));
    integers(&Array::hold_row(object, false)?, |value| {
        usize::try_from(value).map_err(|_| refuse(value))
    })
}

/// What `convert` makes of each value of a contiguous array of int64.
#[inline]
pub fn integers<T>(array: &Array, convert: impl Fn(i64) -> PyResult<T>) -> PyResult<Vec<T>> {
    if array.item.number != Some(Primitive::I64) {
        return Err(PyTypeError::new_err("indices must be integers"));
    }
    let (mut values, count) = (Vec::new(), array.bytes() / 8);
    values
        .try_reserve_exact(count)
        .map_err(|cause| pyo3::exceptions::PyMemoryError::new_err(cause.to_string()))?;
    for index in 0..count {
        // SAFETY: the array holds so many in a row.
        values.push(convert(unsafe { array.start().cast::<i64>().add(index).read_unaligned() })?);
    }
    Ok(values)
}
