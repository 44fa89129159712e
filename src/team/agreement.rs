//! The collectives that make and free teams, windows and forests. An error in place of a member's
//! contribution fails the call on every member that takes part.

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use sateen_transport::{Error, Result, refuse};

use super::exchange::{Among, CollectiveCall, FREE, SET_UP, require_room, require_size};
use super::rank_group::{Messenger, RankGroup};

impl<P: Messenger> RankGroup<P> {
    /// Fails on every member if it fails on one, in O(log ranks) time and O(1) bytes.
    pub(crate) fn all_succeed(&self, mine: Result<()>) -> Result<()> {
        self.barrier_for(CollectiveCall { kind: SET_UP, bytes: 0, detail: 1 }, mine)
    }

    /// As [`all_succeed`](Self::all_succeed), and fails unless all members free the same `object`.
    pub(crate) fn all_free(&self, object: u64, mine: Result<()>) -> Result<()> {
        self.barrier_for(CollectiveCall { kind: FREE, bytes: 0, detail: object }, mine)
    }

    pub(super) fn barrier_for(&self, call: CollectiveCall, mine: Result<()>) -> Result<()> {
        self.exchange(Among::Team, call, mine.map(|()| Vec::new()), &|_, _| ()).map(drop)
    }

    /// All members' values merged into one, in O(log ranks) time and O(1) bytes.
    pub(crate) fn reduce<T: Pod>(&self, mine: Result<T>, merge: fn(T, T) -> T) -> Result<T> {
        let bytes = size_of::<T>();
        let merge = |first: &mut Vec<u8>, second: &[u8]| {
            if [first.len(), second.len()] == [bytes; 2] {
                let merged = merge(pod_read_unaligned(first), pod_read_unaligned(second));
                first.copy_from_slice(bytes_of(&merged));
            }
        };
        let call = CollectiveCall { kind: SET_UP, bytes: bytes as u64, detail: 2 };
        let mine = mine.map(|mine| bytes_of(&mine).to_vec());
        let merged = self.exchange(Among::Team, call, mine, &merge)?;
        require_size(&merged, bytes).map(|()| pod_read_unaligned(&merged))
    }

    /// Every member's value, in O(ranks) bytes.
    pub(crate) fn all_gather_value<T: Pod>(&self, mine: Result<T>) -> Result<Vec<T>> {
        self.gather_values(Among::Team, mine)
    }

    /// The values of the members on this host. Other hosts do not hear of a failure, so a
    /// collective of the whole team must follow.
    pub(crate) fn all_gather_on_host<T: Pod>(&self, mine: T) -> Result<Vec<T>> {
        self.gather_values(Among::Host, Ok(mine))
    }

    fn gather_values<T: Pod>(&self, among: Among, mine: Result<T>) -> Result<Vec<T>> {
        let all = self.gather(among, SET_UP, mine.as_ref().map(bytes_of).map_err(Error::clone))?;
        Ok(all.chunks_exact(size_of::<T>()).map(pod_read_unaligned).collect())
    }

    /// The members' bytes, in rank order.
    pub(super) fn gather(&self, among: Among, kind: u64, mine: Result<&[u8]>) -> Result<Vec<u8>> {
        let (place, count) = match among {
            Among::Team => (self.rank, self.size()),
            Among::Host => (self.on_host.partition_point(|&r| r < self.rank), self.on_host.len()),
        };
        let (label, bytes) = ((place as u32).to_le_bytes(), mine.as_ref().map_or(0, |m| m.len()));
        let mine = require_room(bytes.saturating_mul(count)).and(mine);
        let call = CollectiveCall { kind, bytes: bytes as u64, detail: 0 };
        let labelled = mine.map(|mine| [&label, mine].concat());
        let merged = self.exchange(among, call, labelled, &Vec::extend_from_slice)?;
        require_size(&merged, count * (label.len() + bytes))?;
        let mut all = vec![0; count * bytes];
        for record in merged.chunks_exact(label.len() + bytes) {
            let place = u32::from_le_bytes([record[0], record[1], record[2], record[3]]) as usize;
            if place >= count {
                refuse!(Protocol, "a collective of {count} ranks gave the data of rank {place}");
            }
            all[place * bytes..][..bytes].copy_from_slice(&record[label.len()..]);
        }
        Ok(all)
    }
}
