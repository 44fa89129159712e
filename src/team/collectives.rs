//! Barrier, broadcast, all-gather and all-reduce.

use bytemuck::Pod;
use sateen_datatype::{Combine, Element, Layout, Op, Primitive, raw};
use sateen_transport::{Error, Result, refuse};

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
        // SAFETY: the bytes are borrowed mutably.
        unsafe { self.broadcast_bytes(root, bytes_of_mut(data)) }
    }

    /// The [untyped](crate::raw) form of [`broadcast`](Self::broadcast).
    ///
    /// # Safety
    /// `data` is readable, and writable except at the root.
    pub unsafe fn broadcast_bytes(&self, root: usize, data: *mut [u8]) -> Result<()> {
        // SAFETY: as the caller promises, since only the others receive anything.
        unsafe {
            let received = self.rank_group().broadcast(root, &*data)?;
            received.inspect(|received| (*data).copy_from_slice(received));
        }
        Ok(())
    }

    /// Every member's `mine`, in rank order. Collective; all give as many elements.
    pub fn all_gather<T: Pod>(&self, mine: &[T]) -> Result<Vec<T>> {
        let all = self.all_gather_bytes(bytes_of(mine))?;
        let mut typed = vec![T::zeroed(); self.size() * mine.len()];
        bytes_of_mut(&mut typed).copy_from_slice(&all);
        Ok(typed)
    }

    /// The [untyped](crate::raw) form of [`all_gather`](Self::all_gather).
    pub fn all_gather_bytes(&self, mine: &[u8]) -> Result<Vec<u8>> {
        self.rank_group().gather(Among::Team, ALL_GATHER, Ok(mine))
    }

    /// This member's result of local `work`; or, if that fails on any member, an error on all.
    /// Collective.
    ///
    /// A failure here also stands in for this member's call of a barrier, broadcast, all-gather,
    /// all-reduce or split, or of a constructor of a window, a neighbourhood, or a forest from edges
    /// or a grid. So a front end calls it only where an argument is bad, and no rank hangs.
    pub fn together<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mine = work();
        self.all_succeed(mine.as_ref().map(drop).map_err(Clone::clone))?;
        mine
    }

    pub(crate) fn all_succeed(&self, mine: Result<()>) -> Result<()> {
        self.rank_group().all_succeed(mine)
    }

    /// Combines all members' `data` element by element, and leaves the result in each. Collective.
    /// Float results have the same bits on every member, and on every run with the same placement.
    pub fn all_reduce<T: Element>(&self, data: &mut [T], op: Op) -> Result<()> {
        self.all_reduce_bytes(bytes_of_mut(data), T::PRIMITIVE, op)
    }

    /// The [untyped](crate::raw) form of [`all_reduce`](Self::all_reduce).
    pub fn all_reduce_bytes(&self, data: &mut [u8], primitive: Primitive, op: Op) -> Result<()> {
        let prepared = require_room(data.len()).and_then(|()| {
            if !data.len().is_multiple_of(primitive.size()) {
                refuse!(Argument, "{} bytes are not a whole number of {primitive}", data.len());
            }
            let layout = Layout::contiguous(primitive, data.len() / primitive.size())?;
            Ok((Combine::new(primitive, op)?, layout))
        });
        let (combine, layout) = match prepared {
            Ok(prepared) => prepared,
            Err(error) => {
                let call = CollectiveCall { kind: ALL_REDUCE, bytes: 0, detail: 0 };
                return self.rank_group().barrier_for(call, Err(error));
            }
        };
        let detail = u64::from(primitive.code()) << 8 | u64::from(op.code());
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

    pub(super) fn broadcast(&self, root: usize, data: &[u8]) -> Result<Option<Vec<u8>>> {
        let data = self.world_rank(root).and_then(|_| require_room(data.len())).map(|()| data);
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
