//! Functions that pack or unpack a whole layout of one shape and one class of block length.
//!
//! For a small layout, finding the loop takes longer than running it. So a layout remembers the
//! function that suits it, and later copies jump straight there.

use std::marker::PhantomData;

use super::block::{LOOPED, uses_rep_movsb, widens};
use super::chunk::{Copying, Portable, Registers};
use super::functions::Kernel;
use super::length::{ForLength, Length, OneByOne, by_class};
use super::places::{Dense, Listed, Places, Strided};
use super::tactic::{Moves, Pace, Tactic};
use super::tuned;
use crate::SimdLevel;
use crate::layout::{DescriptorKind, Layout, Numbers, Shortcut, Way};

/// The body of a [`Shortcut`].
trait Body {
    /// # Safety
    /// [`find`] chose this for the layout, and the contract of [`crate::raw`] holds for all of it.
    unsafe fn copy(source: *const u8, layout: &Layout, target: *mut u8);
}

/// A level that shortcuts are compiled for.
trait Compiler: Registers {
    fn compile<B: Body>() -> &'static Shortcut;
}

macro_rules! compiler {
    ($level:ty $(, $features:literal)?) => {
        impl Compiler for $level {
            fn compile<B: Body>() -> &'static Shortcut {
                /// # Safety
                /// As [`Body::copy`], and the CPU has the level.
                $(#[target_feature(enable = $features)])?
                unsafe extern "C" fn copy<B: Body>(from: *const u8, layout: &Layout, to: *mut u8) -> i32 {
                    // SAFETY: only `find` hands this function out, for the layout that it suits.
                    unsafe { B::copy(from, layout, to) };
                    0
                }
                &const { copy::<B> as Shortcut }
            }
        }
    };
}
compiler!(Portable);
#[cfg(target_arch = "x86_64")]
compiler!(super::x86::Avx2, "avx2,bmi2");
#[cfg(target_arch = "x86_64")]
compiler!(super::x86::Avx512, "avx2,bmi2,avx512f,avx512bw,avx512dq,avx512vl");

/// Has a contiguous layout remember its shortcut, unless it is so long that it may be left to the C
/// library.
pub(crate) fn find_for_block(layout: &Layout, way: Way) {
    if layout.bytes() <= LOOPED && !uses_rep_movsb(1, layout.bytes()) {
        let moves = if widens(layout.bytes(), false) { Moves::Wide } else { Moves::Narrow };
        find(layout, way, Tactic { moves, ..Tactic::PLAIN });
    }
}

/// Finds the layout's shortcut for `tactic`, if it has one by now, and has the layout remember it.
/// There is none while `SATEEN_SIMD` is refused.
#[inline(never)]
pub(super) fn find(layout: &Layout, way: Way, tactic: Tactic) -> Option<Shortcut> {
    let shortcut = match SimdLevel::current().ok()? {
        #[cfg(target_arch = "x86_64")]
        SimdLevel::Avx512 | SimdLevel::Avx512Vbmi if is_wide(layout, tactic) => {
            at_level::<super::x86::Avx512>(layout, way, tactic)
        }
        #[cfg(target_arch = "x86_64")]
        level if level != SimdLevel::Portable => at_level::<super::x86::Avx2>(layout, way, tactic),
        _ => at_level::<Portable>(layout, way, tactic),
    }?;
    layout.memo().set_shortcut(way, shortcut);
    Some(*shortcut)
}

#[cfg(target_arch = "x86_64")]
fn is_wide(layout: &Layout, tactic: Tactic) -> bool {
    tactic.moves == Moves::Wide && super::length::has_wide_class(layout.block(), true)
}

fn at_level<C: Compiler>(layout: &Layout, way: Way, tactic: Tactic) -> Option<&'static Shortcut> {
    match way {
        Way::Pack => choose::<C, true>(layout, tactic),
        Way::Unpack => choose::<C, false>(layout, tactic),
    }
}

/// Only the plain loops have shortcuts. The other tactics are for calls that take longer.
fn choose<C: Compiler, const PACKS: bool>(
    layout: &Layout,
    tactic: Tactic,
) -> Option<&'static Shortcut> {
    let (block, listed) = (layout.block(), layout.narrow_offsets().len());
    let is_looped = matches!(tactic.moves, Moves::Narrow | Moves::Wide);
    if layout.is_empty() || !is_looped || tactic.rearranges {
        return None;
    }
    match (layout.kind(), layout.levels(), tactic.pace) {
        (DescriptorKind::Contiguous, ..) => with_shape::<C, Single, PACKS>(block),
        (DescriptorKind::Strided, [_], Pace::Unrolled) => with_shape::<C, Row<true>, PACKS>(block),
        (DescriptorKind::Strided, [_], Pace::OneByOne) => with_shape::<C, Row<false>, PACKS>(block),
        (DescriptorKind::Strided, _, Pace::Unrolled) => {
            let whole = layout.kept_tile(true)?.offsets.len() * block == layout.bytes();
            whole.then(|| with_shape::<C, List, PACKS>(block))?
        }
        (DescriptorKind::Offsets, _, Pace::Unrolled) => {
            (listed > 0).then(|| with_shape::<C, List, PACKS>(block))?
        }
        (DescriptorKind::Ragged, ..) if !C::ONLY_WIDE && tactic == Tactic::PLAIN => {
            (listed > 0).then(C::compile::<Ragged<C, PACKS>>)
        }
        _ => None,
    }
}

fn with_shape<C: Compiler, S: BlockPattern, const PACKS: bool>(
    block: usize,
) -> Option<&'static Shortcut> {
    struct Compile<C, S, const PACKS: bool>(PhantomData<(C, S)>);

    impl<C: Compiler, S: BlockPattern, const PACKS: bool> ForLength for Compile<C, S, PACKS> {
        type Output = &'static Shortcut;

        unsafe fn with<R: Registers, L: Length>(self) -> &'static Shortcut {
            match S::IS_UNROLLED {
                true => C::compile::<Equal<S, L, PACKS>>(),
                false => C::compile::<Equal<S, OneByOne<L>, PACKS>>(),
            }
        }
    }
    // SAFETY: a layout's blocks are not empty, and compiling has no conditions.
    unsafe { by_class::<Copying, C, _>(block, Compile::<C, S, PACKS>(PhantomData)) }
}

/// The origin of the layout and the start of the packed data.
#[inline(always)]
fn ends(packs: bool, source: *const u8, layout: &Layout, target: *mut u8) -> (*mut u8, *mut u8) {
    let (base, packed) = directed(packs, (source.cast_mut(), target));
    (base.wrapping_offset(layout.origin() as isize), packed)
}

#[inline(always)]
fn directed<T>(keep: bool, (first, second): (T, T)) -> (T, T) {
    if keep { (first, second) } else { (second, first) }
}

/// Where equal blocks lie.
trait BlockPattern {
    const IS_UNROLLED: bool = true;

    /// The number of blocks and their places.
    ///
    /// # Safety
    /// The layout has this shape.
    unsafe fn blocks(layout: &Layout, origin: *mut u8) -> (usize, impl Places);
}

/// One block.
struct Single;
/// One level of strides.
struct Row<const IS_UNROLLED: bool>;
/// A list of 32-bit offsets, or a kept tile that holds every block.
struct List;

impl BlockPattern for Single {
    #[inline(always)]
    unsafe fn blocks(_: &Layout, start: *mut u8) -> (usize, impl Places) {
        (1, Strided { start, stride: 0 })
    }
}

impl<const IS_UNROLLED: bool> BlockPattern for Row<IS_UNROLLED> {
    const IS_UNROLLED: bool = IS_UNROLLED;

    #[inline(always)]
    unsafe fn blocks(layout: &Layout, start: *mut u8) -> (usize, impl Places) {
        // SAFETY: the caller's contract.
        let row = unsafe { layout.single_level().unwrap_unchecked() };
        (row.count, Strided { start, stride: row.stride as isize })
    }
}

impl BlockPattern for List {
    #[inline(always)]
    unsafe fn blocks(layout: &Layout, origin: *mut u8) -> (usize, impl Places) {
        let offsets = layout.narrow_offsets();
        (offsets.len(), Listed::new(origin, offsets))
    }
}

struct Equal<S, L, const PACKS: bool>(PhantomData<(S, L)>);

impl<S: BlockPattern, L: Length, const PACKS: bool> Body for Equal<S, L, PACKS> {
    #[inline(always)]
    unsafe fn copy(source: *const u8, layout: &Layout, target: *mut u8) {
        let ((origin, start), block) =
            (ends(PACKS, source, layout, target), L::known(layout.block()));
        let packed = Dense(start, block);
        // SAFETY: the caller's contract.
        unsafe {
            let (count, spread) = S::blocks(layout, origin);
            match PACKS {
                true => L::each(Copying, (count, block), (packed, spread)),
                false => L::each(Copying, (count, block), (spread, packed)),
            }
        }
    }
}

/// A ragged list of 32-bit numbers.
struct Ragged<R, const PACKS: bool>(PhantomData<R>);

impl<R: Registers, const PACKS: bool> Body for Ragged<R, PACKS> {
    #[inline(always)]
    unsafe fn copy(source: *const u8, layout: &Layout, target: *mut u8) {
        let (origin, packed) = ends(PACKS, source, layout, target);
        let Some(Numbers::Narrow(starts)) = layout.list().map(|list| list.starts()) else { return };
        let (offsets, listed) = (layout.narrow_offsets(), Listed::new);
        let (target, source) = directed(PACKS, (listed(packed, starts), listed(origin, offsets)));
        let sides = [target, source, listed(std::ptr::null_mut(), starts)];
        let grain = layout.primitive().size();
        // SAFETY: the caller's contract.
        unsafe {
            tuned::by_grain::<Copying, R>(
                (offsets.len(), grain, Tactic::PLAIN),
                sides,
                Kernel::copy(),
            )
        }
    }
}
