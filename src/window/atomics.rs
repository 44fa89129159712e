//! Scalar atomics: accumulates of one element that return its previous value.

use sateen_datatype::{Combine, Element, Layout, Op, Primitive};
use sateen_transport::{Action, Footprint, Result};

use super::Window;
use super::submit::Target;
use crate::buffer::Buffer;

#[inline]
pub(super) fn compare_swap_with<T: Element>(expected: T) -> Action {
    let mut bytes = [0; 16];
    bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&expected));
    Action::CompareSwap(bytes)
}

/// Scalar atomics. Each acts on the element at byte `offset` of the piece of `rank`, is atomic
/// against accumulates, and has been applied when it returns the element's previous value.
impl Window {
    /// Combines `operand` into the element.
    #[inline]
    pub fn fetch_op<T: Element>(
        &self,
        operand: T,
        rank: usize,
        offset: usize,
        op: Op,
    ) -> Result<T> {
        self.typed_scalar(Action::Fetch(Combine::new(T::PRIMITIVE, op)?), operand, rank, offset)
    }

    /// Only reads the element.
    pub fn fetch<T: Element>(&self, rank: usize, offset: usize) -> Result<T> {
        self.typed_scalar(Action::Read, T::zeroed(), rank, offset)
    }

    /// Replaces the element with `value`.
    pub fn swap<T: Element>(&self, value: T, rank: usize, offset: usize) -> Result<T> {
        self.fetch_op(value, rank, offset, Op::Replace)
    }

    /// Replaces the element with `desired` if it has the same bits as `expected`.
    pub fn compare_swap<T: Element>(
        &self,
        expected: T,
        desired: T,
        rank: usize,
        offset: usize,
    ) -> Result<T> {
        self.typed_scalar(compare_swap_with(expected), desired, rank, offset)
    }

    #[inline(always)]
    fn typed_scalar<T: Element>(
        &self,
        action: Action,
        operand: T,
        rank: usize,
        offset: usize,
    ) -> Result<T> {
        let mut previous = T::zeroed();
        let buffers = ((&raw const operand).cast(), (&raw mut previous).cast());
        // SAFETY: both are one `T`.
        unsafe { self.scalar_atomic(action, T::PRIMITIVE, rank, offset, buffers) }?;
        Ok(previous)
    }

    /// The [untyped](crate::raw) form of the calls above, which is quicker than
    /// [`submit`](Self::submit). `buffers` are the operand and the room for the previous value,
    /// which may be one variable.
    ///
    /// # Safety
    /// `action` is a fetch whose combine is of `primitive`, a read or a compare-and-swap. Each buffer
    /// is one such element in host memory.
    #[inline(always)]
    pub unsafe fn scalar_atomic(
        &self,
        action: Action,
        primitive: Primitive,
        rank: usize,
        offset: usize,
        buffers: (*const u8, *mut u8),
    ) -> Result<()> {
        let element = (rank, offset, Footprint::Row(primitive.size()));
        // SAFETY: as the caller promises.
        if unsafe { self.try_short(action, buffers, element) }.is_some() {
            return Ok(());
        }
        // A copy, so that the short way can keep the action in registers.
        let copy = action;
        // SAFETY: as the caller promises.
        unsafe { self.scalar_by_layout(&copy, primitive, rank, offset, buffers) }
    }

    /// The way that reaches any target and explains any refusal.
    ///
    /// # Safety
    /// As for [`scalar_atomic`](Self::scalar_atomic).
    #[inline(never)]
    unsafe fn scalar_by_layout(
        &self,
        action: &Action,
        primitive: Primitive,
        rank: usize,
        offset: usize,
        (operand, previous): (*const u8, *mut u8),
    ) -> Result<()> {
        let layout = &Layout::contiguous(primitive, 1)?;
        let [operand, previous] = [operand, previous].map(|at| Buffer::new(at).with_layout(layout));
        let (origin, previous) =
            if action.sends() { (operand, Some(previous)) } else { (previous, None) };
        self.run(*action, origin, previous, Target { rank, offset, layout })
    }
}
