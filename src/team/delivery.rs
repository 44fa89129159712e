//! Data for single members: gather, scatter, all-to-all and the sparse exchange.
//!
//! A *notice* names a sender, a receiver and a size. The agreement routes each to its receiver in
//! O(log ranks) steps, and short data ride with it. Longer data then go straight from buffer to buffer.

use std::hash::{DefaultHasher, Hash, Hasher};

use bytemuck::{Pod, Zeroable, bytes_of, pod_read_unaligned};
use sateen_transport::message::{Data, Destination, Flow, Messenger};
use sateen_transport::{Error, ErrorKind, Result};

use super::agreement::{Among, Cargo};
use super::call::Kind;
use super::run::Run;
use super::schedule::{Placement, Towards};

/// The most that rides with one notice.
const MAX_RIDING_BYTES: usize = 4 << 10;
/// The most that rides for one sender if all members send, and in all otherwise.
const MAX_FROM_EACH: usize = 16 << 10;
const MAX_IN_ALL: usize = 2 << 20;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Notice {
    to: u32,
    from: u32,
    bytes: u64,
    /// The bytes that follow: all, or none.
    riding: u64,
}

/// Ahead of the notices, summed over the members: the bytes sent, the bytes expected, and a checksum
/// that is 0 if each receiver expects what it is sent.
type Sums = [u64; 3];
const SUMS: usize = size_of::<Sums>();

/// Each notice in `held` with its position there.
fn notices(held: &[u8]) -> impl Iterator<Item = (Notice, usize)> {
    let mut next = SUMS;
    std::iter::from_fn(move || {
        let (notice, at) = (notice_at(held, next)?, next);
        next += size_of::<Notice>() + notice.riding as usize;
        Some((notice, at))
    })
}

fn notice_at(held: &[u8], at: usize) -> Option<Notice> {
    let (notice, rest) = held.get(at..)?.split_at_checked(size_of::<Notice>())?;
    Some(pod_read_unaligned::<Notice>(notice)).filter(|it| it.riding <= rest.len() as u64)
}

fn sums(held: &[u8]) -> Sums {
    held.get(..SUMS).map_or([0; 3], pod_read_unaligned)
}

struct Routing<'a>(&'a Placement, usize);

impl Cargo for Routing<'_> {
    fn merge(&self, first: &mut Vec<u8>, second: &[u8]) -> Result<()> {
        let (a, b) = (sums(first), sums(second));
        first.resize(first.len().max(SUMS), 0);
        first[..SUMS].copy_from_slice(bytes_of(&[0, 1, 2].map(|i| a[i].wrapping_add(b[i]))));
        first.extend_from_slice(second.get(SUMS..).unwrap_or_default());
        Ok(())
    }

    fn split(&self, held: &mut Vec<u8>, outgoing: &mut Vec<u8>, towards: &Towards) -> bool {
        held[..SUMS].clone_into(outgoing);
        let (mut next, mut kept) = (SUMS, SUMS);
        while let Some(notice) = notice_at(held, next) {
            let whole = next..next + size_of::<Notice>() + notice.riding as usize;
            next = whole.end;
            if (notice.to as usize) < self.1 && self.0.lies(notice.to as usize, towards) {
                outgoing.extend_from_slice(&held[whole]);
            } else {
                held.copy_within(whole.clone(), kept);
                kept += whole.len();
            }
        }
        held.truncate(kept);
        true
    }

    fn adopt(&self, held: &mut Vec<u8>, finished: &mut Vec<u8>) {
        held[..SUMS].copy_from_slice(bytes_of(&sums(finished)));
        held.extend_from_slice(finished.get(SUMS..).unwrap_or_default());
    }
}

/// What is left to do after the agreement.
#[derive(Default)]
pub(super) struct Deliveries {
    /// The data that did not ride: each with its receiver and size.
    sends: Vec<(usize, Data, usize)>,
    /// By ascending sender, each with its size, and if it rode its position in [`State::held`](super::state::State).
    receives: Vec<(usize, usize, Option<usize>)>,
}

// SAFETY: its pointers are followed only in the collective that put them there.
unsafe impl Send for Deliveries {}

impl Deliveries {
    /// Each rank that sends here and its bytes, ascending.
    pub(super) fn senders(&self) -> impl Iterator<Item = (usize, usize)> {
        self.receives.iter().map(|&(rank, bytes, _)| (rank, bytes))
    }
}

fn checksum(from: usize, to: usize, bytes: usize) -> u64 {
    let mut hasher = DefaultHasher::new();
    (from, to, bytes).hash(&mut hasher);
    hasher.finish()
}

/// These are safe if the data stay valid until the collective ends, and each place holds its bytes.
impl<M: Messenger> Run<'_, M> {
    /// Tells the receivers of `sends`, which are other members. Those do not know of them otherwise.
    pub(super) async unsafe fn announce(
        &mut self,
        sends: impl Iterator<Item = (usize, Data, usize)>,
        left: &mut Deliveries,
    ) {
        // SAFETY: as the caller promises.
        unsafe { self.route(sends, None, MAX_FROM_EACH, left) }.await;
        self.is_unannounced = true;
    }

    /// Posts what did not ride, and copies what did. `place` gives the address for each sender's bytes,
    /// by ascending sender. A [`complete`](Self::complete) must follow.
    pub(super) unsafe fn deliver(
        &mut self,
        left: &Deliveries,
        mut place: impl FnMut(usize, usize) -> *mut u8,
    ) {
        // A failed receiver does not know its senders, so it could not answer an offer.
        let flow = match self.call.kind {
            _ if self.is_unannounced => Flow::Eager,
            Kind::AllToAll | Kind::Scatter => Flow::Mutual,
            _ => Flow::Landing,
        };
        // SAFETY: as the caller promises. `route` has checked that what rode lies in the scratch buffer.
        unsafe {
            for &(from, bytes, rode) in &left.receives {
                match (rode, place(from, bytes)) {
                    (None, to) => self.receive(from, Destination::Run(to), bytes),
                    (Some(at), to) if self.is_sound() => {
                        to.copy_from_nonoverlapping(self.state.held.as_ptr().add(at), bytes)
                    }
                    (Some(_), _) => {}
                }
            }
            // Each rank begins with another receiver.
            let (earlier, later) =
                left.sends.split_at(left.sends.partition_point(|it| it.0 < self.group.rank));
            later
                .iter()
                .chain(earlier)
                .for_each(|&(to, data, bytes)| self.send(to, data, bytes, flow));
        }
    }

    /// A collective in which both ends know each size. `receives` are by ascending sender, and
    /// `own` is what this rank copies for itself: from, to, and how much. Those two may overlap.
    pub(super) async unsafe fn move_parts(
        &mut self,
        sends: impl Iterator<Item = (usize, *const u8, usize)> + Clone,
        receives: impl Iterator<Item = (usize, *mut u8, usize)> + Clone,
        own: (*const u8, *mut u8, usize),
    ) {
        let (rank, size, mut left) = (self.group.rank, self.group.size(), Deliveries::default());
        let sends = sends.filter(|&(to, _, bytes)| to != rank && bytes != 0);
        let receives = receives.filter(|&(from, _, bytes)| from != rank && bytes != 0);
        let mut sums: Sums = [0; 3];
        for (to, _, bytes) in sends.clone() {
            (sums[0], sums[2]) =
                (sums[0] + bytes as u64, sums[2].wrapping_add(checksum(rank, to, bytes)));
        }
        for (from, _, bytes) in receives.clone() {
            (sums[1], sums[2]) =
                (sums[1] + bytes as u64, sums[2].wrapping_sub(checksum(from, rank, bytes)));
        }
        let budget = match self.call.kind {
            Kind::Scatter => MAX_IN_ALL,
            Kind::Gather => MAX_IN_ALL / size,
            _ => MAX_FROM_EACH,
        };
        let sends = sends.map(|(to, start, bytes)| (to, Data::Run(start), bytes));
        // SAFETY: as the caller promises. Only what has the expected size is delivered.
        unsafe {
            self.route(sends, Some(sums), budget, &mut left).await;
            let rode = std::mem::take(&mut left.receives);
            let position = |from, bytes| {
                rode[rode.binary_search_by_key(&(from, bytes), |it| (it.0, it.1)).ok()?].2
            };
            left.receives.extend(
                receives.clone().map(|(from, _, bytes)| (from, bytes, position(from, bytes))),
            );
            let copy_own = |run: &Self| run.is_sound().then(|| own.1.copy_from(own.0, own.2));
            // A gather may write where its own part lay, and a scatter may read where its own part goes.
            let is_own_first = self.call.kind == Kind::Gather;
            is_own_first.then(|| copy_own(self));
            let mut places = receives.map(|(_, place, _)| place);
            self.deliver(&left, |_, _| places.next().unwrap_or_default());
            self.complete().await;
            (!is_own_first).then(|| copy_own(self));
        }
    }

    /// The agreement. With `sums`, receivers know their senders, and need no notice of long data.
    async unsafe fn route(
        &mut self,
        sends: impl Iterator<Item = (usize, Data, usize)>,
        sums: Option<Sums>,
        mut budget: usize,
        left: &mut Deliveries,
    ) {
        let (group, held) = (self.group, &mut self.state.held);
        bytes_of(&sums.unwrap_or_default()).clone_into(held);
        left.sends.clear();
        for (to, data, bytes) in sends {
            let rides = bytes <= MAX_RIDING_BYTES && size_of::<Notice>() + bytes <= budget;
            let riding = if rides { bytes } else { 0 };
            if rides || sums.is_none() {
                let notice = Notice {
                    to: to as u32,
                    from: group.rank as u32,
                    bytes: bytes as u64,
                    riding: riding as u64,
                };
                held.extend_from_slice(bytes_of(&notice));
                held.reserve(riding);
                // SAFETY: the caller vouches for the data, and there is room for them.
                unsafe {
                    data.pack(0..riding, held.as_mut_ptr().add(held.len()));
                    held.set_len(held.len() + riding);
                }
            }
            match rides {
                true => budget -= size_of::<Notice>() + bytes,
                false => left.sends.push((to, data, bytes)),
            }
        }
        left.sends.sort_unstable_by_key(|send| send.0);
        self.agree_on_held(Among::Team, &Routing(&group.placement, group.size())).await;

        let [sent, expected, checksum] = self::sums(&self.state.held);
        if self.is_sound() && checksum != 0 {
            let message = format_args!(
                "a member expects another size than it is sent; in all, {sent} bytes are sent to other members and \
                 {expected} are expected"
            );
            self.failure = Some(Error::new(ErrorKind::Mismatch, message));
        }
        let held = if self.is_sound() { &self.state.held[..] } else { &[] };
        left.receives.clear();
        left.receives.extend(
            notices(held).filter(|(it, _)| (it.from as usize) < group.size()).map(|(it, at)| {
                (
                    it.from as usize,
                    it.bytes as usize,
                    (it.riding == it.bytes).then_some(at + size_of::<Notice>()),
                )
            }),
        );
        left.receives.sort_unstable();
    }
}
