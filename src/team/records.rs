//! The sparse exchange: records go to the members that own them from now on.

use std::fmt::Display;
use std::ops::Range;

use sateen_transport::message::{Data, Messenger, Scattered};
use sateen_transport::{Result, refuse};

use super::call::{Call, Kind};
use super::collective::MAX_BYTES;
use super::delivery::Deliveries;
use super::rank_group::RankGroup;
use super::set_up::require_room;

/// The records by owner. A team keeps its memory for the next exchange.
#[derive(Default)]
pub(super) struct Sorting {
    /// By member: 0 between exchanges, so that one costs nothing for a member that gets no record.
    counts: Vec<u32>,
    /// Each member that gets any, ascending, with the place of its records in `order`.
    owners: Vec<(usize, Range<usize>)>,
    order: Vec<u32>,
    deliveries: Deliveries,
}

impl Sorting {
    fn sort<O: Copy + Display + TryInto<usize>>(
        &mut self,
        owners: &[O],
        members: usize,
    ) -> Result<()> {
        if owners.len() > u32::MAX as usize {
            refuse!(
                Argument,
                "{} records are more than 2^32 - 1; use several exchanges",
                owners.len()
            );
        }
        if owners.len() > self.order.len() || owners.len() < self.order.len() / 16 {
            require_room::<u32>(owners.len())?;
            self.order = vec![0; owners.len() + owners.len() / 8];
        }
        self.counts.resize(members, 0);
        self.owners.clear();
        let (counts, index) =
            (&mut self.counts[..], |owner: O| owner.try_into().unwrap_or(usize::MAX));
        for (record, &owner) in owners.iter().enumerate() {
            let Some(count) = counts.get_mut(index(owner)) else {
                counts.fill(0);
                refuse!(Rank, "record {record} goes to rank {owner}, in a team of {members}");
            };
            if *count == 0 {
                self.owners.push((index(owner), 0..0));
            }
            *count += 1;
        }
        self.owners.sort_unstable_by_key(|it| it.0);
        let mut next = 0;
        for (owner, place) in &mut self.owners {
            *place = next..next + std::mem::replace(&mut counts[*owner], next as u32) as usize;
            next = place.end;
        }
        for (record, &owner) in owners.iter().enumerate() {
            let next = &mut counts[index(owner)];
            self.order[*next as usize] = record as u32;
            *next += 1;
        }
        self.owners.iter().for_each(|(owner, _)| counts[*owner] = 0);
        Ok(())
    }
}

/// A message's part is the place in `order` at which its records begin.
struct Sorted {
    records: *const u8,
    size: usize,
    order: *const [u32],
}

impl Sorted {
    /// Copies whole records, each by two moves of `N` bytes that may overlap.
    ///
    /// # Safety
    /// They are in the array, have from `N` to `2 N` bytes, and fit `to`.
    #[inline(always)]
    unsafe fn copy_by<const N: usize>(&self, records: &[u32], mut to: *mut u8) {
        for &record in records {
            // SAFETY: as the caller promises.
            unsafe {
                let (from, last) = (self.records.add(record as usize * self.size), self.size - N);
                to.copy_from_nonoverlapping(from, N);
                to.add(last).copy_from_nonoverlapping(from.add(last), N);
                to = to.add(self.size);
            }
        }
    }
}

impl Scattered for Sorted {
    unsafe fn pack(&self, part: usize, bytes: Range<usize>, packed: *mut u8) {
        // SAFETY: the caller keeps to the part's records, which `sort` has taken from the array.
        unsafe {
            let (size, order) = (self.size, &(&*self.order)[part..]);
            let copy = |bytes: Range<usize>, first: usize| {
                let from = self
                    .records
                    .add(order[bytes.start / size] as usize * size + bytes.start % size);
                packed.add(bytes.start - first).copy_from_nonoverlapping(from, bytes.len());
            };
            // A fragment may begin and end within a record.
            let first = bytes.start.next_multiple_of(size).min(bytes.end);
            let end = (bytes.end - bytes.end % size).max(first);
            [bytes.start..first, end..bytes.end]
                .into_iter()
                .filter(|it| !it.is_empty())
                .for_each(|it| copy(it, bytes.start));
            let (whole, to) = (&order[first / size..end / size], packed.add(first - bytes.start));
            match size {
                4..8 => self.copy_by::<4>(whole, to),
                8..=16 => self.copy_by::<8>(whole, to),
                17..=32 => self.copy_by::<16>(whole, to),
                33..=64 => self.copy_by::<32>(whole, to),
                65..=128 => self.copy_by::<64>(whole, to),
                _ => (first..end).step_by(size).for_each(|at| copy(at..at + size, bytes.start)),
            }
        }
    }

    unsafe fn unpack(&self, _: usize, _: usize, _: &[u8]) {}
}

impl<M: Messenger> RankGroup<M> {
    /// # Safety
    /// As for [`Team::exchange_bytes`](super::Team::exchange_bytes).
    pub(super) unsafe fn exchange<O: Copy + Display + TryInto<usize>>(
        &self,
        sorting: &mut Sorting,
        records: Result<(*const u8, usize, &[O])>,
        room: impl FnOnce(usize) -> Result<*mut u8>,
    ) -> Result<usize> {
        let sorted = records.and_then(|(records, size, owners)| {
            if size == 0 || size.checked_mul(owners.len()).is_none_or(|bytes| bytes > MAX_BYTES) {
                refuse!(Argument, "{} records cannot have {size} bytes each", owners.len());
            }
            sorting.sort(owners, self.size())?;
            Ok((
                Call::new(Kind::SparseExchange, size, 0),
                Sorted { records, size, order: &raw const sorting.order[..] },
            ))
        });
        let (Sorting { owners, deliveries, .. }, mut count) = (sorting, 0);
        self.blocking(Kind::SparseExchange, sorted, async |run, sorted| {
            let (size, rank) = (sorted.size, self.rank);
            let others = owners.iter().filter(|it| it.0 != rank);
            let sends = others.map(|(to, place)| {
                (*to, Data::Scattered(&raw const sorted, place.start), place.len() * size)
            });
            let own = owners.iter().find(|it| it.0 == rank).map_or(0..0, |it| it.1.clone());
            // SAFETY: the caller vouches for the records, and for room for all that the senders announce.
            unsafe {
                run.announce(sends, deliveries).await;
                let bytes_before = |end: usize| {
                    deliveries.senders().filter(|it| it.0 < end).map(|it| it.1).sum::<usize>()
                };
                count = own.len() + bytes_before(usize::MAX).div_ceil(size);
                let start = run
                    .is_sound()
                    .then(|| run.or_poison(room(count)))
                    .flatten()
                    .unwrap_or_default();
                let mut next = start;
                run.deliver(deliveries, |from, bytes| {
                    next = next.wrapping_add(bytes);
                    next.wrapping_sub(bytes).wrapping_add(if from > rank {
                        own.len() * size
                    } else {
                        0
                    })
                });
                run.post();
                if run.is_sound() && !own.is_empty() {
                    sorted.pack(own.start, 0..own.len() * size, start.add(bytes_before(rank)));
                }
            }
            run.complete().await;
        })?;
        Ok(count)
    }
}
