//! Cuts a range of one or two layouts into blocks. Ranges are in bytes of the packed data.
//!
//! # Safety
//! Every function here has the contract of [`crate::raw`].

use std::ops::Range;

use super::{Kernel, Placed};
use crate::layout::Blocks;

impl Kernel<'_> {
    pub unsafe fn gather(self, mut packed: *mut u8, source: Placed<'_>, bytes: Range<usize>) {
        let blocks: Blocks = source.layout.descriptor_blocks(bytes);
        for block in blocks {
            // SAFETY: the caller's contract.
            unsafe {
                (self.functions.run)(packed, source.at(block.offset), block.bytes, self.scale)
            };
            packed = packed.wrapping_add(block.bytes);
        }
    }

    pub unsafe fn scatter(self, target: Placed<'_>, mut packed: *const u8, bytes: Range<usize>) {
        for block in target.layout.descriptor_blocks(bytes) {
            // SAFETY: the caller's contract.
            unsafe {
                (self.functions.run)(target.at(block.offset), packed, block.bytes, self.scale)
            };
            packed = packed.wrapping_add(block.bytes);
        }
    }

    pub unsafe fn transfer(self, target: Placed<'_>, source: Placed<'_>, bytes: Range<usize>) {
        let mut at = bytes.start;
        for block in source.layout.descriptor_blocks(bytes) {
            // SAFETY: the caller's contract.
            unsafe { self.scatter(target, source.at(block.offset), at..at + block.bytes) };
            at += block.bytes;
        }
    }

    pub unsafe fn fetch_and_scatter(
        self,
        target: Placed<'_>,
        operands: *const u8,
        previous: *mut u8,
        bytes: Range<usize>,
    ) {
        let mut at = 0;
        for block in target.layout.descriptor_blocks(bytes) {
            // SAFETY: the caller's contract.
            unsafe {
                std::ptr::copy(target.at(block.offset), previous.add(at), block.bytes);
                (self.functions.run)(
                    target.at(block.offset),
                    operands.add(at),
                    block.bytes,
                    self.scale,
                );
            }
            at += block.bytes;
        }
    }
}
