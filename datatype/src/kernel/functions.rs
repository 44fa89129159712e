//! The functions that make up a kernel.

use std::marker::PhantomData;

use super::batch::{Equal, Plane, Ragged};
use crate::{Combine, SimdLevel};

/// One operation at one level. Calling any of these needs that level and valid arguments.
#[derive(Clone, Copy)]
pub(super) struct Functions {
    /// Takes a target, a source, the room for the old value, and a scale.
    pub one: unsafe fn(*mut u8, *const u8, *mut u8, *const u8),
    /// Takes a target, a source, their length and a scale.
    pub run: unsafe fn(*mut u8, *const u8, usize, *const u8),
    /// A plane, block by block.
    pub rows: unsafe fn(&Plane, Kernel<'_>),
    /// A plane, by permutes if they suit it.
    pub permuted: unsafe fn(&Plane, Kernel<'_>),
    pub equal: unsafe fn(&Equal, Kernel<'_>),
    pub ragged: unsafe fn(&Ragged, Kernel<'_>),
    pub reads_target: bool,
    /// Whether these follow a tactic's moves and pace.
    pub is_tuned: bool,
    /// Whether they have [wide](super::tactic::Moves::Wide) moves.
    pub is_wide: bool,
}

/// One operation, indexed by level.
pub(super) type ByLevel = [Functions; SimdLevel::ALL.len()];

/// One operation, at a level that this CPU has.
#[derive(Clone, Copy)]
pub(crate) struct Kernel<'a> {
    pub(super) functions: &'static Functions,
    /// Valid for one element if the operation is a scaled sum.
    pub(super) scale: *const u8,
    combine: PhantomData<&'a Combine>,
}

impl<'a> Kernel<'a> {
    /// The caller has checked that the CPU has the level of `functions`.
    #[inline(always)]
    pub(super) fn new(functions: &'static Functions, combine: Option<&'a Combine>) -> Self {
        let scale = combine.map_or(std::ptr::null(), Combine::scale_address);
        Self { functions, scale, combine: PhantomData }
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
    pub(super) unsafe fn run(self, target: *mut u8, source: *const u8, bytes: usize) {
        // SAFETY: the caller's contract, and the level is available.
        unsafe { (self.functions.run)(target, source, bytes, self.scale) }
    }
}
