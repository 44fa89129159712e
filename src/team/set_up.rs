//! The collectives that make and free teams, windows and forests. An error in place of a member's
//! contribution fails the call on every member that takes part.

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use sateen_transport::message::{Data, Messenger};
use sateen_transport::{Result, host, refuse};

use super::agreement::Among;
use super::call::{Call, Kind};
use super::collective::Parts;
use super::delivery::Deliveries;
use super::rank_group::RankGroup;

/// The details of calls of set-up, so that ranks at different ones get an error.
const ALL_SUCCEED: u64 = 1;
const REDUCE: u64 = 2;
const TRADE: u64 = 3;

impl<M: Messenger> RankGroup<M> {
    /// Fails on every member if it fails on one, in O(log ranks) time and O(1) bytes.
    pub(crate) fn all_succeed(&self, mine: Result<()>) -> Result<()> {
        self.barrier_for(Call::new(Kind::SetUp, 0, ALL_SUCCEED), mine)
    }

    /// As [`all_succeed`](Self::all_succeed), and fails unless all members free the same `object`.
    pub(crate) fn all_free(&self, object: u64, mine: Result<()>) -> Result<()> {
        self.barrier_for(Call::new(Kind::Free, 0, object), mine)
    }

    #[inline]
    pub(super) fn barrier_for(&self, call: Call, mine: Result<()>) -> Result<()> {
        self.blocking(call.kind, mine.map(|()| (call, ())), async |run, ()| run.agree().await)
    }

    /// All members' values merged into one, in O(log ranks) time and O(1) bytes.
    pub(crate) fn reduce<T: Pod>(&self, mine: Result<T>, merge: fn(T, T) -> T) -> Result<T> {
        let (bytes, mut merged) = (size_of::<T>(), T::zeroed());
        let merge = |first: &mut Vec<u8>, second: &[u8]| {
            if [first.len(), second.len()] == [bytes; 2] {
                let merged = merge(pod_read_unaligned(first), pod_read_unaligned(second));
                first.copy_from_slice(bytes_of(&merged));
            }
            Ok(())
        };
        let mine = mine.map(|mine| (Call::new(Kind::SetUp, bytes, REDUCE), mine));
        self.blocking(Kind::SetUp, mine, async |run, mine| {
            run.agree_on(Among::Team, bytes_of(&mine), &merge).await;
            if run.holds(bytes) {
                merged = pod_read_unaligned(&run.state.held);
            }
        })?;
        Ok(merged)
    }

    /// Every member's value, in O(ranks) bytes.
    pub(crate) fn all_gather_value<T: Pod>(&self, mine: Result<T>) -> Result<Vec<T>> {
        self.gather_values(Among::Team, self.size(), mine)
    }

    /// The values of the members on this host. Other hosts do not hear of a failure, so a
    /// collective of the whole team must follow.
    pub(crate) fn all_gather_on_host<T: Pod>(&self, mine: T) -> Result<Vec<T>> {
        self.gather_values(Among::Host, self.on_host().len(), Ok(mine))
    }

    fn gather_values<T: Pod>(&self, among: Among, count: usize, mine: Result<T>) -> Result<Vec<T>> {
        let (mut all, call) = (Vec::new(), Call::new(Kind::SetUp, size_of::<T>(), 0));
        let mine = mine.and_then(|mine| zeroed(count).map(|room| (call, (mine, room))));
        self.blocking(Kind::SetUp, mine, async |run, (mine, room): (T, Vec<T>)| {
            all = room;
            let (mine, all) = (bytes_of(&mine).as_ptr(), all.as_mut_ptr().cast());
            // SAFETY: `all` has room for a value of each member that takes part.
            unsafe { run.all_gather(among, mine, all, Parts::Equal(size_of::<T>())) }.await;
        })?;
        Ok(all)
    }

    /// Sends lists, none empty, to some other members. Returns what others sent here, by ascending rank.
    pub(crate) fn trade<'a, T: Pod>(
        &self,
        lists: impl Iterator<Item = (usize, &'a [T])>,
    ) -> Result<Vec<(usize, Vec<T>)>> {
        let (mut received, mut deliveries) = (Vec::new(), Deliveries::default());
        let call = Call::new(Kind::SetUp, size_of::<T>(), TRADE);
        self.blocking(Kind::SetUp, Ok((call, lists)), async |run, lists| {
            let sends = lists
                .map(|(rank, list)| (rank, Data::Run(list.as_ptr().cast()), size_of_val(list)));
            // SAFETY: the lists outlive the call, and each vector has room for what its sender has.
            unsafe {
                run.announce(sends, &mut deliveries).await;
                let room = |(rank, bytes): (usize, usize)| {
                    Ok((rank, zeroed::<T>(bytes.div_ceil(size_of::<T>()))?))
                };
                received =
                    run.or_poison(deliveries.senders().map(room).collect()).unwrap_or_default();
                let mut places = received.iter_mut().map(|(_, list)| list.as_mut_ptr().cast());
                run.deliver(&deliveries, |_, _| places.next().unwrap_or_default());
            }
            run.complete().await;
        })?;
        Ok(received)
    }
}

/// Refuses a vector that would exhaust memory and abort the process.
pub(super) fn require_room<T>(count: usize) -> Result<()> {
    let bytes = count as u128 * size_of::<T>() as u128;
    match host::check_memory(host::Need::Heap(bytes)) {
        Ok(()) => Ok(()),
        Err(limit) => {
            refuse!(System, "a result of {bytes} bytes exceeds {limit}; use several smaller calls")
        }
    }
}

pub(super) fn zeroed<T: Pod>(count: usize) -> Result<Vec<T>> {
    require_room::<T>(count).map(|()| vec![T::zeroed(); count])
}
