//! A layout's descriptor in words.

use std::fmt;

use super::{DescriptorKind, Layout, Numbers};

/// One line that names the compiled descriptor. The wording is for people and may change.
///
/// ```
/// # use sateen_datatype::{Layout, Primitive};
/// let layout = Layout::indexed_block(Primitive::F64, 2, &[1, 5, 9])?;
/// assert_eq!(layout.to_string(), "strided: blocks of 2 f64, counts [3], strides [32] bytes, from byte 8");
/// # Ok::<(), sateen_datatype::Error>(())
/// ```
impl fmt::Display for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (primitive, elements) = (self.primitive, self.elements());
        let block = self.block / primitive.size();
        if let Some(list) = self.list() {
            let count = list.offsets().len();
            let bits = if matches!(list.offsets(), Numbers::Narrow(_)) { 32 } else { 64 };
            match self.kind {
                DescriptorKind::Ragged => {
                    write!(formatter, "iovec: {count} blocks, {elements} {primitive} in all")?
                }
                _ => write!(formatter, "offset list: {count} blocks of {block} {primitive}")?,
            }
            return write!(formatter, ", {bits}-bit offsets");
        }
        if self.kind == DescriptorKind::Contiguous {
            write!(formatter, "contiguous: {elements} {primitive}")?;
        } else {
            let (counts, strides): (Vec<_>, Vec<_>) =
                self.levels().iter().map(|level| (level.count, level.stride)).unzip();
            write!(
                formatter,
                "strided: blocks of {block} {primitive}, counts {counts:?}, strides {strides:?} bytes"
            )?;
        }
        match self.origin {
            0 => Ok(()),
            origin => write!(formatter, ", from byte {origin}"),
        }
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Layout({self})")
    }
}
