//! The three atomicity mechanisms, and what each can do exactly.

use sateen_datatype::{Layout, Op, Primitive, raw};

use crate::operation::Action;
use crate::rma::AtomicKind;
use crate::{Result, refuse};

/// How a window makes accumulates and scalar atomics atomic. A window never mixes mechanisms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Atomicity {
    /// Locks around the vector kernels. Supports every type, operation and alignment.
    #[default]
    Locks,
    /// The CPU's lock-free instructions, on aligned elements of at most 8 bytes.
    Words,
    /// The provider's `fi_atomic`, on aligned elements, for what it does exactly.
    Provider,
}

impl Atomicity {
    /// Whether the CPU does this mechanism's atomics on the element of `size` bytes at `offset`.
    #[inline(always)]
    pub(crate) fn takes_on_cpu(self, offset: usize, size: usize) -> bool {
        // Sizes are powers of two.
        self == Self::Locks || self == Self::Words && size <= 8 && offset & (size - 1) == 0
    }

    /// Refuses an atomic `action` that this mechanism cannot do exactly. Memory starts aligned.
    #[inline(always)]
    pub(crate) fn check(self, action: &Action, offset: usize, layout: &Layout) -> Result<()> {
        if self == Self::Locks
            || matches!(action, Action::Put | Action::Get)
            || self.takes_on_cpu(offset, layout.primitive().size()) && raw::is_aligned(layout)
        {
            return Ok(());
        }
        self.check_lock_free(&{ *action }, offset, layout)
    }

    fn check_lock_free(self, action: &Action, offset: usize, layout: &Layout) -> Result<()> {
        const REMEDY: &str = "use a window with the default atomicity, locks";
        let primitive = layout.primitive();
        if !offset.is_multiple_of(primitive.size()) || !raw::is_aligned(layout) {
            refuse!(Unsupported, "lock-free atomics need aligned {primitive} elements; {REMEDY}");
        }
        if self == Self::Words && primitive.size() > 8 {
            refuse!(Unsupported, "{primitive} does not fit a lock-free word; {REMEDY}");
        }
        if primitive.size() > 8 && matches!(action, Action::CompareSwap(_)) {
            refuse!(
                Unsupported,
                "provider atomics do not compare {primitive} by its bits; {REMEDY}"
            );
        }
        if let (Self::Provider, Action::Accumulate(combine) | Action::Fetch(combine)) =
            (self, action)
        {
            let lacking = match combine.op() {
                _ if combine.scale().is_some() => "have no scaled sum",
                Op::Min | Op::Max if primitive.is_float() => "do not propagate NaN in min and max",
                Op::Product if primitive.is_complex() => "round complex products in their own way",
                _ => return Ok(()),
            };
            refuse!(Unsupported, "provider atomics {lacking}; {REMEDY}");
        }
        Ok(())
    }
}

impl Action {
    /// The provider atomic, and the type it acts on, that do this to elements of `primitive`.
    pub(crate) fn provider_atomic(&self, primitive: Primitive) -> (AtomicKind, Primitive) {
        // Providers compare floats by value; as integers they are compared by their bits.
        let bits = match primitive {
            Primitive::F32 => Primitive::U32,
            Primitive::F64 | Primitive::C32 => Primitive::U64,
            other => other,
        };
        match self {
            Self::Accumulate(combine) => (AtomicKind::Update(combine.op()), primitive),
            Self::Fetch(combine) => (AtomicKind::Fetch(combine.op()), primitive),
            Self::CompareSwap(_) => (AtomicKind::CompareSwap, bits),
            Self::Put => (AtomicKind::Update(Op::Replace), bits),
            Self::Get | Self::Read => (AtomicKind::Read, bits),
        }
    }
}
