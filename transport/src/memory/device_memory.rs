//! Window memory that the CPU cannot address, such as a GPU's. Only the packed path reaches it.

use std::ops::Range;

use sateen_datatype::Layout;

use crate::Result;
use crate::operation::Action;

/// Does operations in the order that it is given them. That makes them atomic, since a rank serves
/// one request at a time.
pub trait DeviceMemory: Send + Sync {
    /// Starts `action` on the non-empty `range` of `layout` at `offset`. The slices are the range's
    /// packed bytes, or empty if the action does not send or fetch. On return `operands` is free
    /// and `previous` is filled.
    fn apply(
        &self,
        action: &Action,
        place: (usize, &Layout),
        range: Range<usize>,
        packed: (&[u8], &mut [u8]),
    ) -> Result<()>;

    /// Waits until everything started has taken effect.
    fn synchronize(&self) -> Result<()>;
}
