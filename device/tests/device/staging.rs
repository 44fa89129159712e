//! Packed bytes between a layout on the device and the host, through pinned chunks.

use std::ops::Range;

use proptest::prelude::*;
use sateen_datatype::{Combine, Layout, Op, Primitive};
use sateen_device::raw::{Placed, Staging};
use sateen_device::{Error, ErrorKind};
use testkit::model::arithmetic::{apply, randomize};
use testkit::{Noise, for_all, model::recipe::recipes};

use crate::kernels::any_combine;
use crate::mirror::Mirror;
use crate::{assert_fails, queue};

#[test]
fn reads_writes_and_fetches_match_the_model_with_any_chunks_and_queue() {
    let queues = [queue(), queue()];
    for_all(150, (recipes(), 1..5usize, any::<u64>()), |(recipe, chunks, seed)| {
        let (layout, offsets, noise) = (recipe.build(), recipe.offsets(), &mut Noise(seed));
        let (primitive, size) = (recipe.primitive, recipe.primitive.size());
        let chunk_bytes = (1 + layout.bytes() / (1 + noise.below(9))).next_multiple_of(16);
        let mut staging = Staging::new(queues[0].device(), chunk_bytes, chunks).unwrap();
        let mut mirrors = queues.each_ref().map(|it| Mirror::new(it, primitive, &offsets, noise));
        let mut operands = vec![0; layout.bytes()];
        operands.chunks_mut(size).for_each(|element| randomize(primitive, element, noise));
        let bytes = |range: &Range<usize>| range.start * size..range.end * size;

        for range in noise.chunks(offsets.len()) {
            // The write on one queue is still under way when the other takes the chunks.
            let how = any_combine(primitive, noise);
            let fill = |piece, chunk: &mut [u8]| {
                chunk.copy_from_slice(&operands[bytes(&piece)]);
                Ok::<_, Error>(())
            };
            let [written, fetched] = mirrors.each_ref().map(|mirror| mirror.placed(&layout));
            staging.write(&queues[0], written, range.clone(), Some(&how), fill).unwrap();
            let (given, mut met) = (&operands[bytes(&range)], vec![0; range.len() * size]);
            staging
                .fetch_accumulate(&queues[1], fetched, given, &mut met, range.clone(), &how)
                .unwrap();

            for (index, (operand, met)) in range.zip(given.chunks(size).zip(met.chunks(size))) {
                assert_eq!(met, mirrors[1].arena.model(index));
                if !mirrors.iter_mut().all(|it| apply(&how, it.arena.model(index), operand)) {
                    return;
                }
            }
        }
        for (queue, mirror) in queues.iter().zip(&mut mirrors) {
            let (first, mut read) = (noise.below(offsets.len() + 1), Vec::new());
            let take = |piece, chunk: &[u8]| {
                let start = first * size + read.len();
                assert_eq!(bytes(&piece), start..start + chunk.len());
                read.extend_from_slice(chunk);
                Ok::<_, Error>(())
            };
            staging.read(queue, mirror.placed(&layout), first..offsets.len(), take).unwrap();
            let expected = (first..offsets.len()).flat_map(|at| mirror.arena.model(at).to_vec());
            assert!(read.into_iter().eq(expected));
            mirror.check("the staged target");
        }
    });
}

#[test]
fn a_closure_s_error_stops_the_transfer_and_leaves_the_staging_usable() {
    let (queue, values) = (queue(), Vec::from_iter(0..100i32));
    let (buffer, layout) =
        (queue.buffer_from(&values).unwrap(), Layout::vector(Primitive::I32, 50, 1, 2).unwrap());
    let placed = Placed::new(buffer.memory(), 0, &layout).unwrap();
    let (mut staging, mut read) = (Staging::new(queue.device(), 16, 3).unwrap(), Vec::new());
    let stop = |piece: Range<usize>, _: &[u8]| match piece.start {
        0 => Ok(()),
        _ => Err(Box::<dyn std::error::Error>::from(format!("{piece:?}"))),
    };
    assert_eq!(staging.read(&queue, placed, 0..50, stop).unwrap_err().to_string(), "4..8");
    let take = |_, chunk: &[u8]| {
        read.extend_from_slice(bytemuck::cast_slice::<_, i32>(chunk));
        Ok::<_, Error>(())
    };
    staging.read(&queue, placed, 0..50, take).unwrap();
    assert!(read.into_iter().eq((0..100).step_by(2)));

    let never = |_, _: &mut [u8]| panic!("a refused call asks for no data");
    assert_fails(staging.write(&queue, placed, 0..51, None, never), ErrorKind::Bounds, "0..51");
    let sum = Combine::new(Primitive::F32, Op::Sum).unwrap();
    let mistyped = staging.write(&queue, placed, 0..9, Some(&sum), never);
    assert_fails(mistyped, ErrorKind::Mismatch, "f32");
    assert_fails(Staging::new(queue.device(), 24, 2), ErrorKind::Argument, "multiple of 16");
}

#[test]
fn threads_lease_stagings_and_share_a_queue() {
    const COUNT: usize = Staging::CHUNK_BYTES / 8 + 1000;
    let (queue, sum) = (queue(), Combine::new(Primitive::I64, Op::Sum).unwrap());
    let buffer = queue.buffer::<i64>(2 * COUNT).unwrap();
    let layout = Layout::vector(Primitive::I64, COUNT, 1, 2).unwrap();
    let add_indices = || {
        let fill = |piece: Range<usize>, chunk: &mut [u8]| {
            chunk.copy_from_slice(bytemuck::cast_slice(&Vec::from_iter(piece)));
            Ok::<_, Error>(())
        };
        for _ in 0..2 {
            let placed = Placed::new(buffer.memory(), 0, &layout).unwrap();
            let mut staging = Staging::lease(queue.device()).unwrap();
            staging.write(&queue, placed, 0..COUNT, Some(&sum), fill).unwrap();
        }
    };
    std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(add_indices))));
    let expected = (0..COUNT as i64).flat_map(|index| [6 * index, 0]);
    assert!(buffer.to_vec().unwrap().into_iter().eq(expected));
}
