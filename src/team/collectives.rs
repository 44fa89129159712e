//! Barrier, broadcast, all-gather and all-reduce.

use bytemuck::Pod;
use sateen_datatype::{Combine, Element, Layout, Op, raw};
use sateen_transport::{Error, Result};

use super::Team;
use super::exchange::{
    ALL_GATHER, ALL_REDUCE, Among, BARRIER, BROADCAST, CollectiveCall, FINALIZE, require_room,
    require_size,
};
use super::rank_group::{Messenger, RankGroup};

impl Team {
    /// Returns once every member has called it. Collective. It completes no operation: flush first.
    pub fn barrier(&self) -> Result<()> {
        self.rank_group().barrier()
    }

    /// The barrier that ends a job, whose messages are acknowledged.
    pub(crate) fn last_barrier(&self) -> Result<()> {
        self.rank_group()
            .barrier_for(CollectiveCall { kind: FINALIZE, bytes: 0, detail: 0 }, Ok(()))
    }

    /// Copies `data` from the member `root` to all the others. Collective.
    pub fn broadcast<T: Pod>(&self, root: usize, data: &mut [T]) -> Result<()> {
        let received = self.broadcast_bytes(root, Ok(bytes_of(data)))?;
        received.inspect(|received| bytes_of_mut(data).copy_from_slice(received));
        Ok(())
    }

    /// An error in place of the data fails the call on every member. Returns what to store,
    /// which is nothing on the root: its buffer may be read-only.
    pub(crate) fn broadcast_bytes(
        &self,
        root: usize,
        data: Result<&[u8]>,
    ) -> Result<Option<Vec<u8>>> {
        self.rank_group().broadcast(root, data)
    }

    /// Every member's `mine`, in rank order. Collective; all give as many elements.
    pub fn all_gather<T: Pod>(&self, mine: &[T]) -> Result<Vec<T>> {
        let all = self.all_gather_bytes(Ok(bytes_of(mine)))?;
        let mut typed = vec![T::zeroed(); self.size() * mine.len()];
        bytes_of_mut(&mut typed).copy_from_slice(&all);
        Ok(typed)
    }

    /// An error in place of the data fails the call on every member.
    pub(crate) fn all_gather_bytes(&self, mine: Result<&[u8]>) -> Result<Vec<u8>> {
        self.rank_group().gather(Among::Team, ALL_GATHER, mine)
    }

    /// Fails on every member if it fails on one.
    pub(crate) fn all_succeed(&self, mine: Result<()>) -> Result<()> {
        self.rank_group().all_succeed(mine)
    }

    /// Combines all members' `data` element by element, and leaves the result in each. Collective.
    /// Float results have the same bits on every member, and on every run with the same placement.
    pub fn all_reduce<T: Element>(&self, data: &mut [T], op: Op) -> Result<()> {
        self.all_reduce_bytes(
            Combine::new(T::PRIMITIVE, op).map(|c| (bytes_of_mut(data), c)).map_err(Error::from),
        )
    }

    /// An error in place of the arguments fails the call on every member.
    pub(crate) fn all_reduce_bytes(&self, arguments: Result<(&mut [u8], Combine)>) -> Result<()> {
        let prepared = arguments.and_then(|(data, combine)| {
            let layout =
                Layout::contiguous(combine.primitive(), data.len() / combine.primitive().size())?;
            require_room(data.len())?;
            Ok((data, combine, layout))
        });
        let (data, combine, layout) = match prepared {
            Ok(prepared) => prepared,
            Err(error) => {
                return self.rank_group().barrier_for(
                    CollectiveCall { kind: ALL_REDUCE, bytes: 0, detail: 0 },
                    Err(error),
                );
            }
        };
        let detail = u64::from(combine.primitive().code()) << 8 | u64::from(combine.op().code());
        let call = CollectiveCall { kind: ALL_REDUCE, bytes: data.len() as u64, detail };
        let result = self.rank_group().exchange(
            Among::Team,
            call,
            Ok(data.to_vec()),
            &|first, second| {
                if first.len().min(second.len()) >= layout.bytes() {
                    // SAFETY: both buffers hold the contiguous layout.
                    unsafe {
                        raw::accumulate_packed(
                            first.as_mut_ptr(),
                            &layout,
                            second.as_ptr(),
                            0..layout.elements(),
                            &combine,
                        )
                    }
                }
            },
        )?;
        require_size(&result, data.len()).map(|()| data.copy_from_slice(&result))
    }
}

impl<P: Messenger> RankGroup<P> {
    pub(super) fn barrier(&self) -> Result<()> {
        self.barrier_for(CollectiveCall { kind: BARRIER, bytes: 0, detail: 0 }, Ok(()))
    }

    pub(super) fn broadcast(&self, root: usize, data: Result<&[u8]>) -> Result<Option<Vec<u8>>> {
        let data = self
            .world_rank(root)
            .and(data)
            .and_then(|data| require_room(data.len()).map(|()| data));
        let bytes = data.as_ref().map_or(0, |data| data.len());
        let mine =
            data.as_ref().map(|data| if root == self.rank { data.to_vec() } else { Vec::new() });
        let call = CollectiveCall { kind: BROADCAST, bytes: bytes as u64, detail: root as u64 };
        let result =
            self.exchange(Among::Team, call, mine.map_err(Error::clone), &Vec::extend_from_slice)?;
        require_size(&result, bytes)?;
        Ok((root != self.rank).then_some(result))
    }
}

// The fallback serves types of no size, which bytemuck may refuse to cast.
fn bytes_of<T: Pod>(data: &[T]) -> &[u8] {
    bytemuck::try_cast_slice(data).unwrap_or_default()
}

fn bytes_of_mut<T: Pod>(data: &mut [T]) -> &mut [u8] {
    bytemuck::try_cast_slice_mut(data).unwrap_or_default()
}
