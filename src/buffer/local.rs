//! Copies and accumulates within this process, with either side on the host or on a device.

use sateen_datatype::{Combine, Layout, Primitive, raw};
use sateen_device::raw::{self as on_device, Event};
use sateen_transport::{Result, refuse};

use super::end::End;
use super::{Buffer, Sink, Source, Spare};
use crate::reduction::Reduction;

/// Copies `source` to `sink`, in layout order. With one side contiguous, this packs or unpacks.
///
/// Work on a device is ordered on the buffers' queues, and may go on after the call. Host memory is
/// free, or filled, on return. Only the layouts' elements cross between host and device.
pub fn copy<'a>(source: impl Into<Source<'a, 'a>>, sink: impl Into<Sink<'a, 'a>>) -> Result<()> {
    // SAFETY: both are borrowed for the call.
    unsafe { transfer(source.into().0, sink.into().0, None) }.map_err(|error| error.during("copy"))
}

/// As [`copy`], combining into `sink`, not atomically. Where its layout repeats an element, every
/// value is applied, in order.
pub fn accumulate<'a>(
    source: impl Into<Source<'a, 'a>>,
    sink: impl Into<Sink<'a, 'a>>,
    reduction: impl Into<Reduction>,
) -> Result<()> {
    // SAFETY: both are borrowed for the call.
    let done = unsafe { transfer(source.into().0, sink.into().0, Some(reduction.into())) };
    done.map_err(|error| error.during("accumulate"))
}

/// [`copy`] or, with a `reduction`, [`accumulate`] on untyped memory. At least one buffer has a layout.
///
/// # Safety
/// Both buffers hold their elements during the call, the sink's are writable, and they do not overlap.
#[inline(always)]
pub unsafe fn transfer(
    source: Buffer<'_>,
    sink: Buffer<'_>,
    reduction: Option<Reduction>,
) -> Result<()> {
    let [mut shape, mut source_spare, mut sink_spare] = [const { Spare::uninit() }; 3];
    let layout = match sink.layout.or(source.layout.filter(|_| sink.slice.is_none())) {
        Some(layout) => layout,
        None if sink.slice.is_none() => refuse!(Argument, "neither buffer has a layout"),
        None => sink.layout(&Layout::contiguous(Primitive::U8, 0)?, &mut shape)?,
    };
    let combine = reduction.map(|reduction| reduction.on(layout.primitive())).transpose()?;
    if source.is_on_device() || sink.is_on_device() {
        // SAFETY: as the caller promises.
        return unsafe { with_device(source, sink, layout, combine) };
    }
    let (source, from) = source.resolve(layout, &mut source_spare)?;
    let ((sink, to), all) = (sink.resolve(layout, &mut sink_spare)?, 0..layout.elements());
    // SAFETY: the caller vouches for the memory, and both sides were checked against `layout`.
    unsafe {
        match &combine {
            Some(by) => raw::accumulate(sink, to, source, from, all, by),
            None => raw::copy(sink, to, source, from, all),
        }
    }
    Ok(())
}

/// # Safety
/// As for [`transfer`], and `combine` is for the type of `layout`.
#[inline(never)]
unsafe fn with_device(
    source: Buffer<'_>,
    sink: Buffer<'_>,
    layout: &Layout,
    combine: Option<Combine>,
) -> Result<()> {
    let [mut source_spare, mut sink_spare] = [const { Spare::uninit() }; 2];
    let waits = source.hides_queue() || sink.hides_queue();
    let (source, sink) =
        (source.end(layout, &mut source_spare)?, sink.end(layout, &mut sink_spare)?);
    // SAFETY: the caller vouches for the memory, and both ends were checked against `layout`.
    unsafe { between(&source, &sink, layout.elements(), combine.as_ref()) }?;
    if waits { sink.finish() } else { Ok(()) }
}

/// # Safety
/// As for [`transfer`], and both ends have `count` elements of the type of `combine`.
unsafe fn between(source: &End, sink: &End, count: usize, combine: Option<&Combine>) -> Result<()> {
    match (source, sink) {
        (End::Device(source, from), End::Device(sink, to))
            if source.queue.device() == sink.queue.device() =>
        {
            let (from, to, queue) = (source.place(from)?, sink.place(to)?, &sink.queue);
            let apart = source.queue.handle() != queue.handle();
            if apart {
                Event::record(&source.queue)?.precede(queue)?;
            }
            match combine {
                Some(by) => on_device::accumulate(queue, to, from, 0..count, by),
                None => on_device::copy(queue, to, from, 0..count),
            }?;
            if apart {
                Event::record(queue)?.precede(&source.queue)?;
            }
            Ok(())
        }
        // SAFETY: as the caller promises.
        _ => unsafe {
            source.read(0..count, |piece, packed| {
                sink.write(piece, combine, |_, room| {
                    room.copy_from_slice(packed);
                    Ok(())
                })
            })
        },
    }
}
