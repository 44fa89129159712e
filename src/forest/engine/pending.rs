//! An exchange from its start to its end, and how its arrays become one message for each neighbour.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use sateen_datatype::{Combine, Layout};
use sateen_transport::Result;
use sateen_transport::message::{Data, Destination, Scattered};

use crate::buffer::Buffer;
use crate::buffer::locate::DeviceAddress;
use crate::forest::call::{ExchangeHeader, ExchangeKind, Values};
use crate::forest::device::LocalEdges;
use crate::forest::graph::{Compiled, total_bytes};
use crate::forest::merge::Merge;
use crate::forest::neighbours::{Flight, Messages};
use crate::forest::parts::pack_within;

/// In a message, each array's values begin at a multiple of this, so that no fragment splits one.
pub(super) const SECTION_ALIGNMENT: usize = 16;

/// Where an array that has been checked lies.
pub(super) enum Place {
    /// Not given yet.
    Unknown,
    Host(*mut u8),
    Device(Box<DeviceAddress>),
}

impl Place {
    #[inline]
    pub(super) fn of(array: Buffer) -> Result<Self> {
        Ok(if array.is_on_device() {
            Self::Device(Box::new(array.locate()?))
        } else {
            Self::Host(array.start)
        })
    }

    /// Null unless it is on the host.
    #[inline]
    pub(super) fn start(&self) -> *mut u8 {
        if let Self::Host(start) = self { *start } else { std::ptr::null_mut() }
    }

    #[inline]
    pub(super) fn is_on_device(&self) -> bool {
        matches!(self, Self::Device(_))
    }
}

/// One source and its target, checked and compiled.
pub(super) struct Pair {
    pub(super) values: Values,
    pub(super) merge: Merge,
    pub(super) source_side: Arc<Compiled>,
    pub(super) target_side: Arc<Compiled>,
    pub(super) source: Place,
    pub(super) target: Place,
    /// Empty if the edges within this rank were merged at the start.
    /// The matcher leaves it alone.
    pub(super) local_edges: RefCell<LocalEdges>,
}

/// It is boxed, since the matcher points at it. A later exchange takes over its memory, and what it
/// has compiled if that fits.
pub(super) struct Pending {
    pub(super) kind: ExchangeKind,
    pub(super) header: ExchangeHeader,
    pub(super) flight: Flight,
    pub(super) pairs: Vec<Pair>,
    /// Whether its start took the targets.
    pub(super) has_targets: bool,
    /// While a fetch-op ends: how it combines, and where each group's previous values go.
    pub(super) fetch: Option<(Combine, *mut [Vec<u8>])>,
}

// SAFETY: whoever starts an exchange lets any thread use its arrays.
unsafe impl Send for Pending {}

impl Pending {
    pub(super) fn new(kind: ExchangeKind) -> Box<Self> {
        let (header, flight) = (ExchangeHeader::failed(kind, 0), Flight::default());
        Box::new(Self { kind, header, flight, pairs: Vec::new(), has_targets: false, fetch: None })
    }

    /// Each pair with the bytes that its values take in the message of `group`.
    #[inline]
    pub(super) fn sections(
        &self,
        group: usize,
        side: impl Fn(&Pair) -> &Compiled,
    ) -> impl Iterator<Item = (&Pair, Range<usize>)> {
        self.pairs.iter().scan(0, move |end: &mut usize, pair| {
            let start = end.next_multiple_of(SECTION_ALIGNMENT);
            *end = start + total_bytes(&side(pair)[group]);
            Some((pair, start..*end))
        })
    }

    #[inline]
    pub(super) fn bytes(&self, group: usize, side: impl Fn(&Pair) -> &Compiled) -> usize {
        self.sections(group, side).last().map_or(0, |(_, section)| section.end)
    }

    /// The bytes that it sends to the neighbours.
    #[inline]
    pub(super) fn sent_bytes(&self) -> usize {
        self.pairs
            .iter()
            .flat_map(|pair| &pair.source_side[1..])
            .map(|parts| total_bytes(parts))
            .sum()
    }
}

/// A part is a group.
impl Scattered for Pending {
    #[inline]
    unsafe fn pack(&self, group: usize, bytes: Range<usize>, packed: *mut u8) {
        let mut done = bytes.start;
        for (pair, section) in self.sections(group, |pair| &pair.source_side) {
            let (start, end) =
                (section.start.clamp(done, bytes.end), section.end.clamp(done, bytes.end));
            // SAFETY: the caller vouches for the room, and the exchange's for the source.
            unsafe {
                if start != done {
                    packed.add(done - bytes.start).write_bytes(0, start - done);
                }
                if start < end {
                    let within = start - section.start..end - section.start;
                    pack_within(
                        packed.add(start - bytes.start),
                        (pair.source.start(), &pair.source_side[group]),
                        within,
                    );
                }
            }
            done = end;
        }
    }

    #[inline]
    unsafe fn unpack(&self, group: usize, first: usize, packed: &[u8]) {
        // SAFETY: the end of a fetch-op leaves its replies alone while it receives.
        let previous = self
            .fetch
            .as_ref()
            .map(|(how, replies)| (unsafe { (**replies)[group].as_mut_ptr() }, how));
        for (pair, section) in self.sections(group, |pair| &pair.target_side) {
            let (start, end) = (section.start.max(first), section.end.min(first + packed.len()));
            if start < end {
                let (target, body) = (
                    (pair.target.start(), &*pair.target_side[group]),
                    &packed[start - first..end - first],
                );
                // SAFETY: the exchange's caller vouches for the target, and a reply has the message's size.
                unsafe { pair.merge.packed(target, (body, start - section.start), previous) };
            }
        }
    }

    fn source(&self, group: usize) -> Option<(*const u8, &Layout)> {
        let [Pair { source, source_side, .. }] = &self.pairs[..] else { return None };
        let [only] = &*source_side[group] else { return None };
        Some((source.start(), only))
    }

    fn target(&self, group: usize) -> Option<(*mut u8, &Layout)> {
        let ([Pair { target, target_side, merge: Merge::Replace, .. }], None) =
            (&self.pairs[..], &self.fetch)
        else {
            return None;
        };
        let [only] = &*target_side[group] else { return None };
        Some((target.start(), only))
    }
}

/// Straight from and to arrays on the host.
impl Messages for Pending {
    #[inline]
    fn header(&self) -> ExchangeHeader {
        self.header
    }

    #[inline]
    fn outgoing(&self, neighbour: usize) -> (Data, usize) {
        (Data::Scattered(self, neighbour + 1), self.bytes(neighbour + 1, |pair| &pair.source_side))
    }

    #[inline]
    fn incoming(&self, neighbour: usize) -> (Destination, usize) {
        (
            Destination::Scattered(self, neighbour + 1),
            self.bytes(neighbour + 1, |pair| &pair.target_side),
        )
    }
}

/// Whole messages in the engine's memory, one for each neighbour.
pub(super) struct Staged(pub(super) ExchangeHeader, pub(super) *mut [Vec<u8>]);

impl Staged {
    fn run(&self, neighbour: usize) -> (*mut u8, usize) {
        // SAFETY: it is made for one call, during which nothing else uses the vectors.
        let message = unsafe { &mut (*self.1)[neighbour] };
        (message.as_mut_ptr(), message.len())
    }
}

impl Messages for Staged {
    fn header(&self) -> ExchangeHeader {
        self.0
    }

    fn outgoing(&self, neighbour: usize) -> (Data, usize) {
        let (start, bytes) = self.run(neighbour);
        (Data::Run(start), bytes)
    }

    fn incoming(&self, neighbour: usize) -> (Destination, usize) {
        let (start, bytes) = self.run(neighbour);
        (Destination::Run(start), bytes)
    }
}
