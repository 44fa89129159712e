//! The layout that one of MPI's constructors makes of its arguments.

use std::borrow::Borrow;

use sateen_datatype::{Layout, Primitive};
use sateen_transport::{Error, ErrorKind, Result, refuse};

pub(super) struct Datatype {
    pub layout: Layout,
    /// The bytes from one of it to the next, as MPI reckons them.
    pub extent: i64,
}

// The combiners, in the order of the list in `sateen_mpi_describe`.
const NAMED: i64 = 0;
const DUP: i64 = 4;
const RESIZED: i64 = 5;
const CONTIGUOUS: i64 = 6;
const VECTOR: i64 = 7;
const HVECTOR: i64 = 8;
const INDEXED: i64 = 9;
const HINDEXED: i64 = 10;
const INDEXED_BLOCK: i64 = 11;
const HINDEXED_BLOCK: i64 = 12;
const STRUCT: i64 = 13;
const SUBARRAY: i64 = 14;
const DARRAY: i64 = 15;
const UNKNOWN: i64 = 16;
const OUT_OF_MEMORY: i64 = 17;

/// `numbers` and `types` are the constructor's arguments, each in their order.
pub(super) fn build(combiner: i64, numbers: &[i64], types: &[Datatype]) -> Result<Layout> {
    match (combiner, numbers, types) {
        (NAMED, &[class, bytes, span], []) => named(class, size(bytes)?, span),
        (DUP | RESIZED, _, [old]) => Ok(old.layout.clone()),
        (CONTIGUOUS, &[count], [old]) => old.row(count),
        (VECTOR, &[count, block, stride], [old]) => {
            let stride = if count > 1 { product(stride, old.extent)? } else { 0 };
            old.vector(count, block, stride)
        }
        (HVECTOR, &[count, block, stride], [old]) => old.vector(count, block, stride),
        (INDEXED | HINDEXED, [count, rest @ ..], [old]) => {
            let [blocks, places] = columns(rest, *count)?;
            old.indexed(blocks, places, if combiner == INDEXED { old.extent } else { 1 })
        }
        (INDEXED_BLOCK | HINDEXED_BLOCK, [_, block, places @ ..], [old]) => {
            old.indexed(&[*block], places, if combiner == INDEXED_BLOCK { old.extent } else { 1 })
        }
        (STRUCT, [count, rest @ ..], members) if members.len() as i64 == *count => {
            let [blocks, places] = columns(rest, *count)?;
            let member = |i: usize| Ok(members[i].row(blocks[i])?.shift_bytes(places[i])?);
            structure((0..members.len()).map(member).collect::<Result<_>>()?)
        }
        (SUBARRAY, [dimensions, rest @ .., order], [old]) => {
            let [sizes, subsizes, starts] = columns(rest, *dimensions)?;
            old.array(sizes, *order, |axis, inner| inner.run(starts[axis], subsizes[axis]))
        }
        (DARRAY, [_, rank, dimensions, rest @ .., order], [old]) => {
            let [sizes, distributions, blocks, ranks] = columns(rest, *dimensions)?;
            old.array(sizes, *order, |axis, inner| {
                let place = place_in_grid(*rank, &ranks[axis..]).ok_or_else(malformed)?;
                let even = sizes[axis].saturating_add(ranks[axis] - 1) / ranks[axis];
                // The distribution is none, block or cyclic, and a block of 0 is the default.
                match (distributions[axis], blocks[axis]) {
                    (0, _) => inner.run(0, sizes[axis]),
                    (1, 0) => inner.dealt(sizes[axis], even.max(1), (place, ranks[axis])),
                    (_, block) => inner.dealt(sizes[axis], block.max(1), (place, ranks[axis])),
                }
            })
        }
        (UNKNOWN, ..) => refuse!(
            Unsupported,
            "the datatype was made by a constructor that is not in MPI 4.0, or MPI would not \
             decode it"
        ),
        (OUT_OF_MEMORY, ..) => refuse!(System, "out of memory for the datatype's description"),
        _ => Err(malformed()),
    }
}

/// A predefined datatype, which is bytes if Sateen has no such element.
fn named(class: i64, bytes: usize, span: i64) -> Result<Layout> {
    use Primitive::*;
    // Signed, unsigned, real and complex numbers, and then pairs of signed and of real ones.
    let (family, count): (&[Primitive], _) = match class {
        1 => (&[I8, I16, I32, I64], 1),
        2 => (&[U8, U16, U32, U64], 1),
        3 => (&[F32, F64], 1),
        4 => (&[C32, C64], 1),
        5 => (&[I32, I64], 2),
        6 => (&[F32, F64], 2),
        _ => (&[], 1),
    };
    let int = size_of::<std::ffi::c_int>();
    Ok(match family.iter().find(|primitive| primitive.size() * count == bytes) {
        Some(&primitive) => Layout::contiguous(primitive, count)?,
        // Only a pair of a value and an int has a gap, as `MPI_SHORT_INT` does.
        None if bytes > int && span > bytes as i64 => {
            Layout::indexed(U8, &[bytes - int, int], &[0, span - int as i64])?
        }
        None => Layout::contiguous(U8, bytes)?,
    })
}

/// Members of one element type keep it, so that they can be accumulated. Any others are bytes.
fn structure(members: Vec<Layout>) -> Result<Layout> {
    let first = members.first().map_or(Primitive::U8, Layout::primitive);
    let members: Vec<&Layout> = members.iter().filter(|member| !member.is_empty()).collect();
    let primitive = members.first().map_or(first, |member| member.primitive());
    if members.iter().all(|member| member.primitive() == primitive) {
        return Ok(Layout::concat(primitive, &members)?);
    }
    let bytes: sateen_datatype::Result<Vec<_>> = members.iter().map(|it| it.as_bytes()).collect();
    Ok(Layout::concat(Primitive::U8, &bytes?)?)
}

impl Datatype {
    fn concat(&self, parts: &[impl Borrow<Layout>]) -> Result<Layout> {
        Ok(Layout::concat(self.layout.primitive(), parts)?)
    }

    /// `count` of it in a row.
    fn row(&self, count: i64) -> Result<Layout> {
        Ok(self.layout.repeat_bytes(size(count)?, self.extent)?)
    }

    /// `count` of it in a row, from number `first`.
    fn run(&self, first: i64, count: i64) -> Result<Layout> {
        Ok(self.row(count)?.shift_bytes(product(first, self.extent)?)?)
    }

    fn vector(&self, count: i64, block: i64, stride_bytes: i64) -> Result<Layout> {
        let block = if count == 0 { 0 } else { block };
        Ok(self.row(block)?.repeat_bytes(size(count)?, stride_bytes)?)
    }

    /// `blocks` has a length for each of `places`, or one for all. A place counts `unit` bytes.
    fn indexed(&self, blocks: &[i64], places: &[i64], unit: i64) -> Result<Layout> {
        let (old, pairs) = (&self.layout, blocks.iter().cycle().zip(places));
        let pairs = pairs.filter(|&(&block, _)| block != 0);
        if old.block_count() != 1 || old.bytes() as i64 != self.extent {
            let part = |(&block, &at)| Ok(self.row(block)?.shift_bytes(product(at, unit)?)?);
            return self.concat(&pairs.map(part).collect::<Result<Vec<_>>>()?);
        }
        // A row of this type is one block, so a long list needs no layout for each entry.
        let entry =
            |(&block, &at)| Ok((size(product(block, old.elements() as i64)?)?, product(at, unit)?));
        let (blocks, places): (Vec<_>, Vec<_>) = pairs.map(entry).collect::<Result<_>>()?;
        let list = Layout::indexed_bytes(old.primitive(), &blocks, &places)?;
        Ok(list.shift_bytes(old.bounds().start)?)
    }

    /// What `select` picks along each axis of an array of this type, given the axis's unit. `order`
    /// is 1 if the last axis varies fastest.
    fn array(
        &self,
        sizes: &[i64],
        order: i64,
        select: impl Fn(usize, &Self) -> Result<Layout>,
    ) -> Result<Layout> {
        let mut inner = Self { layout: self.layout.clone(), extent: self.extent };
        for step in 0..sizes.len() {
            let axis = if order == 1 { sizes.len() - 1 - step } else { step };
            let extent = product(inner.extent, sizes[axis])?;
            inner = Self { layout: select(axis, &inner)?, extent };
        }
        Ok(inner.layout)
    }

    /// The share of the rank at `place`, when `count` of this type are dealt to `ranks` in blocks.
    fn dealt(&self, count: i64, block: i64, (place, ranks): (i64, i64)) -> Result<Layout> {
        let (first, period) = (place.saturating_mul(block).min(count), ranks.saturating_mul(block));
        let (rounds, rest) = ((count - first) / period, (count - first) % period);
        let (whole, cut) = if rest >= block { (rounds + 1, 0) } else { (rounds, rest) };
        let stride = if whole > 1 { product(period, self.extent)? } else { 0 };
        let blocks =
            self.vector(whole, block, stride)?.shift_bytes(product(first, self.extent)?)?;
        self.concat(&[blocks, self.run(count - rest, cut)?])
    }
}

/// Where `rank` lies along the first axis of a row-major grid that ends in these axes.
fn place_in_grid(rank: i64, ranks: &[i64]) -> Option<i64> {
    let is_valid = rank >= 0 && ranks.iter().all(|&along| along > 0);
    is_valid.then(|| ranks[1..].iter().fold(rank, |rank, along| rank / along) % ranks[0])
}

/// `N` arrays of `length` numbers each.
fn columns<const N: usize>(numbers: &[i64], length: i64) -> Result<[&[i64]; N]> {
    let length = size(length)?;
    if length.checked_mul(N) != Some(numbers.len()) {
        return Err(malformed());
    }
    Ok(std::array::from_fn(|column| &numbers[column * length..][..length]))
}

fn size(number: i64) -> Result<usize> {
    usize::try_from(number).map_err(|_| malformed())
}

fn product(one: i64, other: i64) -> Result<i64> {
    match one.checked_mul(other) {
        Some(product) => Ok(product),
        None => refuse!(Argument, "the datatype's displacements would overflow 63 bits"),
    }
}

#[cold]
pub(super) fn malformed() -> Error {
    Error::new(ErrorKind::Argument, "this is not a description from sateen_mpi_describe")
}
