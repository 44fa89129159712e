//! Program order across paths. The packed stream keeps its own order, and providers keep none, so
//! an operation waits for unfinished ones on its bytes unless both are packed.

use std::ops::Range;

use crate::operation::OrderedAfter;

/// The bytes that an operation touches.
#[derive(Clone, Debug)]
pub(super) struct Span {
    pub(super) region: u64,
    pub(super) bytes: Range<usize>,
    pub(super) writes: bool,
}

/// What must happen for a span to be finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Until {
    /// The target applies this packet.
    Applied(u64),
    /// The provider completes the operation with this id.
    Completed(u64),
}

struct Unfinished {
    span: Span,
    until: Until,
    /// A fence came after it, so it stands in the way of any bytes.
    fenced: bool,
}

/// Short: one hull per region for packed operations, and one entry per operation at the provider.
#[derive(Default)]
pub(super) struct Spans(Vec<Unfinished>);

impl Spans {
    pub(super) fn must_wait(&self, span: &Span, packed: bool, after: OrderedAfter) -> bool {
        self.0.iter().filter(|earlier| !(packed && matches!(earlier.until, Until::Applied(_)))).any(
            |earlier| {
                let overlaps = earlier.span.region == span.region
                    && earlier.span.bytes.start < span.bytes.end
                    && span.bytes.start < earlier.span.bytes.end
                    && (earlier.span.writes || span.writes);
                earlier.fenced
                    || after == OrderedAfter::All
                    || after == OrderedAfter::Overlapping && overlaps
            },
        )
    }

    pub(super) fn add(&mut self, span: &Span, until: Until) {
        let packed = |until| matches!(until, Until::Applied(_));
        let hull = (self.0.iter_mut())
            .find(|e| packed(until) && packed(e.until) && e.span.region == span.region);
        let Some(hull) = hull else {
            return self.0.push(Unfinished { span: span.clone(), until, fenced: false });
        };
        hull.span.bytes =
            hull.span.bytes.start.min(span.bytes.start)..hull.span.bytes.end.max(span.bytes.end);
        hull.span.writes |= span.writes;
        hull.until = until;
    }

    pub(super) fn fence(&mut self) {
        self.0.iter_mut().for_each(|earlier| earlier.fenced = true);
    }

    pub(super) fn finish(&mut self, finished: impl Fn(Until) -> bool) {
        self.0.retain(|earlier| !finished(earlier.until));
    }
}
