//! From a NumPy index to a layout.

use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PySlice, PyTuple};
use sateen::{Layout, Primitive};
use smallvec::SmallVec;

use crate::array::{Array, Item, integers, is_array};
use crate::waiting::raise;

pub type List<T> = SmallVec<[T; 6]>;
/// An extent, and a stride in bytes.
pub type Axis = (usize, i64);

/// The items that an index picks from a piece.
pub struct Selection {
    pub offset: usize,
    /// The result's. With `listed`, only their extents count.
    pub axes: List<Axis>,
    listed: Option<Layout>,
}

#[inline(always)]
fn position(index: i64, extent: usize) -> PyResult<i64> {
    let position = if index < 0 { index + extent as i64 } else { index };
    if position as usize >= extent {
        return Err(PyIndexError::new_err(format!(
            "index {index} is out of bounds for an axis of size {extent}"
        )));
    }
    Ok(position)
}

impl Selection {
    #[inline]
    pub fn new(piece: &[Axis], item: Item, index: &Bound<'_, PyAny>) -> PyResult<Self> {
        let basic = match index.cast_exact::<PyTuple>() {
            Ok(parts) => Self::basic(piece, parts.iter())?,
            Err(_) => Self::basic(piece, [index.clone()].into_iter())?,
        };
        basic.map_or_else(|| Self::advanced(piece, item, index), Ok)
    }

    #[inline]
    pub fn is_one_item(&self) -> bool {
        self.axes.is_empty() && self.listed.is_none()
    }

    /// Integers, slices, `None` and an ellipsis.
    #[inline]
    fn basic<'py>(
        piece: &[Axis],
        mut parts: impl ExactSizeIterator<Item = Bound<'py, PyAny>>,
    ) -> PyResult<Option<Self>> {
        let (mut offset, mut axes, mut left) = (0, List::new(), piece.iter().copied());
        let too_many = || {
            PyIndexError::new_err(format!(
                "too many indices for an array of {} dimensions",
                piece.len()
            ))
        };
        while let Some(part) = parts.next() {
            if let Ok(slice) = part.cast_exact::<PySlice>() {
                let (extent, stride) = left.next().ok_or_else(too_many)?;
                let picked = slice.indices(extent as isize)?;
                offset += if picked.slicelength == 0 { 0 } else { picked.start as i64 * stride };
                axes.push((
                    picked.slicelength,
                    if picked.slicelength > 1 { picked.step as i64 * stride } else { stride },
                ));
            } else if part.is_exact_instance_of::<PyInt>() {
                let (extent, stride) = left.next().ok_or_else(too_many)?;
                offset += position(part.extract().unwrap_or(i64::MAX), extent)? * stride;
            } else if part.is_none() {
                axes.push((1, 0));
            } else if part.is(part.py().Ellipsis()) && parts.len() == 0 {
                break;
            } else {
                return Ok(None);
            }
        }
        axes.extend(left);
        Ok(Some(Self { offset: offset as usize, axes, listed: None }))
    }

    #[inline(never)]
    fn advanced(piece: &[Axis], item: Item, index: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = index.py();
        let rows = is_array(index)?.then(|| Array::hold_row(index, false).ok()).flatten();
        if let (Some(rows), [(extent, stride), rest @ ..]) =
            (rows.filter(|it| it.item.number == Some(Primitive::I64)), piece)
            && let Some(block) = rest.iter().try_rfold(item.size, |bytes, axis| {
                (axis.1 == bytes as i64).then_some(bytes * axis.0)
            })
        {
            let starts = integers(&rows, |row| Ok(position(row, *extent)? * stride))?;
            let listed = Layout::indexed_block_bytes(
                item.primitive(),
                block / item.primitive().size(),
                &starts,
            )
            .map_err(raise)?;
            return Ok(Self {
                offset: 0,
                axes: rows.axes().chain(rest.iter().copied()).collect(),
                listed: Some(listed),
            });
        }
        // NumPy knows the rest of its rules. It gives a plainer index, or each item's offset.
        let resolved =
            py.import("sateen._index")?.call_method1("resolve", (piece.to_vec(), index))?;
        let (plainer, offsets): (Bound<'_, PyAny>, Option<Bound<'_, PyAny>>) =
            resolved.extract()?;
        let Some(offsets) = offsets else {
            return match plainer.cast_exact::<PyTuple>() {
                Ok(parts) => Self::basic(piece, parts.iter())?
                    .ok_or_else(|| PyIndexError::new_err("the index is not valid")),
                Err(error) => Err(error.into()),
            };
        };
        let offsets = Array::hold_row(&offsets, false)?;
        let listed =
            Layout::indexed_block_bytes(item.primitive(), item.width(), &integers(&offsets, Ok)?)
                .map_err(raise)?;
        Ok(Self { offset: 0, axes: offsets.axes().collect(), listed: Some(listed) })
    }

    /// The target's layout, and those of arrays with the `given` axes, which broadcast as in NumPy.
    #[inline]
    pub fn layouts(
        self,
        item: Item,
        given: [Option<List<Axis>>; 2],
    ) -> PyResult<(Layout, [Option<Layout>; 2])> {
        // From the innermost: an extent, and its strides at the target and in each array.
        let mut levels: List<_> =
            self.axes.iter().rev().map(|&(extent, stride)| (extent, [stride, 0, 0])).collect();
        for (side, axes) in given.iter().enumerate() {
            for (level, &(extent, stride)) in
                axes.iter().flatten().rev().enumerate().filter(|(_, axis)| axis.0 != 1)
            {
                let Some(level) = levels.get_mut(level).filter(|level| level.0 == extent) else {
                    let [from, to] = [axes.as_deref().unwrap_or(&[]), &self.axes]
                        .map(|axes| Vec::from_iter(axes.iter().map(|axis| axis.0)));
                    return Err(PyValueError::new_err(format!(
                        "values of shape {from:?} do not broadcast to the index's {to:?}"
                    )));
                };
                level.1[1 + side] = stride;
            }
        }
        if self.listed.is_none() {
            // No item repeats, so they may go in the order in which they lie.
            levels.sort_by_key(|level| level.1[0].unsigned_abs());
        }
        let counts: List<_> = levels.iter().map(|level| level.0).collect();
        let layout = |side: usize| {
            let strides: List<_> = levels.iter().map(|level| level.1[side]).collect();
            Layout::strided_bytes(item.primitive(), item.width(), &counts, &strides).map_err(raise)
        };
        let origin = |side: usize| given[side].as_ref().map(|_| layout(1 + side)).transpose();
        Ok((self.listed.map_or_else(|| layout(0), Ok)?, [origin(0)?, origin(1)?]))
    }
}
