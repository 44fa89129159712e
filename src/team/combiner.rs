//! How a reduction combines: by an operation, or by the caller's function.

use std::panic::{AssertUnwindSafe, catch_unwind};

use sateen_datatype::{Combine, Op, Primitive};
use sateen_transport::message::combine_run;
use sateen_transport::{Result, refuse};

/// A chunk of a long reduction must hold some.
const MAX_ELEMENT_BYTES: usize = 256 << 10;
const FUNCTION: u64 = 1 << 63;

/// Makes each element of its first argument the combination of itself and that of the second, in
/// this order. Both hold whole elements, and need not be aligned beyond 16 bytes.
pub type CombineFn<'a> = &'a dyn Fn(&mut [u8], &[u8]);

/// How the elements of a reduction combine.
#[derive(Clone, Copy)]
pub struct Combiner<'a>(pub(super) How<'a>);

#[derive(Clone, Copy)]
pub(super) enum How<'a> {
    BuiltIn(Combine),
    Function { function: CombineFn<'a>, size: usize, commutes: bool },
}

impl<'a> Combiner<'a> {
    /// `op` on elements of `primitive`.
    #[inline]
    pub fn new(primitive: Primitive, op: Op) -> Result<Self> {
        Ok(Self(How::BuiltIn(Combine::new(primitive, op)?)))
    }

    /// An associative `function` on elements of `size` bytes. It meets the members' elements in rank
    /// order, unless it `commutes`, which makes long reductions faster.
    pub fn function(size: usize, commutes: bool, function: CombineFn<'a>) -> Result<Self> {
        if !(1..=MAX_ELEMENT_BYTES).contains(&size) {
            refuse!(
                Argument,
                "a reduction's elements have 1 to {MAX_ELEMENT_BYTES} bytes, not {size}"
            );
        }
        Ok(Self(How::Function { function, size, commutes }))
    }

    /// The size of an element.
    #[inline]
    pub fn size(&self) -> usize {
        match self.0 {
            How::BuiltIn(combine) => combine.primitive().size(),
            How::Function { size, .. } => size,
        }
    }

    #[inline]
    pub(super) fn commutes(&self) -> bool {
        match self.0 {
            How::BuiltIn(combine) => combine.op() != Op::Replace,
            How::Function { commutes, .. } => commutes,
        }
    }

    /// Whether it may commute only up to equal values with other bits, as 0 and -0 are.
    pub(super) fn has_ties(&self) -> bool {
        !matches!(self.0, How::BuiltIn(it) if !matches!(it.op(), Op::Min | Op::Max))
    }

    /// Fails unless `bytes` are whole elements.
    #[inline]
    pub(super) fn check(&self, bytes: usize) -> Result<()> {
        match self.0 {
            How::BuiltIn(it) if bytes & (it.primitive().size() - 1) != 0 => {
                refuse!(Argument, "{bytes} bytes are not a whole number of {}", it.primitive())
            }
            How::Function { size, .. } if !bytes.is_multiple_of(size) => {
                refuse!(Argument, "{bytes} bytes are not a whole number of elements of {size}")
            }
            _ => Ok(()),
        }
    }

    /// Combines the `later` elements into as many `earlier` ones.
    #[inline]
    pub(super) fn apply(&self, earlier: &mut [u8], later: &[u8]) -> Result<()> {
        match &self.0 {
            _ if earlier.len() != later.len() => {
                refuse!(Protocol, "a reduction got {} bytes for {}", later.len(), earlier.len())
            }
            _ if later.is_empty() => {}
            // SAFETY: both have this size, and their borrows keep them apart.
            How::BuiltIn(combine) => unsafe { combine_run(earlier.as_mut_ptr(), later, combine) },
            How::Function { function, .. } => {
                // An unwind would leave the other members waiting. The panic has been reported.
                if catch_unwind(AssertUnwindSafe(|| function(earlier, later))).is_err() {
                    refuse!(Poisoned, "a reduction's function panicked");
                }
            }
        }
        Ok(())
    }

    /// What members can compare of it.
    #[inline]
    pub(super) fn code(&self) -> u64 {
        match self.0 {
            How::BuiltIn(it) => u64::from(it.primitive().code()) << 8 | u64::from(it.op().code()),
            How::Function { size, commutes, .. } => {
                FUNCTION | (size as u64) << 1 | u64::from(commutes)
            }
        }
    }

    pub(super) fn describe(code: u64) -> String {
        match (Primitive::from_code((code >> 8) as u8), Op::from_code(code as u8)) {
            (Some(primitive), Some(op)) if code & FUNCTION == 0 => {
                format!("of {primitive} by {op}")
            }
            _ => {
                let (size, commuting) =
                    ((code & !FUNCTION) >> 1, ["", "commuting "][code as usize & 1]);
                format!("by a {commuting}function on elements of {size}")
            }
        }
    }
}

impl std::fmt::Debug for Combiner<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Combiner({})", Self::describe(self.code()))
    }
}
