//! Operations whose origin is on a device. They go a pinned chunk at a time, by the path that host
//! memory would take, while the device works on the neighbouring chunks.

use std::ops::Range;

use sateen_datatype::Layout;
use sateen_transport::{Action, Completion, Operation, OrderedAfter, Result, Target};

use super::Window;
use crate::buffer::end::End;
use crate::buffer::{Buffer, Spare};

impl Window {
    /// Carries out an operation, and returns when its source is free and its result is filled.
    ///
    /// # Safety
    /// The sides are valid during the call, and `target` is one of this window's.
    #[cold]
    #[inline(never)]
    pub(super) unsafe fn run_staged(
        &self,
        target: &Target,
        (action, after): (Action, OrderedAfter),
        [source, result]: [Option<Buffer<'_>>; 2],
        (offset, layout): (usize, &Layout),
    ) -> Result<()> {
        let [mut source_spare, mut result_spare] = [const { Spare::uninit() }; 2];
        let source = source.map(|side| side.end(layout, &mut source_spare)).transpose()?;
        let result = result.map(|side| side.end(layout, &mut result_spare)).transpose()?;
        if let (Some(_), Some(End::Device(at, layout))) = (&source, &result) {
            // A fetching accumulate cannot be taken back if its result is refused afterwards.
            sateen_device::raw::prepare_unpack(&at.queue, at.place(layout)?)?;
        }
        self.context.1.as_ref().map_or(Ok(()), |checker| checker.make_way())?;
        let packed = Layout::contiguous(layout.primitive(), layout.elements())?;
        let run = |piece: Range<usize>, operands: &[u8], previous: &mut [u8]| {
            let operation = Operation {
                action,
                offset,
                layout,
                source: (operands.as_ptr(), &packed),
                result: (previous.as_mut_ptr(), &packed),
                after,
                completion: Completion::Blocking,
            };
            // SAFETY: each side that the action uses is a chunk of the piece's size.
            unsafe { self.context.0.run_part(target, &operation, piece, &self.shared.freed) }
        };
        let fetch = |range: Range<usize>, operands: &[u8]| match &result {
            // SAFETY: as the caller promises.
            Some(result) => unsafe {
                result.write(range, None, |piece, previous| {
                    assert!(source.is_none() || operands.len() == previous.len());
                    run(piece, operands, previous)
                })
            },
            None => run(range, operands, &mut []),
        };
        match &source {
            // SAFETY: as the caller promises.
            Some(source) => unsafe { source.read(0..layout.elements(), fetch) },
            None => fetch(0..layout.elements(), &[]),
        }?;
        result.map_or(Ok(()), |result| result.finish())
    }
}
