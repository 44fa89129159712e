//! Scalar atomics: accumulates of one element that return its previous value.

use sateen_datatype::{Element, Layout, Op};
use sateen_transport::Result;

use super::Window;
use super::start::Verb;
use crate::buffer::Side;
use crate::{Sink, Source};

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
        self.scalar(operand, rank, offset, |source, previous| {
            Verb::FetchAccumulate(source, previous, op.into())
        })
    }

    /// Only reads the element.
    pub fn fetch<T: Element>(&self, rank: usize, offset: usize) -> Result<T> {
        self.scalar(T::zeroed(), rank, offset, |_, previous| Verb::AtomicGet(previous))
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
        let mut bytes = [0; 16];
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&expected));
        self.scalar(desired, rank, offset, |source, previous| {
            Verb::CompareSwap(source, previous, bytes)
        })
    }

    #[inline(always)]
    fn scalar<T: Element>(
        &self,
        operand: T,
        rank: usize,
        offset: usize,
        verb: impl for<'a> FnOnce(Side<'a>, Side<'a>) -> Verb<'a>,
    ) -> Result<T> {
        let (one, operand, mut previous) =
            (Layout::contiguous(T::PRIMITIVE, 1)?, [operand], [T::zeroed()]);
        self.run(
            verb(Source::new(&operand, &one).0, Sink::new(&mut previous, &one).0),
            (rank, offset, &one),
        )?;
        Ok(previous[0])
    }
}
