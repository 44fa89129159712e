//! Staging buffers for messages, and the pool that keeps them between uses.

use std::ops::{Deref, DerefMut};

/// A message under construction or in flight. Its memory never moves or grows.
pub struct Buffer {
    bytes: Box<[u8]>,
    len: usize,
}

impl Buffer {
    /// The most bytes it can hold.
    pub fn capacity(&self) -> usize {
        self.bytes.len()
    }

    /// Appends `bytes` bytes of unspecified value and returns them. The caller checks the room.
    pub fn append(&mut self, bytes: usize) -> &mut [u8] {
        let start = self.len;
        self.len += bytes;
        &mut self.bytes[start..self.len]
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.len]
    }
}

/// Free buffers by capacity, so that steady traffic allocates nothing.
#[derive(Default)]
pub struct Pool {
    /// Entry `k` holds buffers of `2^k` bytes, the most recently used last.
    free: Vec<Vec<Buffer>>,
}

impl Pool {
    /// An empty buffer of at least `capacity` bytes.
    pub fn take(&mut self, capacity: usize) -> Buffer {
        let capacity = capacity.next_power_of_two();
        self.class(capacity)
            .pop()
            .unwrap_or_else(|| Buffer { bytes: vec![0; capacity].into_boxed_slice(), len: 0 })
    }

    /// Keeps `buffer` for a later [`take`](Self::take).
    pub fn give(&mut self, mut buffer: Buffer) {
        buffer.len = 0;
        self.class(buffer.capacity()).push(buffer);
    }

    fn class(&mut self, capacity: usize) -> &mut Vec<Buffer> {
        let class = capacity.ilog2() as usize;
        if self.free.len() <= class {
            self.free.resize_with(class + 1, Vec::new);
        }
        &mut self.free[class]
    }
}
