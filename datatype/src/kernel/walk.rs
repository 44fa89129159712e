//! Picks the way through a range of one or two layouts. Ranges are in bytes of the packed data.

use std::{mem::MaybeUninit, ops::Range};

use super::choice::Choice;
use super::ends::{End, Packed, Placed};
use super::functions::Kernel;
use crate::layout::{Layout, Shortcut, Way};

/// The bytes that pass through the stack at a time between unlike layouts; they stay in L1.
const STAGE: usize = 4096;
/// From this mean length, a block is worth a seek in the other layout, which saves the staging.
const LONG_BLOCK: usize = 1024;

impl Kernel<'_> {
    /// From a layout to packed data.
    ///
    /// # Safety
    /// The contract of [`crate::raw`].
    #[inline(always)]
    pub unsafe fn gather(self, packed: *mut u8, source: Placed<'_>, bytes: Range<usize>) {
        // SAFETY: the caller's contract.
        unsafe {
            match source.single_block(&bytes) {
                _ if bytes.is_empty() => {}
                Some(block) => self.run(packed, block, bytes.len()),
                None => match self.shortcut(source.layout, &bytes, Way::Pack) {
                    Some(pack) => _ = pack(source.base, source.layout, packed),
                    None => self.gather_blocks(packed, source, bytes),
                },
            }
        }
    }

    /// From packed data to a layout.
    ///
    /// # Safety
    /// The contract of [`crate::raw`].
    #[inline(always)]
    pub unsafe fn scatter(self, target: Placed<'_>, packed: *const u8, bytes: Range<usize>) {
        // SAFETY: the caller's contract.
        unsafe {
            match target.single_block(&bytes) {
                _ if bytes.is_empty() => {}
                Some(block) => self.run(block, packed, bytes.len()),
                None => match self.shortcut(target.layout, &bytes, Way::Unpack) {
                    Some(unpack) => _ = unpack(packed, target.layout, target.base),
                    None => self.scatter_blocks(target, packed, bytes),
                },
            }
        }
    }

    /// From one layout to another.
    ///
    /// # Safety
    /// The contract of [`crate::raw`].
    #[inline(always)]
    pub unsafe fn transfer(self, target: Placed<'_>, source: Placed<'_>, bytes: Range<usize>) {
        // SAFETY: the caller's contract; a single block is packed data.
        unsafe {
            match (target.single_block(&bytes), source.single_block(&bytes)) {
                (_, Some(packed)) => self.scatter(target, packed, bytes),
                (Some(packed), None) => self.gather(packed, source, bytes),
                _ if bytes.is_empty() => {}
                _ => self.transfer_blocks(target, source, bytes),
            }
        }
    }

    /// [`scatter`](Self::scatter) that first packs the old values into `previous`.
    ///
    /// # Safety
    /// The contract of [`crate::raw`].
    pub unsafe fn fetch_and_scatter(
        self,
        target: Placed<'_>,
        operands: *const u8,
        previous: *mut u8,
        bytes: Range<usize>,
    ) {
        // SAFETY: the caller's contract, and each part is within the range.
        unsafe {
            if target.layout.is_plainly_disjoint() {
                for part in stages(bytes.clone()) {
                    let done = part.start - bytes.start;
                    Kernel::copy().gather(previous.add(done), target, part.clone());
                    self.scatter(target, operands.add(done), part);
                }
                return;
            }
            let mut done = 0;
            for block in target.layout.descriptor_blocks(bytes) {
                Kernel::copy().run(previous.add(done), target.at(block.offset), block.bytes);
                self.run(target.at(block.offset), operands.add(done), block.bytes);
                done += block.bytes;
            }
        }
    }

    /// The function that does all of this, if it is a copy of a whole layout that has one.
    #[inline(always)]
    fn shortcut(self, layout: &Layout, bytes: &Range<usize>, way: Way) -> Option<Shortcut> {
        if self.functions.reads_target || bytes.len() != layout.bytes() {
            return None;
        }
        layout.memo().shortcut(way)
    }

    /// # Safety
    /// As [`in_step`](Self::in_step).
    #[inline(never)]
    unsafe fn gather_blocks(self, packed: *mut u8, source: Placed<'_>, bytes: Range<usize>) {
        // SAFETY: the caller's contract.
        unsafe { self.by_choice(Packed::new(packed, &bytes), source, source.layout, bytes) }
    }

    /// # Safety
    /// As [`in_step`](Self::in_step).
    #[inline(never)]
    unsafe fn scatter_blocks(self, target: Placed<'_>, packed: *const u8, bytes: Range<usize>) {
        // SAFETY: the caller's contract.
        unsafe { self.by_choice(target, Packed::new(packed, &bytes), target.layout, bytes) }
    }

    /// # Safety
    /// As [`in_step`](Self::in_step).
    #[inline(never)]
    unsafe fn transfer_blocks(self, target: Placed<'_>, source: Placed<'_>, bytes: Range<usize>) {
        // SAFETY: the caller's contract.
        unsafe {
            match same_lengths(target.layout, source.layout, &bytes) {
                true => self.by_choice(target, source, target.layout, bytes),
                false => self.transfer_unlike(target, source, bytes),
            }
        }
    }

    /// # Safety
    /// As [`in_step`](Self::in_step).
    #[inline(always)]
    unsafe fn by_choice(
        self,
        target: impl End,
        source: impl End,
        guide: &Layout,
        bytes: Range<usize>,
    ) {
        let length = bytes.len();
        let choice = Choice::of(self.functions, guide, [target.layout(), source.layout()], length);
        // SAFETY: the caller's contract. A shortcut is chosen only for all of the guide.
        unsafe {
            match choice.shortcut {
                Some(shortcut) => _ = shortcut(source.base(), guide, target.base()),
                None => self.in_step((target, source), (guide, choice.tactic), bytes),
            }
        }
        choice.finish(guide, length);
    }

    /// # Safety
    /// The contract of [`crate::raw`], and the range is not empty.
    #[inline(never)]
    unsafe fn transfer_unlike(self, target: Placed<'_>, source: Placed<'_>, bytes: Range<usize>) {
        let mean_block = |side: Placed<'_>| side.layout.bytes() / side.layout.block_count();
        let source_is_longer = mean_block(source) > mean_block(target);
        let longer = if source_is_longer { source } else { target };
        if mean_block(longer) < LONG_BLOCK {
            #[repr(align(64))]
            struct Stage(MaybeUninit<[u8; STAGE]>);
            let mut stage = Stage(MaybeUninit::uninit());
            let stage = stage.0.as_mut_ptr().cast();
            for part in stages(bytes) {
                // SAFETY: the caller's contract, and the stage holds a part.
                unsafe {
                    Kernel::copy().gather(stage, source, part.clone());
                    self.scatter(target, stage, part);
                }
            }
            return;
        }
        let mut start = bytes.start;
        for block in longer.layout.descriptor_blocks(bytes) {
            let (packed, part) = (longer.at(block.offset), start..start + block.bytes);
            start = part.end;
            // SAFETY: the caller's contract; a block is the packed data of its part.
            unsafe {
                match source_is_longer {
                    true => self.scatter(target, packed, part),
                    false => self.gather(packed, source, part),
                }
            }
        }
    }
}

/// Parts of at most [`STAGE`] bytes, which is a multiple of every element size.
fn stages(bytes: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    bytes.clone().step_by(STAGE).map(move |start| start..bytes.end.min(start + STAGE))
}

/// Whether two scattered layouts number and cut the blocks of a non-empty range alike.
#[inline]
fn same_lengths(one: &Layout, other: &Layout, bytes: &Range<usize>) -> bool {
    match one.block() | other.block() {
        0 => same_ragged_lengths(one, other, bytes),
        _ => one.block() == other.block(),
    }
}

#[inline(never)]
fn same_ragged_lengths(one: &Layout, other: &Layout, bytes: &Range<usize>) -> bool {
    match (one.list(), other.list()) {
        (Some(list), Some(other)) if !std::ptr::eq(list, other) => {
            let entries = one.locate(bytes.start).0..one.locate(bytes.end - 1).0 + 2;
            entries.end <= other.starts().len()
                && list.starts().slice(entries.clone()) == other.starts().slice(entries)
        }
        _ => true,
    }
}
