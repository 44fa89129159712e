//! Fixed-size chunks of a block, held in registers, and what copies and sums do to them.

use std::marker::PhantomData;

use super::arithmetic::Operation;
use crate::Element;

/// What becomes of a target's bytes, given the source's.
pub(super) trait Action: Copy {
    /// The element size, of which every chunk is a multiple.
    const WIDTH: usize;
    /// Whether the result is just the source, so that the target need not be read.
    const COPIES: bool;

    /// # Safety
    /// For a scaled sum, `scale` is valid for one element.
    unsafe fn new(scale: *const u8) -> Self;

    fn combine<R: Register>(self, target: R, source: R) -> R;
}

#[derive(Clone, Copy)]
pub(super) struct Copying;

impl Action for Copying {
    const WIDTH: usize = 1;
    const COPIES: bool = true;

    #[inline(always)]
    unsafe fn new(_: *const u8) -> Self {
        Self
    }

    #[inline(always)]
    fn combine<R: Register>(self, _: R, source: R) -> R {
        source
    }
}

/// The operation `O` on each element of type `T`.
#[derive(Clone, Copy)]
pub(super) struct Arithmetic<T, O> {
    scale: T,
    operation: PhantomData<O>,
}

impl<T: Element, O: Operation<T>> Arithmetic<T, O> {
    /// # Safety
    /// Each pointer is valid for one element.
    #[inline(always)]
    pub unsafe fn element(self, target: *mut T, source: *const T) {
        // SAFETY: the caller's contract.
        unsafe {
            target.write_unaligned(O::apply(
                target.read_unaligned(),
                source.read_unaligned(),
                self.scale,
            ))
        }
    }
}

impl<T: Element, O: Operation<T>> Action for Arithmetic<T, O> {
    const WIDTH: usize = size_of::<T>();
    const COPIES: bool = false;

    #[inline(always)]
    unsafe fn new(scale: *const u8) -> Self {
        let scale = match O::SCALED {
            // SAFETY: the caller's contract.
            true => unsafe { scale.cast::<T>().read_unaligned() },
            false => T::zeroed(),
        };
        Self { scale, operation: PhantomData }
    }

    /// The compiler makes one vector instruction of this loop.
    #[inline(always)]
    fn combine<R: Register>(self, mut target: R, source: R) -> R {
        let (targets, sources) = ((&raw mut target).cast::<T>(), (&raw const source).cast::<T>());
        let mut lane = 0;
        while lane < size_of::<R>() / size_of::<T>() {
            // SAFETY: the lane is within both registers, for which any bits are valid.
            unsafe { self.element(targets.wrapping_add(lane), sources.wrapping_add(lane)) };
            lane += 1;
        }
        target
    }
}

/// A type that fits one register.
///
/// # Safety
/// It has no padding, and any bits are valid.
pub(super) unsafe trait Register: Copy {}

macro_rules! registers {
    ($($type:ty),+) => {$(
        // SAFETY: integers and vectors of them have no padding and no invalid bits.
        unsafe impl Register for $type {}
    )+};
}
registers!(u8, u16, u32, u64, Bytes16);
#[cfg(target_arch = "x86_64")]
registers!(std::arch::x86_64::__m256i, std::arch::x86_64::__m512i);

#[cfg(target_arch = "x86_64")]
pub(super) type Bytes16 = std::arch::x86_64::__m128i;
#[cfg(target_arch = "aarch64")]
pub(super) type Bytes16 = std::arch::aarch64::uint8x16_t;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) type Bytes16 = [u64; 2];

/// The new value of `BYTES` bytes of a target. Computing every chunk of a block before storing any
/// lets chunks overlap, even in a sum: the shared elements get the same value twice.
pub(super) trait Chunk: Copy {
    const BYTES: usize;

    /// # Safety
    /// Both pointers are valid for `BYTES` bytes.
    unsafe fn compute<A: Action>(action: A, target: *const u8, source: *const u8) -> Self;

    /// # Safety
    /// `target` is valid for `BYTES` bytes.
    unsafe fn store(self, target: *mut u8);
}

/// Reading a field of this is an unaligned load that needs no temporary copy.
#[repr(C, packed)]
struct Unaligned<R>(R);

impl<R: Register> Chunk for R {
    const BYTES: usize = size_of::<R>();

    #[inline(always)]
    unsafe fn compute<A: Action>(action: A, target: *const u8, source: *const u8) -> Self {
        // SAFETY: the caller's contract.
        unsafe {
            let source = (*source.cast::<Unaligned<R>>()).0;
            if A::COPIES {
                source
            } else {
                action.combine((*target.cast::<Unaligned<R>>()).0, source)
            }
        }
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut u8) {
        // SAFETY: the caller's contract.
        unsafe { (*target.cast::<Unaligned<R>>()).0 = self }
    }
}

/// One chunk right after another.
#[derive(Clone, Copy)]
pub(super) struct Pair<First, Second = First>(First, Second);

impl<First: Chunk, Second: Chunk> Chunk for Pair<First, Second> {
    const BYTES: usize = First::BYTES + Second::BYTES;

    #[inline(always)]
    unsafe fn compute<A: Action>(action: A, target: *const u8, source: *const u8) -> Self {
        let (next_target, next_source) =
            (target.wrapping_add(First::BYTES), source.wrapping_add(First::BYTES));
        // SAFETY: the two halves make up the caller's bytes.
        unsafe {
            Self(
                First::compute(action, target, source),
                Second::compute(action, next_target, next_source),
            )
        }
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut u8) {
        // SAFETY: the two halves make up the caller's bytes.
        unsafe {
            self.0.store(target);
            self.1.store(target.wrapping_add(First::BYTES));
        }
    }
}

/// How a level holds the larger chunks.
pub(super) trait Registers {
    /// Whether this is for just the blocks that gain from AVX-512.
    const ONLY_WIDE: bool = false;
    /// The widest single register.
    type Widest: Chunk;
    type Bytes32: Chunk;
    type Bytes64: Chunk;

    /// Runs `work` in a function of its own, compiled for this level. That keeps its loops out of the
    /// way of short calls, and the optimizer takes minutes over one function that holds them all.
    ///
    /// # Safety
    /// The CPU has the level.
    #[inline(never)]
    unsafe fn apart(work: impl FnOnce()) {
        work()
    }

    /// Copies a block by one masked move of a register with `ROOM` bytes, 16 or 32, which starts
    /// `_lead` bytes before it.
    ///
    /// # Safety
    /// Both pointers are valid for `bytes`, which fits the register after the lead.
    #[inline(always)]
    unsafe fn copy_masked<const ROOM: usize>(
        target: *mut u8,
        source: *const u8,
        bytes: usize,
        _lead: usize,
    ) {
        // SAFETY: the caller's contract.
        unsafe { std::ptr::copy(source, target, bytes) }
    }
}

/// The registers that every CPU of the target has.
pub(super) struct Portable;

impl Registers for Portable {
    type Widest = Bytes16;
    type Bytes32 = Pair<Bytes16>;
    type Bytes64 = Pair<Self::Bytes32>;
}
