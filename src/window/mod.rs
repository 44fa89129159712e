//! Windows: memory of each rank in a team that all of them can put to, get from and accumulate into.

mod arena;
mod atomics;
mod create;
mod device_piece;
mod local;
mod lock;
mod lock_nodes;
mod mapped;
mod members;
mod region;
mod request;
#[cfg(test)]
mod scale;
mod scope;
mod shape;
mod short;
mod signal;
mod staged;
mod submit;
mod transfer;
mod view;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use create::WindowOptions;
pub use local::{Comparison, LocalMemory};
pub use lock::{Lock, LockMode};
pub use mapped::MappedPiece;
pub use region::{Region, RegionHandle};
pub use request::Request;
use sateen_transport::{
    CompletionLevel, OrderedAfter, Result, Segment, SegmentRegistration, refuse,
};
pub use scope::Scope;
pub use shape::{Shape, interleaved};
pub use signal::Signal;
pub use submit::Target;
pub use view::{Place, View};

use self::members::{Member, Members};
use crate::{Context, Team, check};

/// A handle to one piece of memory at each rank of a team, bound to a [`Context`].
///
/// Operations name a rank of that team and a byte offset into its piece. One context's operations
/// on the same bytes take effect in program order. Accumulates and scalar atomics on an element are
/// atomic against each other; puts are not.
///
/// Dropping a window is never collective. Without [`free`](Self::free), its memory stays open to
/// the other ranks until the job ends.
pub struct Window {
    shared: Arc<Shared>,
    context: Context,
}

/// What all handles to a window have in common.
struct Shared {
    members: Members,
    freed: AtomicBool,
    /// What an operation is ordered after.
    after: OrderedAfter,
    local: LocalMemory,
    /// A region's window has none.
    lock_nodes: Option<lock_nodes::Nodes>,
    /// This rank's memory and lock area. A region's window has neither.
    registrations: Option<[SegmentRegistration; 2]>,
}

impl Window {
    /// The team whose ranks operations name.
    pub fn team(&self) -> &Team {
        &self.shared.local.team
    }

    /// This rank's own piece.
    pub fn local(&self) -> &LocalMemory {
        &self.shared.local
    }

    /// [`local`](Self::local), unless the window has been freed. It is for a front end whose caller's
    /// memory may then be gone.
    pub fn local_while_open(&self) -> Result<&LocalMemory> {
        self.member(self.shared.members.first).map(|_| self.local())
    }

    /// The size of the piece of `rank`.
    pub fn bytes(&self, rank: usize) -> Result<usize> {
        self.member(rank).map(|member| member.memory.bytes())
    }

    /// The first byte of the piece of `rank`, if this process maps it: this rank's own, and in an
    /// allocated window those on the same host; never a device's. It stays valid while this handle
    /// lives and the window is not freed. Loads and stores through it are neither atomic nor ordered.
    pub fn direct_pointer(&self, rank: usize) -> Result<Option<*mut u8>> {
        let mapped = self.member(rank)?.mapped.as_ref();
        Ok(mapped.filter(|segment| segment.as_device_memory().is_none()).map(Segment::start))
    }

    /// Another handle to this window, whose operations go through `context`. Not collective.
    pub fn on(&self, context: &Context) -> Result<Window> {
        if !Arc::ptr_eq(context.0.runtime(), self.team().runtime()) {
            refuse!(Argument, "the context belongs to another job than the window");
        }
        Ok(Self { shared: Arc::clone(&self.shared), context: context.clone() })
    }

    /// Waits until this context's earlier operations on the piece of `rank` are applied there.
    /// After that and a barrier, the owner sees them with plain loads.
    #[inline]
    pub fn flush(&self, rank: usize) -> Result<()> {
        self.flush_to(rank, CompletionLevel::Remote).map_err(|error| error.during("flush"))
    }

    /// Waits until this context's earlier operations on the piece of `rank` no longer need their
    /// origin buffers.
    pub fn flush_local(&self, rank: usize) -> Result<()> {
        self.flush_to(rank, CompletionLevel::Local).map_err(|error| error.during("local flush"))
    }

    #[inline(always)]
    fn flush_to(&self, rank: usize, level: CompletionLevel) -> Result<()> {
        self.context.flush_target(&self.member(rank)?.memory, level)
    }

    /// As [`flush`](Self::flush), for all ranks: this is [`Context::flush`] on the handle's context.
    #[inline]
    pub fn flush_all(&self) -> Result<()> {
        self.context.flush()
    }

    /// As [`flush_local`](Self::flush_local), for all ranks.
    pub fn flush_local_all(&self) -> Result<()> {
        self.context.flush_local()
    }

    /// [`Context::fence`] on the handle's context.
    #[inline]
    pub fn fence(&self) -> Result<()> {
        self.context.fence()
    }

    /// Completes all operations on the window and closes it. Collective, except for a window made
    /// by [`open`](Self::open). Other handles to it then refuse operations, and the memory goes with
    /// the last of them. After an error it is closed too, but its memory stays until the job ends.
    pub fn free(self) -> Result<()> {
        let (shared, team) = (&self.shared, self.team());
        team.runtime().check_unforked().map_err(|error| error.during("free"))?;
        if shared.freed.swap(true, Relaxed) {
            refuse!(Closed, "free: the window has been freed already");
        }
        let all = shared.members.first..shared.members.first + shared.members.len();
        let mut ranks = team.world_ranks()[all].to_vec();
        ranks.sort_unstable();
        let is_member = |rank| ranks.binary_search(&rank).is_ok();
        let delayed = check::flush_contexts(team.runtime(), |target| is_member(target.rank()));
        let mut outcome = delayed.and(team.runtime().flush_contexts(is_member));
        if let Some(registrations) = &shared.registrations {
            outcome = team.rank_group().all_free(shared.members.offers[0].memory.region, outcome);
            registrations.iter().for_each(|registration| {
                team.runtime().deregister_segment(registration, outcome.is_ok())
            });
        }
        outcome.map_err(|error| error.during("free"))
    }

    #[inline(always)]
    fn member(&self, rank: usize) -> Result<&Member> {
        self.known_member(rank).map_or_else(|| self.find_member(rank), Ok)
    }

    /// Every member that is mapped here is known from the start.
    #[inline(always)]
    fn known_member(&self, rank: usize) -> Option<&Member> {
        self.shared.members.known(rank).filter(|_| !self.shared.freed.load(Relaxed))
    }

    #[cold]
    #[inline(never)]
    fn find_member(&self, rank: usize) -> Result<&Member> {
        let shared = &*self.shared;
        match shared.members.get(rank, &shared.local.team) {
            Some(member) if !shared.freed.load(Relaxed) => Ok(member),
            Some(_) => refuse!(Closed, "the window has been freed"),
            None if shared.registrations.is_none() => {
                refuse!(Rank, "the region belongs to rank {}, not {rank}", shared.members.first)
            }
            None => refuse!(Rank, "there is no rank {rank} in a team of {}", shared.members.len()),
        }
    }
}

impl std::fmt::Debug for Window {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Window").field("team", self.team()).field("local", self.local()).finish()
    }
}
