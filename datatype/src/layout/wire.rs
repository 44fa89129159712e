//! The wire form of a layout, which `docs/layouts.md` specifies.
//!
//! The parser trusts nothing: it feeds the numbers to the code that compiles a caller's own.

use super::compile::Heading;
use super::levels::LevelStack;
use super::list::{Number, Table, reserve};
use super::nest::Nest;
use super::{DescriptorKind, Layout, MAX_BYTES, Numbers};
use crate::{Error, ErrorKind, Primitive, Result, error::error};

const VERSION: u8 = 1;
const HEADER: usize = 24;
/// The bytes of one level: its count, then its stride.
const LEVEL: usize = 16;

// What follows the header.
const STRIDES: u8 = 0;
const OFFSETS: u8 = 1;
const RAGGED: u8 = 2;

impl Layout {
    /// The compiled layout as bytes that any machine, and any later version, can read back.
    ///
    /// ```
    /// # use sateen_datatype::{Layout, Primitive};
    /// let layout = Layout::vector(Primitive::F64, 1_000_000_000, 1, 2)?;
    /// let bytes = layout.to_bytes();
    /// assert_eq!(bytes.len(), 40);
    /// assert_eq!(Layout::from_bytes(&bytes)?.bounds(), layout.bounds());
    /// # Ok::<(), sateen_datatype::Error>(())
    /// ```
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![0; wire_len(self)];
        write_wire(self, &mut bytes);
        bytes
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote. Any bytes are safe to pass: time and memory
    /// are proportional to their length, and the result is as valid as a constructor's.
    pub fn from_bytes(bytes: &[u8]) -> Result<Layout> {
        parse(bytes).map_err(|cause| match cause.kind() {
            ErrorKind::Argument => malformed(cause),
            _ => cause,
        })
    }
}

/// The length of the wire form; for a list, at most `64 + 16 * block_count()`.
#[inline]
pub fn wire_len(layout: &Layout) -> usize {
    let Some(list) = layout.list() else { return HEADER + LEVEL * usize::from(layout.depth) };
    HEADER + width(list.offsets()) * (list.offsets().len() + list.starts().len())
}

/// Writes the wire form.
///
/// # Panics
/// If `out` does not have [`wire_len`] bytes.
pub fn write_wire(layout: &Layout, out: &mut [u8]) {
    assert_eq!(out.len(), wire_len(layout), "the room for a layout's wire form");
    let (header, body) = out.split_at_mut(HEADER);
    let (form, width) = match layout.list() {
        None => {
            for (out, level) in body.chunks_exact_mut(LEVEL).zip(layout.levels()) {
                write_numbers(out, &[level.count as i64, level.stride]);
            }
            (STRIDES, 8)
        }
        Some(list) => {
            let width = width(list.offsets());
            let (offsets, starts) = body.split_at_mut(width * list.offsets().len());
            for (out, column) in [(offsets, list.offsets()), (starts, list.starts())] {
                match column {
                    Numbers::Narrow(numbers) => write_numbers(out, numbers),
                    Numbers::Wide(numbers) => write_numbers(out, numbers),
                }
            }
            (if layout.kind == DescriptorKind::Ragged { RAGGED } else { OFFSETS }, width as u8)
        }
    };
    header[..8].copy_from_slice(&[VERSION, layout.primitive.code(), form, width, 0, 0, 0, 0]);
    write_numbers(&mut header[8..], &[layout.origin, layout.block as i64]);
}

#[inline]
fn width(column: Numbers<'_>) -> usize {
    if matches!(column, Numbers::Narrow(_)) { 4 } else { 8 }
}

#[inline]
fn write_numbers<N: Number>(out: &mut [u8], numbers: &[N]) {
    for (out, number) in out.chunks_exact_mut(size_of::<N>()).zip(numbers) {
        out.copy_from_slice(bytemuck::bytes_of(&number.little_endian()));
    }
}

#[inline]
fn read_number<N: Number>(bytes: &[u8]) -> N {
    bytemuck::pod_read_unaligned::<N>(bytes).little_endian()
}

#[cold]
fn malformed(cause: impl std::fmt::Display) -> Error {
    error!(Format, "not a layout's wire form: {cause}")
}

#[inline]
fn parse(bytes: &[u8]) -> Result<Layout> {
    if let Some(&version) = bytes.first().filter(|&&version| version != VERSION) {
        return Err(error!(
            Format,
            "the layout has wire version {version}, and this library reads version {VERSION}; \
             use the same release on both sides"
        ));
    }
    let Some((header, body)) = bytes.split_first_chunk::<HEADER>() else {
        return Err(malformed(format_args!("{} bytes are too few for a header", bytes.len())));
    };
    let [_, code, form, width, 0, 0, 0, 0, ..] = *header else {
        return Err(malformed("reserved bytes are not zero"));
    };
    let primitive = Primitive::from_code(code)
        .ok_or_else(|| malformed(format_args!("unknown type code {code}")))?;
    let (origin, block): (i64, i64) = (read_number(&header[8..16]), read_number(&header[16..]));
    if !(0..=MAX_BYTES as i64).contains(&block) || block as usize & (primitive.size() - 1) != 0 {
        return Err(malformed(format_args!(
            "a block of {block} bytes is not whole {primitive} elements"
        )));
    }
    let heading = Heading { primitive, origin, block: block as usize };
    match (form, width, block) {
        (STRIDES, 8, 0) if origin == 0 && body.is_empty() => Ok(Layout::empty(primitive)),
        (STRIDES, 8, 1..) => parse_strides(heading, body),
        (OFFSETS, 4 | 8, 1..) | (RAGGED, 4 | 8, 0) => {
            Layout::with_new_list(primitive, |list, layout| {
                match width {
                    4 => parse_table(&mut list.narrow, form == RAGGED, body)?,
                    _ => parse_table(&mut list.wide, form == RAGGED, body)?,
                }
                list.compile(heading, layout)?
                    .ok_or_else(|| malformed("a block is empty, splits an element or overflows"))
            })
        }
        _ => Err(malformed(format_args!(
            "no descriptor has kind {form}, width {width} and block {block}"
        ))),
    }
}

#[inline]
fn parse_strides(heading: Heading, body: &[u8]) -> Result<Layout> {
    let (levels, []) = body.as_chunks::<LEVEL>() else {
        return Err(malformed("it ends within a level"));
    };
    let mut stack = LevelStack::new();
    let mut nest = Nest::new(heading.primitive, heading.block, &mut stack);
    for level in levels {
        let Ok(count @ 1..) = usize::try_from(read_number::<i64>(&level[..8])) else {
            return Err(malformed("a level's count is not positive"));
        };
        nest.repeat(count, read_number(&level[8..]))?;
    }
    nest.finish(heading.origin)
}

fn parse_table<N: Number>(table: &mut Table<N>, ragged: bool, body: &[u8]) -> Result<()> {
    let width = size_of::<N>();
    let blocks = if ragged { body.len() / width / 2 } else { body.len() / width };
    let starts = if ragged { blocks + 1 } else { 0 };
    if blocks == 0 || body.len() != width * (blocks + starts) {
        return Err(malformed(format_args!("{} bytes are not a whole list", body.len())));
    }
    let (offsets, starts) = body.split_at(width * blocks);
    for (column, bytes) in [(&mut table.offsets, offsets), (&mut table.starts, starts)] {
        reserve(column, bytes.len() / width)?;
        column.extend(bytes.chunks_exact(size_of::<N>()).map(read_number::<N>));
    }
    Ok(())
}
