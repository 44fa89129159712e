//! The CPU kernels.
//!
//! [`walk`] cuts a range of one or two layouts into [`batch`]es, without regard to type or
//! operation. [`table`] holds, for each operation and level, the functions that run a batch.

mod arithmetic;
mod atomic;
mod batch;
mod table;
mod walk;

use crate::{Combine, Layout};
pub(crate) use atomic::accumulate_atomically;
pub(crate) use table::combine_one;

/// A layout with the address of its base.
#[derive(Clone, Copy)]
pub(crate) struct Placed<'a> {
    base: *mut u8,
    layout: &'a Layout,
}

impl<'a> Placed<'a> {
    #[inline]
    pub fn new(base: *const u8, layout: &'a Layout) -> Self {
        Self { base: base.cast_mut(), layout }
    }

    /// The base may lie outside the allocation, so the arithmetic wraps.
    #[inline]
    fn at(self, offset: i64) -> *mut u8 {
        self.base.wrapping_offset(offset as isize)
    }
}

/// One operation at one level.
#[derive(Clone, Copy)]
pub(crate) struct Kernel<'a> {
    functions: &'static table::Functions,
    /// Read only by a scaled sum.
    scale: *const u8,
    borrow: std::marker::PhantomData<&'a Combine>,
}

impl<'a> Kernel<'a> {
    #[inline]
    pub fn copy() -> Self {
        Self { functions: table::copying(), scale: std::ptr::null(), borrow: Default::default() }
    }

    #[inline]
    pub fn combine(combine: &'a Combine) -> Self {
        Self {
            functions: table::combining(combine),
            scale: combine.scale_address(),
            borrow: Default::default(),
        }
    }
}
