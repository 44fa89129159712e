//! Memory in which only the pages that a layout touches can be accessed.

#![allow(clippy::disallowed_methods, reason = "no provider sees this memory")]

use std::{ops::Range, ptr};

use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect, munmap};
use sateen_datatype::{Combine, Primitive};

use super::arithmetic::{apply, randomize};
use crate::Noise;

/// Elements in a mapping, with a model of every accessible byte.
pub struct Arena {
    mapping: *mut u8,
    length: usize,
    /// Where the layout's base is in the mapping; it may be outside.
    base: i64,
    offsets: Vec<i64>,
    size: usize,
    /// Each run of accessible pages, by its place in the mapping, as it should read.
    expected: Vec<(usize, Vec<u8>)>,
}

impl Arena {
    /// Random elements at `offsets` and noise around them. Usually the lowest or the highest is
    /// right beside a page that faults.
    pub fn new(primitive: Primitive, offsets: &[i64], noise: &mut Noise) -> Self {
        let slack = noise.below(64);
        let placement = noise.below(3);
        Self::placed(primitive, offsets, noise, |span, page| {
            [0, span.next_multiple_of(page) - span, slack][placement]
        })
    }

    /// With the lowest element at the start of a page.
    pub fn aligned(primitive: Primitive, offsets: &[i64], noise: &mut Noise) -> Self {
        Self::placed(primitive, offsets, noise, |_, _| 0)
    }

    /// `count` elements in a row.
    pub fn packed(primitive: Primitive, count: usize, noise: &mut Noise) -> Self {
        let offsets: Vec<_> = (0..count).map(|index| (index * primitive.size()) as i64).collect();
        Self::new(primitive, &offsets, noise)
    }

    fn placed(
        primitive: Primitive,
        offsets: &[i64],
        noise: &mut Noise,
        lead: impl Fn(usize, usize) -> usize,
    ) -> Self {
        let (page, size) = (rustix::param::page_size(), primitive.size());
        let low = offsets.iter().copied().min().unwrap_or(0);
        let span = offsets.iter().map(|offset| (offset - low) as usize + size).max().unwrap_or(0);
        let (length, base) = (span + 4 * page, (page + lead(span, page)) as i64 - low);
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: a new mapping replaces nothing.
        let mapping = unsafe { mmap_anonymous(ptr::null_mut(), length, ProtFlags::empty(), flags) };
        let mapping = mapping.unwrap().cast();

        let starts = offsets.iter().map(|offset| (base + offset) as usize);
        let mut pages: Vec<_> = starts.flat_map(|at| [at / page, (at + size - 1) / page]).collect();
        pages.dedup();
        pages.sort_unstable();
        pages.dedup();
        let runs = pages.chunk_by(|before, after| before + 1 == *after);
        let expected = runs.map(|run| {
            let words: Vec<_> = (0..run.len() * page / 8).map(|_| noise.bits()).collect();
            (run[0] * page, bytemuck::cast_slice(&words).to_vec())
        });
        let (offsets, expected) = (offsets.to_vec(), expected.collect());
        let mut arena = Self { mapping, length, base, offsets, size, expected };
        (0..arena.offsets.len()).for_each(|index| randomize(primitive, arena.model(index), noise));
        let access = MprotectFlags::READ | MprotectFlags::WRITE;
        for (at, bytes) in &arena.expected {
            // SAFETY: these are whole pages of the mapping.
            unsafe {
                mprotect(mapping.add(*at).cast(), bytes.len(), access).unwrap();
                ptr::copy(bytes.as_ptr(), mapping.add(*at), bytes.len());
            }
        }
        arena
    }

    pub fn base(&self) -> *mut u8 {
        self.mapping.wrapping_offset(self.base as isize)
    }

    /// The whole mapping, and where the base is in it.
    pub fn mapping(&self) -> (*mut [u8], i64) {
        (ptr::slice_from_raw_parts_mut(self.mapping, self.length), self.base)
    }

    /// The parts of the mapping that can be accessed.
    pub fn accessible(&self) -> impl Iterator<Item = Range<usize>> {
        self.expected.iter().map(|(start, bytes)| *start..start + bytes.len())
    }

    /// The start of `range` in a packed arena; null if the range is empty.
    pub fn start_of(&self, range: &Range<usize>) -> *mut u8 {
        if range.is_empty() {
            ptr::null_mut()
        } else {
            self.base().wrapping_add(range.start * self.size)
        }
    }

    /// The model's copy of element number `index`.
    pub fn model(&mut self, index: usize) -> &mut [u8] {
        let at = (self.base + self.offsets[index]) as usize;
        let run = self.expected.partition_point(|(start, _)| *start <= at) - 1;
        let (start, bytes) = &mut self.expected[run];
        &mut bytes[at - *start..][..self.size]
    }

    /// Copies these elements of the model of `source` to this one's.
    pub fn copy(&mut self, source: &mut Arena, range: Range<usize>) {
        range.for_each(|index| self.model(index).copy_from_slice(source.model(index)));
    }

    /// Combines them likewise; false if a NaN arose.
    pub fn combine(&mut self, source: &mut Arena, mut range: Range<usize>, how: &Combine) -> bool {
        range.all(|index| apply(how, self.model(index), source.model(index)))
    }

    /// Combines every element likewise, after copying the value that it meets to `previous`.
    pub fn fetch(&mut self, source: &mut Arena, previous: &mut Arena, how: &Combine) -> bool {
        (0..self.offsets.len()).all(|index| {
            previous.copy(self, index..index + 1);
            self.combine(source, index..index + 1, how)
        })
    }

    /// Asserts that every accessible byte, gaps included, is as in the model.
    #[track_caller]
    pub fn check(&self, what: &str) {
        for (start, expected) in &self.expected {
            // SAFETY: these pages are accessible, and no kernel is running.
            let actual =
                unsafe { std::slice::from_raw_parts(self.mapping.add(*start), expected.len()) };
            if actual != expected {
                let at = actual.iter().zip(expected).position(|(a, b)| a != b).unwrap();
                let offset = (start + at) as i64 - self.base;
                panic!("{what}: byte {offset} is {}, not {}", actual[at], expected[at]);
            }
        }
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: the mapping is this arena's, and nothing refers to it any more.
        unsafe { munmap(self.mapping.cast(), self.length) }.unwrap();
    }
}
