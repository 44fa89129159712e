//! An [`Arena`] on the device.

use std::ops::Range;

use sateen_datatype::{Layout, Primitive};
use sateen_device::raw::{Memory, Placed};
use sateen_device::{Backend, Queue};
use testkit::{Noise, model::arena::Arena};

use crate::opencl;

/// On a CPU device the memory is the arena's own, so a stray read faults there too.
pub struct Mirror {
    memory: Memory,
    pub arena: Arena,
    element: usize,
    queue: Queue,
}

impl Mirror {
    pub fn new(queue: &Queue, primitive: Primitive, offsets: &[i64], noise: &mut Noise) -> Self {
        // Wide accesses need aligned layouts, which the other placements seldom give.
        let place = if noise.below(2) == 0 { Arena::aligned } else { Arena::new };
        let (arena, info) = (place(primitive, offsets, noise), queue.device().info());
        let (mapping, _) = arena.mapping();
        let memory = if info.backend == Backend::OpenCl && !info.is_gpu {
            let buffer = opencl::buffer_over(opencl::context_and_device(queue)[0], mapping);
            // SAFETY: the buffer is live.
            let (memory, _) = unsafe { Memory::wrap(queue.device(), buffer) }.unwrap();
            opencl::release("clReleaseMemObject", buffer);
            memory
        } else {
            Memory::zeroed(queue.device(), mapping.len()).unwrap()
        };
        let mirror = Self { memory, arena, element: primitive.size(), queue: queue.clone() };
        for part in mirror.arena.accessible() {
            // SAFETY: these bytes are accessible, and no kernel is running.
            let bytes = unsafe { &*mirror.host(&part) }.to_vec();
            mirror.memory.upload(queue, part.start, &bytes).unwrap();
        }
        mirror
    }

    /// `count` elements in a row.
    pub fn packed(queue: &Queue, primitive: Primitive, count: usize, noise: &mut Noise) -> Self {
        let offsets: Vec<_> = (0..count).map(|index| (index * primitive.size()) as i64).collect();
        Self::new(queue, primitive, &offsets, noise)
    }

    fn host(&self, part: &Range<usize>) -> *mut [u8] {
        let start = self.arena.mapping().0.cast::<u8>().wrapping_add(part.start);
        std::ptr::slice_from_raw_parts_mut(start, part.len())
    }

    pub fn placed<'a>(&'a self, layout: &'a Layout) -> Placed<'a> {
        Placed::new(&self.memory, self.arena.mapping().1, layout).unwrap()
    }

    /// Just these elements of a packed mirror.
    pub fn part(&self, range: &Range<usize>) -> Memory {
        let at = |index| self.arena.mapping().1 as usize + index * self.element;
        self.memory.slice(at(range.start)..at(range.end)).unwrap()
    }

    /// Asserts that the elements and the bytes around them are as in the model.
    #[track_caller]
    pub fn check(&self, what: &str) {
        for part in self.arena.accessible() {
            let mut bytes = vec![0; part.len()];
            self.memory.download(&self.queue, part.start, &mut bytes).unwrap();
            // SAFETY: these bytes are accessible, and the queue has finished.
            unsafe { &mut *self.host(&part) }.copy_from_slice(&bytes);
        }
        self.arena.check(what);
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        _ = self.queue.finish();
    }
}
