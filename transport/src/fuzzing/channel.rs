//! Both ends of a channel, with the messages and the provider's operations in the caller's hands.

use std::ops::Range;

use sateen_datatype::{Layout, Primitive};

use crate::buffer::{Buffer, Pool};
use crate::counters::Tally;
use crate::fabric::{AtomicKind, Local, LocalSegment, RemoteKey, RemoteSegment};
use crate::operation::{Link, Target};
use crate::planner::{Path, Reach};
use crate::protocol::{
    Identity, Message, Offload, Origin, OutgoingLetter, Outlet, Owned, Part, Session, Sizes,
};
use crate::shared::Holder;
use crate::{Operation, Result, Segment};

/// All zeros, so that a fuzzer need not guess the secret.
const IDENTITY: Identity = Identity { secret: [0; 2], rank: 0, context: 0 };
const MESSAGE_BYTES: usize = 4 << 10;
const TAG: u64 = 1;

/// The end that a message goes to.
#[derive(Clone, Copy)]
pub enum Side {
    /// It takes replies.
    Origin,
    /// It takes requests.
    Target,
}

/// An origin and the session that serves it.
pub struct Channel {
    origin: Origin,
    session: Session,
    owned: Owned,
    requests: Tray,
    replies: Tray,
}

impl Channel {
    /// The most bytes in a message.
    pub const MESSAGE_BYTES: usize = MESSAGE_BYTES;

    /// A channel to `regions`, numbered from 0, whose target caches `list_bytes` of lists.
    pub fn new(regions: impl IntoIterator<Item = Segment>, list_bytes: usize) -> Self {
        let mut sizes = Sizes::new(MESSAGE_BYTES);
        (sizes.longest, sizes.credit, sizes.lists) = (MESSAGE_BYTES, 4 * MESSAGE_BYTES, list_bytes);
        let mut owned = Owned::default();
        owned.regions.extend((0..).zip(regions));
        Self {
            origin: Origin::new(IDENTITY, b"origin", 1, sizes),
            session: Session::new(IDENTITY, sizes),
            owned,
            requests: Tray::default(),
            replies: Tray::default(),
        }
    }

    /// Starts an operation over `span` of a region, and returns its ticket.
    ///
    /// # Safety
    /// It is not empty, and its source and result stay valid until it has an
    /// [`outcome`](Self::outcome). Unless `path` is packed, `span` lies within the region.
    pub unsafe fn start(
        &mut self,
        region: u64,
        operation: &Operation<'_>,
        (span, path): (Range<usize>, Path),
    ) -> Result<u64> {
        let segment = self.owned.regions.get(&region).cloned().unwrap_or_else(Segment::empty);
        let part = Part { elements: 0..operation.layout.elements(), span, path, pooled: false };
        let target = Target {
            rank: 1,
            bytes: segment.bytes(),
            atomicity: segment.atomicity(),
            region,
            key: RemoteKey { key: 0, base: segment.start().expose_provenance() as u64 },
            link: Link::Fabric,
            reach: Reach::Owner,
            direct: None,
        };
        // SAFETY: as the caller promises.
        unsafe { self.origin.start(&target, operation, part, false, &mut self.requests) }
    }

    /// Sends a letter.
    pub fn post(&mut self, body: &[u8], confirmed: bool, in_pieces: bool) -> Result<()> {
        let layout = Layout::contiguous(Primitive::U8, body.len())?;
        let letter = OutgoingLetter::new(TAG, [0; 4], (body.as_ptr(), &layout), confirmed);
        let letter = if in_pieces { letter.in_pieces() } else { letter };
        // SAFETY: the body outlives the call.
        unsafe { self.origin.post(letter, &mut self.requests) }
    }

    /// Orders earlier work before later work.
    pub fn fence(&mut self) {
        self.origin.fence(&mut self.requests);
    }

    /// Sends what is held back. Returns whether the provider was too busy for some of it.
    pub fn advance(&mut self) -> bool {
        self.origin.advance(true, &mut self.requests);
        self.origin.is_busy()
    }

    /// The messages on their way to `side`.
    pub fn messages(&mut self, side: Side) -> &mut Vec<Vec<u8>> {
        match side {
            Side::Origin => &mut self.replies.messages,
            Side::Target => &mut self.requests.messages,
        }
    }

    /// Hands any bytes to `side`. Returns the number of letters that they complete.
    pub fn receive(&mut self, side: Side, bytes: &[u8]) -> Result<usize> {
        match (side, Message::authenticate(bytes, IDENTITY.secret)) {
            (_, None) => {}
            (Side::Origin, Some(message)) => self.origin.receive(&message, &mut self.requests),
            (Side::Target, Some(message)) => {
                self.session.receive(&message, &mut self.owned, &Alone, &mut self.replies)?
            }
        }
        let letters = self.owned.inbox.drain(TAG).into_iter();
        Ok(letters.filter(|letter| letter.first + letter.body.len() == letter.total).count())
    }

    /// Ends one of the provider's operations, if there is any.
    pub fn complete(&mut self, choice: usize) -> bool {
        let Some(index) = choice.checked_rem(self.requests.posted.len()) else { return false };
        let Posted { slot, buffer, segments } = self.requests.posted.swap_remove(index);
        for LocalSegment { start, bytes } in segments {
            // SAFETY: the origin promises that they lie in the caller's buffers and the region.
            _ = unsafe { (start.read_volatile(), start.add(bytes - 1).read_volatile()) };
        }
        self.origin.complete(slot, buffer, &mut self.requests);
        true
    }

    /// How the operation with `ticket` ended, once it needs none of the caller's memory.
    pub fn outcome(&mut self, ticket: u64) -> Option<Result<()>> {
        self.origin.outcome(ticket)
    }

    /// Whether a flush would have nothing to wait for, or the error that broke the channel.
    pub fn is_flushed(&mut self) -> Result<bool> {
        self.origin.forget_refusals();
        self.origin.check().map(|()| self.origin.is_flushed())
    }
}

struct Alone;

impl Holder for Alone {
    fn rank(&self) -> usize {
        0
    }

    fn check_alive(&self, _: usize) -> Result<()> {
        Ok(())
    }
}

/// What one end has sent or posted.
#[derive(Default)]
struct Tray {
    pool: Pool,
    messages: Vec<Vec<u8>>,
    posted: Vec<Posted>,
    offers: usize,
}

/// A provider operation. It moves no data, but touches both ends of each of its segments.
struct Posted {
    slot: usize,
    buffer: Option<Buffer>,
    segments: Vec<LocalSegment>,
}

impl Tray {
    fn offer(
        &mut self,
        slot: usize,
        buffer: Option<Buffer>,
        (local, remote): (&[LocalSegment], &[RemoteSegment]),
    ) -> Result<bool> {
        self.offers += 1;
        if self.offers.is_multiple_of(13) {
            return Ok(false);
        }
        let remote = remote.iter().map(|segment| LocalSegment {
            start: std::ptr::with_exposed_provenance_mut(segment.address as usize),
            bytes: segment.bytes,
        });
        self.posted.push(Posted { slot, buffer, segments: remote.chain(local.to_vec()).collect() });
        Ok(true)
    }
}

impl Outlet for Tray {
    fn buffer(&mut self, capacity: usize) -> Result<Buffer> {
        self.pool.take(capacity)
    }

    fn recycle(&mut self, buffer: Buffer) {
        self.pool.give(buffer);
    }

    fn send(&mut self, message: Buffer) {
        assert!(message.len() <= MESSAGE_BYTES);
        self.messages.push(message.to_vec());
        self.recycle(message);
    }

    fn count(&self, _: Tally) {}
}

impl Offload for Tray {
    fn limits(&self) -> (usize, usize, usize) {
        (3, 2, 1000)
    }

    fn is_socket(&self) -> bool {
        false
    }

    unsafe fn send_with_tail(&mut self, _: Buffer, _: LocalSegment, _: usize) {
        unreachable!("it is no socket")
    }

    unsafe fn transfer(
        &mut self,
        _: bool,
        local: Local<'_>,
        remote: &[RemoteSegment],
        _: u64,
        slot: usize,
    ) -> Result<bool> {
        match local {
            Local::Segments(local, _) => self.offer(slot, None, (local, remote)),
            Local::Pooled(buffer) => self.offer(slot, Some(buffer), (&[], remote)),
        }
    }

    fn atomic_limit(&mut self, _: (AtomicKind, Primitive)) -> Option<usize> {
        Some(50)
    }

    fn atomic(
        &mut self,
        _: (AtomicKind, Primitive),
        buffer: Buffer,
        remote: &[RemoteSegment],
        _: u64,
        slot: usize,
    ) -> Result<bool> {
        self.offer(slot, Some(buffer), (&[], remote))
    }
}
