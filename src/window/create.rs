//! Making a window. Each step fails on all ranks or on none.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use sateen_datatype::Element;
use sateen_device::Buffer;
use sateen_transport::{Atomicity, Error, OrderedAfter, Result, Segment, host, refuse};

use super::arena::Arena;
use super::device_piece::segment_of;
use super::lock_nodes::Nodes;
use super::members::{Members, Offer};
use super::{LocalMemory, Shared, Window};
use crate::team::{Messenger, RankGroup, Team};

/// How to make a window. All ranks choose the same options.
///
/// ```
/// # use sateen::{Atomicity, Job, WindowOptions};
/// # fn main() -> sateen::Result<()> {
/// let job = Job::init()?;
/// let counters = WindowOptions::new().atomicity(Atomicity::Words).adopt(&job, vec![0_u64; 16])?;
/// assert_eq!(counters.bytes(0)?, 128);
/// # job.finalize() }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WindowOptions {
    atomicity: Atomicity,
    sparse: bool,
    relaxed_order: bool,
}

/// Where a rank's piece comes from.
pub(super) enum PieceSource {
    Allocated(usize),
    /// The start and size of the caller's memory, and what keeps it alive.
    Callers(*mut u8, usize, Box<dyn Any + Send + Sync>),
    /// The caller's memory on a device.
    DeviceMemory(Segment),
}

impl PieceSource {
    pub(super) fn of_vector<T: Element>(mut data: Vec<T>) -> Self {
        Self::Callers(data.as_mut_ptr().cast(), size_of_val(&data[..]), Box::new(data))
    }

    /// # Safety
    /// The memory stays valid, and free of references, for as long as it is exposed.
    pub(super) unsafe fn of_raw(start: *mut u8, bytes: usize) -> Result<Self> {
        if start.is_null() && bytes != 0 || bytes > isize::MAX as usize {
            refuse!(
                Argument,
                "{bytes} bytes at {start:?} are not memory; a null pointer needs a size of 0"
            );
        }
        Ok(Self::Callers(start, bytes, Box::new(())))
    }

    /// The segment over a caller's memory; `None` for an allocated piece.
    pub(super) fn into_segment(self, atomicity: Atomicity) -> Result<Option<Segment>> {
        let (start, bytes, owner) = match self {
            Self::Allocated(_) => return Ok(None),
            Self::Callers(start, bytes, owner) => (start, bytes, owner),
            Self::DeviceMemory(segment) if atomicity == Atomicity::Locks => {
                return Ok(Some(segment));
            }
            Self::DeviceMemory(_) => refuse!(
                Unsupported,
                "lock-free atomics do not reach device memory; use the default atomicity"
            ),
        };
        if atomicity != Atomicity::Locks && bytes != 0 && !start.addr().is_multiple_of(8) {
            refuse!(
                Unsupported,
                "lock-free atomics need memory aligned to 8 bytes; use the default atomicity"
            );
        }
        // SAFETY: a vector lives as long as `owner`, and `of_raw`'s caller vouches for other memory.
        Ok(Some(unsafe { Segment::private(start, bytes, atomicity, owner) }))
    }
}

/// What a rank has once all have agreed on a window.
pub(super) struct Agreed {
    own: Segment,
    allocated: bool,
    pub(super) arena: Arena,
    pub(super) members: Members,
}

impl Window {
    /// Allocates `bytes` of zeroed, page-aligned memory at each rank, with the default options.
    /// Collective. Sizes may differ by rank, and may be 0.
    pub fn allocate(team: &Team, bytes: usize) -> Result<Window> {
        WindowOptions::new().allocate(team, bytes)
    }
}

impl WindowOptions {
    /// The defaults: locks for atomicity, program order, and no more memory than the host has.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses how accumulates are made atomic.
    #[must_use]
    pub fn atomicity(self, atomicity: Atomicity) -> Self {
        Self { atomicity, ..self }
    }

    /// Allows a window larger than the host's memory, of which little will be touched.
    #[must_use]
    pub fn sparse(self, sparse: bool) -> Self {
        Self { sparse, ..self }
    }

    /// Gives up program order on the same bytes; only fences, flushes and signals then order.
    #[must_use]
    pub fn relaxed_order(self, relaxed_order: bool) -> Self {
        Self { relaxed_order, ..self }
    }

    /// As [`Window::allocate`], with these options.
    pub fn allocate(&self, team: &Team, bytes: usize) -> Result<Window> {
        self.create(team, Ok(PieceSource::Allocated(bytes)))
    }

    /// Makes a window over `data`, which it keeps. Collective. Other ranks reach such memory through
    /// its owner or the fabric, never directly, so an allocated window is quicker within a host.
    pub fn adopt<T: Element>(&self, team: &Team, data: Vec<T>) -> Result<Window> {
        self.create(team, Ok(PieceSource::of_vector(data)))
    }

    /// As [`adopt`](Self::adopt), over memory that stays the caller's.
    ///
    /// # Safety
    /// `start` is valid for `bytes` bytes, and no Rust reference covers them, until the window is
    /// freed without an error or the job is finalised, and for as long as any handle to the window is used.
    pub unsafe fn over(&self, team: &Team, start: *mut u8, bytes: usize) -> Result<Window> {
        // SAFETY: as the caller promises.
        self.create(team, unsafe { PieceSource::of_raw(start, bytes) })
    }

    /// Makes a window over a device's `buffer`, which it shares. Collective; other ranks may
    /// [`adopt`](Self::adopt) host memory instead. Operations on the piece are ordered on the
    /// buffer's queue as they arrive, so they wait for the kernels that are already there.
    pub fn on_device<T: Element>(&self, team: &Team, buffer: &Buffer<T>) -> Result<Window> {
        self.create(team, Ok(PieceSource::DeviceMemory(segment_of(buffer))))
    }

    /// An error in place of the piece fails the call on every rank.
    fn create(&self, team: &Team, piece: Result<PieceSource>) -> Result<Window> {
        let shared = self.build(team, piece).map_err(|error| error.during("window"))?;
        Ok(Window { shared: Arc::new(shared), context: team.default_context().clone() })
    }

    fn build(&self, team: &Team, piece: Result<PieceSource>) -> Result<Shared> {
        let (runtime, mut registrations) = (team.runtime(), Vec::new());
        let register_segment = |own: &Segment, lock_area: &Segment| {
            let atomics = self.atomicity == Atomicity::Provider;
            if atomics {
                runtime.learn_names(
                    team.world_ranks(),
                    &team.rank_group().all_gather_value(runtime.open_atomics())?,
                )?;
            }
            registrations.push(
                runtime.register_segment(own, atomics || runtime.registers_windows(self.sparse))?,
            );
            registrations.push(runtime.register_segment(lock_area, false)?);
            Ok(Offer {
                memory: registrations[0].descriptor(),
                lock: registrations[1].descriptor().region,
            })
        };
        let Agreed { own, allocated, arena, mut members } =
            self.negotiate(team.rank_group(), piece, register_segment).inspect_err(|_| {
                registrations
                    .iter()
                    .for_each(|registration| runtime.deregister_segment(registration, false))
            })?;
        let before = members.offers[..team.rank()].iter().map(|offer| &offer.memory);
        registrations[0].warn_if_unpinned(before);
        members.costs = runtime.costs();
        let mut lock_nodes = None;
        for &place in &arena.places {
            if place.rank == team.rank() {
                lock_nodes = Some(Nodes::new(place.rank, arena.lock_area(place)));
            }
            let mapped = match allocated {
                true => Some(arena.piece(place, self.atomicity)),
                false => (place.rank == team.rank()).then(|| own.clone()),
            };
            members.resolve(place.rank, team, [mapped, Some(arena.lock_area(place))]);
        }
        Ok(Shared {
            members,
            freed: AtomicBool::new(false),
            after: if self.relaxed_order { OrderedAfter::Fence } else { OrderedAfter::Overlapping },
            local: LocalMemory { segment: own, team: team.clone() },
            lock_nodes,
            registrations: registrations.try_into().ok(),
        })
    }

    /// The collective steps. Unless one before it fails, every rank calls `register_segment` on its piece and
    /// its lock area.
    pub(super) fn negotiate(
        &self,
        rank_group: &RankGroup<impl Messenger>,
        piece: Result<PieceSource>,
        register_segment: impl FnOnce(&Segment, &Segment) -> Result<Offer>,
    ) -> Result<Agreed> {
        let bytes = if let Ok(PieceSource::Allocated(bytes)) = piece { bytes } else { 0 };
        let callers = piece.and_then(|piece| piece.into_segment(self.atomicity));
        self.require_same(rank_group, callers.as_ref().map(Option::is_some).map_err(Error::clone))?;
        let (callers, arena) = (callers?, Arena::map(rank_group, bytes, self.sparse)?);
        let Some(&place) = arena.places.iter().find(|place| place.rank == rank_group.rank) else {
            refuse!(Protocol, "this rank is missing from its own host");
        };
        let allocated = callers.is_none();
        let own = callers.unwrap_or_else(|| arena.piece(place, self.atomicity));
        if allocated {
            host::prefer_local_node(own.start(), own.bytes());
        }
        let offers =
            rank_group.all_gather_value(register_segment(&own, &arena.lock_area(place)))?;
        Ok(Agreed { own, allocated, arena, members: Members::new(offers, self.atomicity) })
    }

    fn require_same(
        &self,
        rank_group: &RankGroup<impl Messenger>,
        over_callers: Result<bool>,
    ) -> Result<()> {
        let wish = over_callers.map(|over_callers| {
            let flags = [over_callers, self.sparse, self.relaxed_order];
            let add = |bits: usize, flag| bits << 1 | usize::from(flag);
            [[flags.into_iter().fold(self.atomicity as usize, add), rank_group.rank]; 2]
        });
        let extremes = |a: [[usize; 2]; 2], b: [[usize; 2]; 2]| [a[0].min(b[0]), a[1].max(b[1])];
        let [[lowest, one], [highest, other]] = rank_group.reduce(wish, extremes)?;
        if lowest != highest {
            refuse!(
                Mismatch,
                "ranks {one} and {other} ask for different kinds of window; give all the same options"
            );
        }
        Ok(())
    }
}
