//! What is refused, and in which words.

use sateen_datatype::{Combine, Layout, Op, Primitive};
use sateen_device::raw::{self, Chunk, Placed};
use sateen_device::{Device, ErrorKind};

use crate::{assert_fails, device, queue};

#[test]
fn unknown_names_and_missing_devices_are_explained() {
    for name in ["", "gpu", "cuda:", "opencl:-1", "auto:0"] {
        assert_fails(Device::open(name), ErrorKind::Argument, "use auto, cuda, opencl");
    }
    let info = device().info().clone();
    assert_fails(Device::open(&format!("{}:99", info.backend)), ErrorKind::NoDevice, &info.name);
}

#[test]
fn a_machine_without_drivers_says_what_to_install() {
    let hidden = [
        ("OCL_ICD_VENDORS", "/nonexistent"),
        ("OCL_ICD_FILENAMES", "/nonexistent"),
        ("CUDA_VISIBLE_DEVICES", ""),
    ];
    if testkit::rerun_alone(&hidden).is_some() {
        return;
    }
    assert_eq!(Device::list(), []);
    assert_fails(Device::open("opencl"), ErrorKind::NoDriver, "pocl-opencl-icd");
    assert_fails(Device::open("auto"), ErrorKind::NoDriver, "CUDA");
}

#[test]
fn exhausted_memory_is_an_error_and_the_device_goes_on() {
    let queue = queue();
    let size = queue.device().info().memory as usize;
    assert_fails(queue.buffer::<u8>(size + 1), ErrorKind::Memory, "cannot allocate");
    assert_fails(queue.buffer::<u64>(usize::MAX), ErrorKind::Argument, "overflows");
    // The driver itself refuses this, since the first buffer leaves too little.
    let first = queue.buffer_from(&[1u8]).unwrap();
    assert_fails(queue.buffer::<u8>(size), ErrorKind::Memory, "ran out of memory");
    assert_eq!(first.to_vec().unwrap(), [1]);

    let endless = Layout::vector(Primitive::U8, 1 << 60, 1, 0).unwrap();
    let placed = Placed::new(first.memory(), 0, &endless).unwrap();
    assert_fails(raw::copy(&queue, placed, placed, 0..1), ErrorKind::Memory, "host memory");
}

#[test]
fn refused_transfers_change_nothing() {
    let queue = queue();
    let (buffer, packed) = (queue.buffer::<i32>(10).unwrap(), queue.buffer_from(&[1, 2]).unwrap());
    let (memory, packed) = (buffer.memory(), packed.memory());
    let vector = |count, stride| Layout::vector(Primitive::I32, count, 1, stride).unwrap();
    let bounds = ErrorKind::Bounds;
    for (base, stride, words) in
        [(0, 10, "0..44 exceed a device buffer of 40"), (0, -1, "-4..4"), (i64::MAX, 2, "exceed")]
    {
        assert_fails(Placed::new(memory, base, &vector(2, stride)), bounds, words);
    }
    assert!(Placed::new(memory, i64::MIN, &vector(0, 1)).is_ok());

    let (layout, floats) = (vector(3, 2), Layout::contiguous(Primitive::F32, 2).unwrap());
    let placed = Placed::new(memory, 0, &layout).unwrap();
    assert_fails(raw::unpack(&queue, placed, packed, 0..3), bounds, "0..12 exceed");
    assert_fails(raw::unpack(&queue, placed, packed, 2..4), bounds, "2..4 exceed a layout of 3");
    let other = Placed::new(packed, 0, &floats).unwrap();
    assert_fails(raw::copy(&queue, placed, other, 0..2), ErrorKind::Mismatch, "i32, not f32");
    let (sum, short) =
        (Combine::new(Primitive::I32, Op::Sum).unwrap(), packed.slice(0..4).unwrap());
    assert_fails(raw::fetch_accumulate(&queue, placed, packed, &short, 0..2, &sum), bounds, "of 4");
    assert_fails(buffer.upload(9, &[1, 2]), bounds, "36..44");
    let mut chunk = Chunk::new(queue.device(), 8).unwrap();
    assert_fails(chunk.upload(&queue, memory, 0, 9), bounds, "pinned chunk of 8");
    assert_eq!(buffer.to_vec().unwrap(), [0; 10]);
}
