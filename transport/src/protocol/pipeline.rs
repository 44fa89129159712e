//! How a lone put or accumulate is cut on a socket, so that the origin packs and sends a chunk while
//! the target receives and unpacks the one before.
//!
//! Fetches are not cut. Their target both packs and sends, which leaves the origin little to overlap,
//! and under BBR's pacing their shorter replies can take twice as long.

/// The most data that the kernel passes down as one TCP segment, with room for headers.
pub(super) const SEGMENT_BYTES: usize = 63 << 10;
/// Two chunks overlap too little to repay the second send.
const MIN_CHUNKS: usize = 3;
/// More data than fit so many segments overlap well enough in full packets.
const MAX_CHUNKS: usize = 12;

#[derive(Clone, Copy, Debug)]
pub(super) struct Pipeline {
    /// A field, so that a simulation can scale it with its packets.
    pub(super) segment: usize,
}

impl Pipeline {
    /// Whether the target's work on so many bytes takes longer than a send of their own.
    pub(super) fn repays_a_send(self, bytes: usize) -> bool {
        bytes >= self.segment / 2
    }

    /// The elements in each chunk of `count` elements of `size` bytes, if it pays to cut them.
    pub(super) fn chunk(self, count: usize, size: usize) -> Option<usize> {
        let bytes = count * size;
        let pays = self.repays_a_send(bytes / MIN_CHUNKS) && bytes <= MAX_CHUNKS * self.segment;
        pays.then(|| count.div_ceil(count.div_ceil(self.segment / size).max(MIN_CHUNKS)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PIPELINE: Pipeline = Pipeline { segment: SEGMENT_BYTES };

    #[test]
    fn only_operations_of_a_few_segments_are_cut() {
        let chunks = [1, 11_000, 15_000, 40_000, 1 << 20].map(|count| PIPELINE.chunk(count, 8));
        assert_eq!(chunks, [None, None, Some(5000), Some(8000), None]);
    }

    #[test]
    fn every_chunk_fits_a_segment_and_the_last_is_no_sliver() {
        for size in [1, 4, 16] {
            for count in (1..1 << 20).step_by(97) {
                let Some(chunk) = PIPELINE.chunk(count, size) else { continue };
                let last = (count - 1) % chunk + 1;
                assert!(chunk * size <= SEGMENT_BYTES && last + MAX_CHUNKS > chunk, "{count}");
            }
        }
    }
}
