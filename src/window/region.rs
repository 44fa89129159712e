//! Regions: memory that one rank attaches and detaches alone.
//!
//! They always take the packed path. A handle may outlive its region, and only the owner can refuse
//! a stale one cleanly: providers answer a stale key by breaking the connection, or not at all.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use sateen_datatype::Element;
use sateen_transport::{
    Atomicity, OrderedAfter, RemoteDescriptor, Result, Segment, SegmentRegistration, refuse,
};

use super::create::PieceSource;
use super::{LocalMemory, Members, Shared, Window};
use crate::Team;

/// Memory of this rank that others reach through its [`handle`](Self::handle). Dropping it detaches
/// it, after which operations on it are refused.
///
/// ```
/// # use sateen::{Job, Op, Region, RegionHandle, Window};
/// # fn main() -> sateen::Result<()> {
/// let job = Job::init()?;
/// let region = Region::attach(&job, vec![40_i64])?;
/// let mut published = region.handle().to_bytes();
/// job.broadcast(0, &mut published)?;
/// let first = Window::open(&job, &RegionHandle::from_bytes(published))?;
/// assert!(first.fetch_op(2_i64, 0, 0, Op::Sum)? >= 40);
/// # job.barrier()?; job.finalize() }
/// ```
pub struct Region {
    local: LocalMemory,
    registration: SegmentRegistration,
}

/// Names a region within its job. Any message, put or collective can carry its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegionHandle {
    /// The job's number mixed with the other fields, so that damage to any of them shows.
    seal: u64,
    rank: u64,
    region: u64,
    bytes: u64,
}

impl RegionHandle {
    /// The size of a handle's bytes.
    pub const BYTES: usize = 32;

    /// The handle as bytes. They mean nothing outside the job.
    pub fn to_bytes(&self) -> [u8; Self::BYTES] {
        bytemuck::cast([self.seal, self.rank, self.region, self.bytes])
    }

    /// The inverse of [`to_bytes`](Self::to_bytes). [`Window::open`] checks it.
    pub fn from_bytes(bytes: [u8; Self::BYTES]) -> Self {
        let [seal, rank, region, bytes] = bytemuck::cast(bytes);
        Self { seal, rank, region, bytes }
    }

    /// The owner's rank in the whole job.
    pub fn world_rank(&self) -> usize {
        self.rank as usize
    }

    fn sealed(job: u64, [rank, region, bytes]: [u64; 3]) -> Self {
        let mix = |seal: u64, word: u64| {
            (seal.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        Self { seal: [rank, region, bytes].into_iter().fold(job, mix), rank, region, bytes }
    }
}

impl Region {
    /// Attaches `data` to the job that `team` is in, and keeps it. Not collective.
    pub fn attach<T: Element>(team: &Team, data: Vec<T>) -> Result<Self> {
        Self::new(team, PieceSource::of_vector(data))
    }

    /// As [`attach`](Self::attach), over memory that stays the caller's.
    ///
    /// # Safety
    /// `start` is valid for `bytes` bytes, and no Rust reference covers them, until the region is
    /// dropped.
    pub unsafe fn over(team: &Team, start: *mut u8, bytes: usize) -> Result<Self> {
        // SAFETY: as the caller promises.
        Self::new(team, unsafe { PieceSource::of_raw(start, bytes) }?)
    }

    fn new(team: &Team, piece: PieceSource) -> Result<Self> {
        let segment = piece.into_segment(Atomicity::Locks)?.unwrap_or_else(Segment::empty);
        let registration = team.runtime().register_segment(&segment, false)?;
        Ok(Self { local: LocalMemory { segment, team: team.clone() }, registration })
    }

    /// What other ranks open it by.
    pub fn handle(&self) -> RegionHandle {
        let (runtime, RemoteDescriptor { region, bytes, .. }) =
            (self.local.team.runtime(), self.registration.descriptor());
        RegionHandle::sealed(runtime.job_id(), [runtime.rank() as u64, region, bytes])
    }

    /// The memory.
    pub fn local(&self) -> &LocalMemory {
        &self.local
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        self.local.team.runtime().deregister_segment(&self.registration, true);
    }
}

impl std::fmt::Debug for Region {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Region").field(&self.local).finish()
    }
}

impl Window {
    /// A window whose only piece is a region, at its owner's rank in `team`. Not collective, and it
    /// sends nothing. The owner reaches the memory itself through [`Region::local`].
    pub fn open(team: &Team, handle: &RegionHandle) -> Result<Window> {
        let runtime = team.runtime();
        if *handle
            != RegionHandle::sealed(runtime.job_id(), [handle.rank, handle.region, handle.bytes])
        {
            refuse!(Argument, "open: these bytes are not the handle of a region of this job");
        }
        let Some(first) = team.rank_of(handle.world_rank()) else {
            refuse!(
                Rank,
                "open: the region's owner, rank {} of the job, is not in the team",
                handle.rank
            );
        };
        let descriptor = RemoteDescriptor::unregistered(handle.region, handle.bytes);
        let memory = runtime.target(handle.world_rank(), &descriptor, Atomicity::Locks, None, None);
        let shared = Shared {
            members: Members::of_region(first, memory),
            freed: AtomicBool::new(false),
            after: OrderedAfter::Overlapping,
            local: LocalMemory { segment: Segment::empty(), team: team.clone() },
            lock_nodes: None,
            registrations: None,
        };
        Ok(Window { shared: Arc::new(shared), context: team.default_context().clone() })
    }
}
