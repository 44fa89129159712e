//! The layouts of a strided call. Programs move tiles of a few shapes over and over, so each thread
//! keeps the layouts of its recent ones.

use std::cell::RefCell;
use std::ffi::c_int;

use arrayvec::ArrayVec;
use sateen::{Layout, Primitive};

use crate::call::{Result, array, natural};

/// Each level that repeats doubles the size, so a patch that fits in memory has fewer.
const MAX_LEVELS: usize = 64;
/// Global Arrays has at most seven dimensions.
const KEPT_LEVELS: usize = 7;
/// A thread keeps two to the power of this many patches.
const KEPT_BITS: u32 = 4;

/// The arrays of a strided call.
#[derive(Clone, Copy)]
pub struct Patch<'a> {
    pub primitive: Primitive,
    /// The elements in a block.
    pub block: usize,
    pub counts: &'a [c_int],
    /// The local and the remote strides, one for each count.
    pub strides: [&'a [c_int]; 2],
}

struct Kept {
    primitive: Primitive,
    block: usize,
    levels: ArrayVec<[c_int; 3], KEPT_LEVELS>,
    layouts: [Layout; 2],
}

thread_local! {
    static KEPT: RefCell<[Option<Kept>; 1 << KEPT_BITS]> = const { RefCell::new([const { None }; _]) };
}

impl<'a> Patch<'a> {
    /// # Safety
    /// For `'a`, `counts` is null or has `depth + 1` entries, and each of `strides` is null or has
    /// `depth`.
    #[inline(always)]
    pub unsafe fn read(
        (counts, depth): (*const c_int, c_int),
        strides: [*const c_int; 2],
        primitive: Primitive,
    ) -> Result<Self> {
        let depth = natural(depth, "the number of levels")?;
        // SAFETY: as the caller promises.
        unsafe {
            let counts = array(counts, depth + 1, "the array of counts")?;
            let strides = [
                array(strides[0], depth, "the array of local strides")?,
                array(strides[1], depth, "the array of remote strides")?,
            ];
            let block = super::elements(counts[0], primitive)?;
            Ok(Self { primitive, block, counts: &counts[1..], strides })
        }
    }

    /// The count and the two strides of each level.
    #[inline(always)]
    fn levels(&self) -> impl Iterator<Item = [c_int; 3]> {
        let strides = self.strides[0].iter().zip(self.strides[1]);
        self.counts.iter().zip(strides).map(|(&count, (&local, &remote))| [count, local, remote])
    }

    /// The local layout for side 0, and the remote one for side 1.
    pub fn layout(&self, side: usize) -> Result<Layout> {
        let mut counts = ArrayVec::<usize, MAX_LEVELS>::new();
        let mut strides = ArrayVec::<i64, MAX_LEVELS>::new();
        for (&count, &stride) in self.counts.iter().zip(self.strides[side]) {
            if count != 1 {
                if counts.try_push(natural(count, "a count")?).is_err() {
                    refuse!("the patch is larger than any memory");
                }
                strides.push(stride.into());
            }
        }
        Ok(Layout::strided_bytes(self.primitive, self.block, &counts, &strides)?)
    }

    /// Lends `act` the local and the remote layout.
    #[inline(always)]
    pub fn with_layouts(&self, act: impl Fn(&[Layout; 2]) -> Result<()>) -> Result<()> {
        let by_kept = KEPT.try_with(|all| {
            let place = &mut all.try_borrow_mut().ok()?[self.place()];
            if !place.as_ref().is_some_and(|kept| self.is(kept)) {
                self.keep(place)?;
            }
            place.as_ref().map(|kept| act(&kept.layouts))
        });
        by_kept.ok().flatten().unwrap_or_else(|| self.with_new_layouts(&act))
    }

    #[inline(always)]
    fn place(&self) -> usize {
        const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
        let start = (self.block as u64) << 4 | u64::from(self.primitive.code());
        let hash = self.levels().fold(start, |hash, [count, local, remote]| {
            hash.rotate_left(13) ^ (count as u64) << 32 ^ (local as u64) << 16 ^ remote as u64
        });
        (hash.wrapping_mul(MIXER) >> (u64::BITS - KEPT_BITS)) as usize
    }

    #[inline(always)]
    fn is(&self, kept: &Kept) -> bool {
        (self.primitive, self.block) == (kept.primitive, kept.block)
            && self.counts.len() == kept.levels.len()
            && self
                .levels()
                .zip(&kept.levels)
                .all(|(level, kept)| (0..3).all(|i| level[i] == kept[i]))
    }

    /// `None` for a patch that is too deep to keep, or invalid.
    #[inline(never)]
    fn keep(&self, place: &mut Option<Kept>) -> Option<()> {
        let levels = (self.counts.len() <= KEPT_LEVELS).then(|| self.levels().collect())?;
        let layouts = [self.layout(0).ok()?, self.layout(1).ok()?];
        *place = Some(Kept { primitive: self.primitive, block: self.block, levels, layouts });
        Some(())
    }

    #[cold]
    fn with_new_layouts(&self, act: &dyn Fn(&[Layout; 2]) -> Result<()>) -> Result<()> {
        act(&[self.layout(0)?, self.layout(1)?])
    }
}
