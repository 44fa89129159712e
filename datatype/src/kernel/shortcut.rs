//! Functions that pack or unpack a whole layout of one shape and one class of block length.
//!
//! For a small layout, finding the loop takes longer than running it. So a layout remembers the
//! function that suits it, and later copies jump straight there.

use std::marker::PhantomData;

use super::chunk::{Copying, Portable, Registers};
use super::functions::Kernel;
use super::length::{ForLength, Length, by_class};
use super::places::{Dense, Listed, Places, Strided};
use super::policy::{self, MIN_PERMUTED, WIDEST_PERMUTED};
use super::{pacing, tuned};
use crate::SimdLevel;
use crate::layout::{DescriptorKind, Layout, MIN_GROUPED, Numbers, Shortcut, Way};

/// Longer blocks have no shortcut: they may be left to the C library.
pub(crate) const MAX_BLOCK: usize = policy::LOOPED;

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

/// Finds the layout's shortcut, if it has one by now, and has the layout remember it. There is none
/// while `SATEEN_SIMD` is refused.
#[inline(never)]
pub(crate) fn find(layout: &Layout, way: Way) -> Option<Shortcut> {
    let shortcut = match SimdLevel::current().ok()? {
        #[cfg(target_arch = "x86_64")]
        SimdLevel::Avx512 | SimdLevel::Avx512Vbmi if gains_width(layout) => {
            at_level::<super::x86::Avx512>(layout, way)
        }
        #[cfg(target_arch = "x86_64")]
        level if level != SimdLevel::Portable => at_level::<super::x86::Avx2>(layout, way),
        _ => at_level::<Portable>(layout, way),
    }?;
    layout.memo().set_shortcut(way, shortcut);
    Some(*shortcut)
}

#[cfg(target_arch = "x86_64")]
fn gains_width(layout: &Layout) -> bool {
    let block = layout.block();
    let keeps_alignment =
        block.is_multiple_of(64) && layout.single_level().is_some_and(|row| row.stride % 64 == 0);
    policy::widens(block, keeps_alignment) || policy::masks(count_equal(layout), block)
}

/// The number of blocks, or zero if they are ragged.
fn count_equal(layout: &Layout) -> usize {
    layout.bytes().checked_div(layout.block()).unwrap_or(0)
}

fn at_level<C: Compiler>(layout: &Layout, way: Way) -> Option<&'static Shortcut> {
    match way {
        Way::Pack => choose::<C, true>(layout, way),
        Way::Unpack => choose::<C, false>(layout, way),
    }
}

/// Leaves out every layout for which the general way knows something better than a plain loop.
fn choose<C: Compiler, const PACKS: bool>(layout: &Layout, way: Way) -> Option<&'static Shortcut> {
    let (block, listed) = (layout.block(), layout.narrow_offsets().len());
    if layout.is_empty() || block > MAX_BLOCK || policy::uses_rep_movsb(count_equal(layout), block)
    {
        return None;
    }
    match (layout.kind(), layout.levels()) {
        (DescriptorKind::Contiguous, _) => with_shape::<C, Single, PACKS>(block),
        (DescriptorKind::Strided, [row]) => {
            let is_close = (0..=WIDEST_PERMUTED.min(5 * block as i64 - 1)).contains(&row.stride);
            let permutes = is_close && row.count >= MIN_PERMUTED;
            // Pacing repays the general way sooner for stores than for loads.
            let is_many = match block {
                _ if pacing::stays_in_l1(row.count, row.stride as isize) => false,
                _ if !PACKS => row.count > 16,
                ..=16 => row.count >= 64,
                _ => row.count >= 256,
            };
            let collides = is_many && pacing::collides(row.stride as isize, block, !PACKS);
            let prefetches = PACKS && policy::outruns_tlb(row.count, block, row.stride as isize);
            (!permutes && !collides && !prefetches).then(|| with_shape::<C, Row, PACKS>(block))?
        }
        (DescriptorKind::Strided, _) => {
            let whole = layout.kept_tile(true)?.offsets.len() * block == layout.bytes();
            whole.then(|| with_shape::<C, List, PACKS>(block))?
        }
        (DescriptorKind::Offsets, _) => {
            let plain = policy::needs_no_trick(layout, way);
            (listed > 0 && plain).then(|| with_shape::<C, List, PACKS>(block))?
        }
        (DescriptorKind::Ragged, _) => {
            (1..MIN_GROUPED).contains(&listed).then(C::compile::<Ragged<C, PACKS>>)
        }
    }
}

fn with_shape<C: Compiler, S: BlockPattern, const PACKS: bool>(
    block: usize,
) -> Option<&'static Shortcut> {
    struct Compile<C, S, const PACKS: bool>(PhantomData<(C, S)>);

    impl<C: Compiler, S: BlockPattern, const PACKS: bool> ForLength for Compile<C, S, PACKS> {
        type Output = &'static Shortcut;

        unsafe fn with<L: Length>(self) -> &'static Shortcut {
            C::compile::<Equal<S, L, PACKS>>()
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
    /// The number of blocks and their places.
    ///
    /// # Safety
    /// The layout has this shape.
    unsafe fn blocks(layout: &Layout, origin: *mut u8) -> (usize, impl Places);
}

/// One block.
struct Single;
/// One level of strides.
struct Row;
/// A list of 32-bit offsets, or a kept tile that holds every block.
struct List;

impl BlockPattern for Single {
    #[inline(always)]
    unsafe fn blocks(_: &Layout, start: *mut u8) -> (usize, impl Places) {
        (1, Strided { start, stride: 0 })
    }
}

impl BlockPattern for Row {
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
        (offsets.len(), Listed::<_, false>::plain(origin, offsets))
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
        let (offsets, listed) = (layout.narrow_offsets(), Listed::<_, false>::plain);
        let (target, source) = directed(PACKS, (listed(packed, starts), listed(origin, offsets)));
        let sides = [target, source, listed(std::ptr::null_mut(), starts)];
        let grain = layout.primitive().size();
        // SAFETY: the caller's contract.
        unsafe { tuned::by_grain::<Copying, R>((offsets.len(), grain), sides, Kernel::copy()) }
    }
}
