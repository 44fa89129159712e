//! A short string of bytes that fits a fixed-size record.

use std::borrow::Cow;

use bytemuck::{Pod, Zeroable};

/// Up to `N - 1` bytes and their length; `N` is at most 256.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct ShortText<const N: usize>([u8; N]);

// SAFETY: it is an array of bytes, and `bytes` copes with any length.
unsafe impl<const N: usize> Zeroable for ShortText<N> {}
// SAFETY: as above.
unsafe impl<const N: usize> Pod for ShortText<N> {}

impl<const N: usize> ShortText<N> {
    /// As much of `bytes` as fits.
    pub fn new(bytes: &[u8]) -> Self {
        let (mut all, length) = ([0; N], bytes.len().min(N - 1));
        all[0] = length as u8;
        all[1..=length].copy_from_slice(&bytes[..length]);
        Self(all)
    }

    /// The bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.0[1..=usize::from(self.0[0]).min(N - 1)]
    }

    /// The bytes, read as UTF-8.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes())
    }
}
