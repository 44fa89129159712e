//! The caller's own streams, queues and memory.

use std::ptr::{null_mut, without_provenance_mut};

use sateen_datatype::{Layout, Primitive};
use sateen_device::raw::{self, Memory, Placed};
use sateen_device::{Backend, Buffer, Device, ErrorKind, Queue};
use testkit::{Lack, skip};

use crate::{assert_fails, opencl, queue};

#[test]
fn a_caller_s_queue_and_memory_work_and_have_their_bounds_checked() {
    let ours = queue();
    let (backend, owner) = (ours.device().info().backend, ours.buffer_from(&[1, 2, 3, 4]).unwrap());
    // SAFETY: the handles are live until the end of the test.
    unsafe {
        let adopt = if backend == Backend::Cuda { Queue::from_cuda } else { Queue::from_opencl };
        let theirs = adopt(ours.handle()).unwrap();
        assert_eq!((theirs.device(), theirs.handle()), (ours.device(), ours.handle()));
        let wrapped = Buffer::<i32>::from_handle(&theirs, owner.handle(), 4).unwrap();
        let backwards = Layout::vector(Primitive::I32, 2, 1, -2).unwrap();
        let (placed, packed) =
            (Placed::new(wrapped.memory(), 12, &backwards), theirs.buffer::<i32>(2).unwrap());
        raw::pack(&theirs, packed.memory(), placed.unwrap(), 0..2).unwrap();
        assert_eq!(packed.on(&ours).unwrap().to_vec().unwrap(), [4, 2]);

        let found = Queue::of_memory(backend, owner.handle()).unwrap();
        assert_eq!(owner.on(&found).unwrap().to_vec().unwrap(), [1, 2, 3, 4]);
        let too_long = Buffer::<i32>::from_handle(&theirs, owner.handle(), 1 << 30);
        assert_fails(too_long, ErrorKind::Bounds, "exceed a device buffer");
        assert!(Buffer::<i32>::from_handle(&theirs, null_mut(), 0).unwrap().is_empty());
        assert_fails(Buffer::<i32>::from_handle(&theirs, null_mut(), 1), ErrorKind::Bounds, "of 0");
    }
    if backend == Backend::Cuda { cuda_handles(&owner) } else { opencl_handles(&owner) }
}

fn cuda_handles(owner: &Buffer<i32>) {
    let (queue, device) = (owner.queue(), owner.queue().device());
    // SAFETY: the pointers are live, and the streams are CUDA's default ones.
    unsafe {
        let inside = owner.handle().wrapping_byte_add(8);
        assert_eq!(Memory::wrap(device, inside).unwrap().1, 8);
        assert_eq!(Buffer::<i32>::from_handle(queue, inside, 2).unwrap().to_vec().unwrap(), [3, 4]);
        let host = Memory::wrap(device, [0u8; 4].as_mut_ptr().cast());
        assert_fails(host, ErrorKind::Argument, "does not point into CUDA device memory");
        for stream in 0..=2 {
            let default = Queue::from_cuda(without_provenance_mut(stream)).unwrap();
            assert_eq!((&*default.device().info().name, default.handle().addr()), ("cuda:0", 1));
            assert_eq!(default.buffer_from(&[5u8]).unwrap().to_vec().unwrap(), [5]);
        }
        let other = if device.info().name == "cuda:0" { "cuda:1" } else { "cuda:0" };
        match Device::open(other) {
            Ok(other) => {
                assert_fails(Memory::wrap(&other, inside), ErrorKind::Mismatch, "is on cuda")
            }
            Err(_) => skip(Lack::Hardware, "memory of another CUDA device, as there is one"),
        }
    }
}

fn opencl_handles(owner: &Buffer<i32>) {
    const OUT_OF_ORDER: u64 = 1;
    let [_, device] = opencl::context_and_device(owner.queue());
    let context = opencl::new_context(device);
    let [ordered, unordered] = [0, OUT_OF_ORDER].map(|how| opencl::new_queue(context, device, how));
    // SAFETY: the handles are live or null.
    unsafe {
        if !unordered.is_null() {
            assert_fails(Queue::from_opencl(unordered), ErrorKind::Unsupported, "out of order");
            opencl::release("clReleaseCommandQueue", unordered);
        }
        assert_fails(Queue::from_opencl(null_mut()), ErrorKind::Argument, "null");
        let theirs = Queue::from_opencl(ordered).unwrap();
        opencl::release("clReleaseCommandQueue", ordered);
        opencl::release("clReleaseContext", context);
        assert_eq!(theirs.buffer_from(&[5u8]).unwrap().to_vec().unwrap(), [5]);
        let foreign = Memory::wrap(theirs.device(), owner.handle());
        assert_fails(foreign, ErrorKind::Mismatch, "another context");
        assert_fails(owner.on(&theirs), ErrorKind::Mismatch, "another device or context");
    }
}
