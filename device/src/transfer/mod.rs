//! Pack, unpack, copy and accumulate on a device, with the results of the CPU's kernels.
//!
//! Each function queues its work and returns. `range` is in elements, and packed memory starts at
//! the range's first element. Any alignment will do. A refused call queues nothing. If what is read
//! overlaps what is written, the values written are unspecified.

mod chains;
mod launch;
mod place;
mod placed;
mod upload;

use std::ops::Range;

use sateen_datatype::{Combine, raw};

use crate::{Queue, Result, memory::Memory};
pub(crate) use launch::Transfer;
pub use placed::{Placed, check_combine};

/// Copies `range` of `source` to the front of `packed`.
pub fn pack(queue: &Queue, packed: &Memory, source: Placed, range: Range<usize>) -> Result<()> {
    Transfer::pack(packed, source, range).run(queue)
}

/// Copies the front of `packed` to `range` of `target`.
pub fn unpack(queue: &Queue, target: Placed, packed: &Memory, range: Range<usize>) -> Result<()> {
    Transfer::unpack(target, packed, range).run(queue)
}

/// Compiles and uploads what an [`unpack`] into `target` needs, for a caller that could not take
/// back its own step if the unpack were refused afterwards.
pub fn prepare_unpack(queue: &Queue, target: Placed) -> Result<()> {
    if raw::is_contiguous(target.layout) {
        return Ok(());
    }
    Transfer::unpack(target, target.memory, 0..1).rehearsing().run(queue)
}

/// Copies `range` of one layout to the same range of another.
pub fn copy(queue: &Queue, target: Placed, source: Placed, range: Range<usize>) -> Result<()> {
    Transfer::between(target, source, range).run(queue)
}

/// Combines `range` of one layout into the same range of another.
pub fn accumulate(
    queue: &Queue,
    target: Placed,
    source: Placed,
    range: Range<usize>,
    combine: &Combine,
) -> Result<()> {
    Transfer::between(target, source, range).combining(combine).run(queue)
}

/// Combines the front of `packed` into `range` of `target`.
pub fn accumulate_packed(
    queue: &Queue,
    target: Placed,
    packed: &Memory,
    range: Range<usize>,
    combine: &Combine,
) -> Result<()> {
    Transfer::unpack(target, packed, range).combining(combine).run(queue)
}

/// [`accumulate_packed`] that also packs into `previous` the value that each operand met. An
/// element that repeats gives its value after the earlier updates.
pub fn fetch_accumulate(
    queue: &Queue,
    target: Placed,
    operands: &Memory,
    previous: &Memory,
    range: Range<usize>,
    combine: &Combine,
) -> Result<()> {
    Transfer::unpack(target, operands, range).combining(combine).fetching(previous).run(queue)
}
