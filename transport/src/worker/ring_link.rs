//! The link to one rank of this host: packets and fragments as records of a ring. A long one lies
//! in one of the sender's slots, and crosses the ring in pieces only if none is to be had.

use std::collections::VecDeque;

use crate::Result;
use crate::buffer::{Buffer, Pool};
use crate::message::{Emitted, Envelope, FRAGMENT_ALIGNMENT, Fragment};
use crate::peers::PeerTable;
use crate::shared::{ControlBlock, HeldSlot, Record, RingPair, SLOT_BYTES, Sleeper, StoreTuner};

/// A longer record goes through a slot.
const MAX_INLINE_BYTES: usize = 4 << 10;
/// While no more slots than this are in use, messages are cut finer, so that their reader starts sooner.
const FEW_SLOTS: usize = 16;
/// The most slots for one peer; and for a sender that can wait, whose data then stay in the cache.
const MAX_SLOTS: u32 = 16;
const PACED_SLOTS: u32 = 5;
const MIN_CUT_BYTES: usize = 16 << 10;
const ENVELOPE_BYTES: usize = size_of::<Envelope>();

/// Where a payload of `bytes` begins in its record. The reader polls the envelope's cache line, so a
/// payload that does not fit there keeps off it.
#[inline]
fn payload_start(bytes: usize) -> usize {
    if bytes <= 8 { ENVELOPE_BYTES } else { ENVELOPE_BYTES + 8 }
}

/// A record's label is its kind. With `IN_SLOT`, the slot and the bytes there follow.
mod label {
    /// A packet, or the last piece of one.
    pub const PACKET: u32 = 1;
    pub const PIECE: u32 = 2;
    /// An envelope and its payload.
    pub const FRAGMENT: u32 = 3;
    pub const KIND: u32 = 3;
    pub const IN_SLOT: u32 = 4;

    pub fn in_slot(kind: u32, slot: usize, bytes: usize) -> u32 {
        kind | IN_SLOT | (slot as u32) << 3 | (bytes as u32) << 11
    }

    pub fn slot(label: u32) -> Option<(usize, usize)> {
        (label & IN_SLOT != 0).then_some((usize::from((label >> 3) as u8), label as usize >> 11))
    }
}

/// What a record brings. Its bytes last until the record is popped.
pub(super) enum Arrived {
    Packet(*const [u8]),
    PacketInSlot(HeldSlot),
    JoinedPacket(Buffer),
    Fragment(Envelope, *const [u8]),
    FragmentInSlot(Envelope, HeldSlot),
    /// Nothing whole yet.
    Piece,
}

pub(super) struct RingLink {
    pub(super) pair: RingPair,
    pub(super) rank: usize,
    /// The peer's, which has its slots.
    control_block: ControlBlock,
    /// Packets that found no room.
    backlog: VecDeque<Buffer>,
    /// How much of the first of those has gone in pieces.
    pieces_sent: usize,
    /// The pieces that have come.
    pieces: Option<Buffer>,
    /// The end of the last record that named a slot.
    last_in_slot: u64,
    pub(super) store_tuner: StoreTuner,
    /// Set by the record that ends its channel.
    pub(super) is_closed: bool,
}

/// Where a long record goes.
enum Room {
    Slot(usize, *mut u8),
    /// The peer is about to give one back.
    Later,
    Ring,
}

impl RingLink {
    pub(super) fn new(pair: RingPair, rank: usize, control_block: ControlBlock) -> Self {
        let (backlog, pieces, store_tuner) = Default::default();
        Self {
            pair,
            rank,
            control_block,
            backlog,
            pieces_sent: 0,
            pieces,
            last_in_slot: 0,
            store_tuner,
            is_closed: false,
        }
    }

    fn room_for_long(&mut self, can_wait: bool, peer_table: &PeerTable) -> Room {
        let lend = |most| {
            peer_table.lend_slot(self.rank, most).map(|(slot, start)| Room::Slot(slot, start))
        };
        lend(if can_wait { PACED_SLOTS } else { MAX_SLOTS }).unwrap_or_else(|| {
            match self.pair.has_consumed(self.last_in_slot) {
                // What the peer still holds after that, it keeps for receives that may never be posted.
                true => lend(MAX_SLOTS).unwrap_or(Room::Ring),
                false => Room::Later,
            }
        })
    }

    #[inline]
    fn wake(&mut self, is_urgent: bool, peer_table: &PeerTable) {
        // The descriptor is given back as soon as the peer has no need of it.
        self.pair.is_opened();
        match self.pair.sleeper(is_urgent) {
            Sleeper::Nobody => {}
            Sleeper::Caller => peer_table.try_wake(self.rank),
            Sleeper::Thread => peer_table.ring_doorbell(self.rank),
        }
    }

    pub(super) fn send(&mut self, packet: Buffer, pool: &mut Pool, peer_table: &PeerTable) {
        self.backlog.push_back(packet);
        self.drain_backlog(pool, peer_table);
    }

    /// Whether packets wait for room, which no event announces.
    #[inline]
    pub(super) fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    pub(super) fn drop_backlog(&mut self) {
        self.backlog.clear();
    }

    /// Sends what there is room for. Returns whether that was anything.
    pub(super) fn drain_backlog(&mut self, pool: &mut Pool, peer_table: &PeerTable) -> bool {
        let before = self.pair.position();
        while let Some(packet) = self.backlog.pop_front() {
            if !self.push_packet(&packet, peer_table) {
                self.backlog.push_front(packet);
                break;
            }
            pool.give(packet);
        }
        self.wake(true, peer_table);
        self.pair.position() != before
    }

    /// Returns whether all of it has gone.
    fn push_packet(&mut self, packet: &[u8], peer_table: &PeerTable) -> bool {
        let most = self.pair.max_bytes();
        if packet.len() > most.min(MAX_INLINE_BYTES) && self.pieces_sent == 0 {
            let Some(record) = self.pair.reserve(0) else { return false };
            match self.room_for_long(false, peer_table) {
                Room::Slot(slot, start) => {
                    // SAFETY: the slot is free, and on rings no packet is longer than one.
                    unsafe { start.copy_from_nonoverlapping(packet.as_ptr(), packet.len()) };
                    self.pair.commit(record, label::in_slot(label::PACKET, slot, packet.len()));
                    self.last_in_slot = self.pair.position();
                    return true;
                }
                Room::Later => return false,
                Room::Ring => {}
            }
        }
        for piece in packet[self.pieces_sent..].chunks(most) {
            let is_last = self.pieces_sent + piece.len() == packet.len();
            if !self.pair.push(if is_last { label::PACKET } else { label::PIECE }, piece) {
                return false;
            }
            self.pieces_sent += piece.len();
        }
        self.pieces_sent = 0;
        true
    }

    /// Packs the beginning of `fragment` straight to where its reader takes it.
    ///
    /// # Safety
    /// Its data are valid.
    #[inline]
    pub(super) unsafe fn emit(&mut self, fragment: &Fragment, peer_table: &PeerTable) -> Emitted {
        let (most, left) =
            (self.pair.max_bytes() - payload_start(usize::MAX), fragment.bytes.len());
        // SAFETY: as the caller promises.
        let emitted = unsafe {
            match left <= most.min(MAX_INLINE_BYTES) {
                true => self.emit_inline(fragment, left),
                false => self.emit_long(fragment, most, peer_table),
            }
        };
        match emitted {
            Emitted::Sent(..) => {
                self.wake(fragment.envelope.is_urgent(), peer_table);
                self.pair.prepare_for(if left <= MAX_INLINE_BYTES { left } else { 0 });
            }
            Emitted::Blocked => self.wake(true, peer_table),
            Emitted::Unheld => {}
        }
        emitted
    }

    /// # Safety
    /// As for [`emit`](Self::emit). It has so many `bytes`.
    #[inline]
    unsafe fn emit_inline(&mut self, fragment: &Fragment, bytes: usize) -> Emitted {
        let Some(record) = self.pair.reserve(payload_start(bytes) + bytes) else {
            return Emitted::Blocked;
        };
        let first = fragment.bytes.start;
        // SAFETY: the record has room for both, and the caller vouches for the data.
        unsafe {
            fragment.data.pack(first..first + bytes, record.start.add(payload_start(bytes)));
            record.start.cast::<Envelope>().write(fragment.envelope);
        }
        self.pair.commit(record, label::FRAGMENT);
        Emitted::Sent(bytes, None)
    }

    /// # Safety
    /// As for [`emit`](Self::emit).
    unsafe fn emit_long(
        &mut self,
        fragment: &Fragment,
        most: usize,
        peer_table: &PeerTable,
    ) -> Emitted {
        let Fragment { envelope, data, is_cleared, .. } = *fragment;
        let (first, left) = (fragment.bytes.start, fragment.bytes.len());
        let Some(record) = self.pair.reserve(ENVELOPE_BYTES) else { return Emitted::Blocked };
        let (slot, start) = match self.room_for_long(fragment.is_borrowed, peer_table) {
            Room::Slot(slot, start) => (slot, start),
            _ if !is_cleared => return Emitted::Unheld,
            Room::Later => return Emitted::Blocked,
            Room::Ring => {
                let bytes = if left <= most { left } else { most - most % FRAGMENT_ALIGNMENT };
                // SAFETY: as the caller promises.
                return unsafe { self.emit_inline(fragment, bytes) };
            }
        };
        let quarter = (envelope.bytes as usize / 4).next_multiple_of(FRAGMENT_ALIGNMENT);
        let cut =
            if slot < FEW_SLOTS { quarter.clamp(MIN_CUT_BYTES, SLOT_BYTES) } else { SLOT_BYTES };
        let bytes = if left <= (cut + cut / 2).min(SLOT_BYTES) { left } else { cut };
        // SAFETY: the slot is free and has room, and the caller vouches for the data.
        unsafe {
            let pack = |bytes, packed| data.pack(bytes, packed);
            self.store_tuner.write(start, first..first + bytes, data.run(), pack);
            record.start.cast::<Envelope>().write(envelope);
        }
        self.pair.commit(record, label::in_slot(label::FRAGMENT, slot, bytes));
        self.last_in_slot = self.pair.position();
        Emitted::Sent(bytes, None)
    }

    /// What `record` brings.
    ///
    /// # Safety
    /// It is the ring's next, and is read only once.
    #[inline]
    pub(super) unsafe fn read(&mut self, record: Record, pool: &mut Pool) -> Result<Arrived> {
        // SAFETY: the writer leaves a record alone until it is popped, and has lent the slot that it names.
        let (bytes, slot) = unsafe {
            let hold = |(slot, bytes)| HeldSlot::new(&self.control_block, slot, bytes);
            (&*record.bytes, label::slot(record.label).map(hold))
        };
        Ok(match (record.label & label::KIND, slot) {
            (label::FRAGMENT, slot) if bytes.len() >= ENVELOPE_BYTES => {
                let envelope = bytemuck::pod_read_unaligned(&bytes[..ENVELOPE_BYTES]);
                let payload = &bytes[payload_start(bytes.len() - ENVELOPE_BYTES)..];
                slot.map_or(Arrived::Fragment(envelope, payload), |slot| {
                    Arrived::FragmentInSlot(envelope, slot)
                })
            }
            (_, Some(slot)) => Arrived::PacketInSlot(slot),
            (label::PACKET, None) if self.pieces.is_none() => Arrived::Packet(bytes),
            (kind, None) => {
                let mut joined = self.pieces.take().map_or_else(|| pool.take(SLOT_BYTES), Ok)?;
                let room = bytes.len().min(joined.capacity() - joined.len());
                joined.append(room).copy_from_slice(&bytes[..room]);
                if kind == label::PACKET {
                    return Ok(Arrived::JoinedPacket(joined));
                }
                self.pieces = Some(joined);
                Arrived::Piece
            }
        })
    }
}
