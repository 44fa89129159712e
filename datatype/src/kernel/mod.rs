//! The CPU kernels.
//!
//! | Module | Job |
//! |---|---|
//! | [`walk`], [`step`], [`ends`] | Cuts a range of one or two layouts into [`batch`]es of [`places`], whatever the type or operation |
//! | [`table`] | Finds the functions that run a batch, by operation and level |
//! | [`general`] | Those functions in compact form, for any operation |
//! | [`tuned`], [`length`], [`block`], [`chunk`] | The same, specialized by block length, for copies and sums |
//! | [`shortcut`] | Whole packs and unpacks that skip the walk |
//! | [`policy`] | The thresholds between all these |
//! | [`pacing`] | Holds the core back where strides crowd into a few cache sets |
//! | `x86` | Both compiled for AVX2 and AVX-512, and the permutes for small strides |
//!
//! Other processes may write the memory at any time, so it is reached by raw pointers only, and no
//! address or branch that safety depends on comes from it.

mod arithmetic;
mod atomic;
mod batch;
mod block;
mod chunk;
mod ends;
mod general;
mod length;
mod pacing;
mod places;
mod policy;
pub(crate) mod shortcut;
mod step;
mod table;
mod tuned;
mod walk;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::marker::PhantomData;

use crate::{Combine, Layout, SimdLevel};
pub(crate) use atomic::accumulate_atomically;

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

/// One operation, at a level that this CPU has.
#[derive(Clone, Copy)]
pub(crate) struct Kernel<'a> {
    functions: &'static table::Functions,
    /// Valid for one element if the operation is a scaled sum.
    scale: *const u8,
    combine: PhantomData<&'a Combine>,
}

impl<'a> Kernel<'a> {
    #[inline]
    pub fn copy() -> Self {
        let functions = &table::COPYING[SimdLevel::active() as usize];
        Self { functions, scale: std::ptr::null(), combine: PhantomData }
    }

    #[inline]
    pub fn combine(combine: &'a Combine) -> Self {
        let functions = &table::combining(combine)[SimdLevel::active() as usize];
        Self { functions, scale: combine.scale_address(), combine: PhantomData }
    }

    /// Applies the operation to one element, and then stores its old value at `previous`, unless
    /// that is null.
    ///
    /// # Safety
    /// The kernel came from a [`Combine`], and each pointer is valid for one of its elements.
    #[inline]
    pub unsafe fn one(self, target: *mut u8, source: *const u8, previous: *mut u8) {
        // SAFETY: the caller's contract.
        unsafe { (self.functions.one)(target, source, previous, self.scale) }
    }

    /// Applies the operation to one block.
    ///
    /// # Safety
    /// `bytes` is a whole, non-zero number of elements, for which both pointers are valid.
    #[inline]
    unsafe fn run(self, target: *mut u8, source: *const u8, bytes: usize) {
        // SAFETY: the caller's contract, and the level is available.
        unsafe { (self.functions.run)(target, source, bytes, self.scale) }
    }
}

/// Whether to follow AMD's timings, where they and Intel's call for different code.
#[inline]
fn is_amd() -> bool {
    #[cfg(target_arch = "x86_64")]
    return x86::is_amd();
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Whether this is one of AMD's cores since Zen 5.
#[inline]
fn is_zen5() -> bool {
    #[cfg(target_arch = "x86_64")]
    return x86::is_zen5();
    #[cfg(not(target_arch = "x86_64"))]
    false
}
