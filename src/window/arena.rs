//! The one memfd that a window's ranks on a host map: a header for each, with its stripe locks, a
//! lock area for each, and the pieces that are allocated. Only these ranks hear of each other's sizes.

use std::sync::Arc;

use sateen_transport::shared::{FileHandle, Pages, SharedMemory};
use sateen_transport::{Atomicity, Error, Result, Segment, host, refuse};

use super::lock_nodes::AREA_BYTES;
use crate::team::{Messenger, RankGroup};

const HEADER_BYTES: usize = Segment::LOCK_BYTES.next_multiple_of(128);

/// A member's offsets in an arena.
#[derive(Clone, Copy)]
pub(super) struct ArenaEntry {
    /// In the team.
    pub(super) rank: usize,
    header: usize,
    lock_area: usize,
    start: usize,
    bytes: usize,
}

pub(super) struct Arena {
    memory: Arc<SharedMemory>,
    /// Of the members that share memory with this one, by ascending rank.
    pub(super) places: Vec<ArenaEntry>,
}

impl Arena {
    /// The first of the ranks that share memory creates their arena, with `bytes` for this rank,
    /// and the others open it. Collective.
    pub(super) fn map(
        rank_group: &RankGroup<impl Messenger>,
        bytes: usize,
        sparse: bool,
    ) -> Result<Self> {
        let plan = rank_group.all_gather_on_host(bytes).and_then(|sizes| {
            require_memory(&sizes, sparse)?;
            let members = rank_group.on_host().iter().copied().zip(sizes);
            let members: Vec<_> = members.filter(|&(rank, _)| shares(rank_group, rank)).collect();
            Ok(plan(&members))
        });
        let pieces = plan.iter().flat_map(|plan| &plan.0).map(|place| place.bytes);
        let small = sparse || pieces.sum::<usize>() < SharedMemory::HUGE_PAGE;
        let make = |pages| {
            share(rank_group, plan.as_ref().map(|plan| plan.1).map_err(Error::clone), pages)
        };
        let mut memory = make(if small { Pages::Small } else { Pages::Reserved });
        let refused = match (&memory, &plan) {
            (Ok(Some(memory)), Ok((places, _))) => {
                !small && !commit(memory, places, rank_group.rank)
            }
            _ => false,
        };
        let vote = memory.as_ref().map(|_| u8::from(refused)).map_err(Error::clone);
        if rank_group.reduce(vote, u8::max)? != 0 {
            // A host where no rank was refused keeps its pages.
            memory = rank_group.all_gather_on_host(u8::from(refused)).and_then(|votes| {
                if !votes.contains(&1) {
                    return memory;
                }
                drop(memory);
                make(if small { Pages::Small } else { Pages::Transparent })
            });
            rank_group.all_succeed(memory.as_ref().map(drop).map_err(Error::clone))?;
        }
        let Some(mut memory) = memory? else {
            refuse!(Protocol, "this host's first rank made no shared memory and gave no reason")
        };
        memory.close_file();
        Ok(Self { memory: Arc::new(memory), places: plan?.0 })
    }

    pub(super) fn lock_area(&self, place: ArenaEntry) -> Segment {
        let area = ArenaEntry { start: place.lock_area, bytes: AREA_BYTES, ..place };
        self.piece(area, Atomicity::Words)
    }

    /// `place` is one of this arena's.
    pub(super) fn piece(&self, place: ArenaEntry, atomicity: Atomicity) -> Segment {
        let at = |offset| self.memory.start().wrapping_add(offset);
        // SAFETY: `plan` put the aligned header and piece inside the zeroed mapping, which the
        // segment keeps alive.
        unsafe {
            Segment::new(
                at(place.start),
                place.bytes,
                at(place.header),
                atomicity,
                self.memory.clone(),
            )
        }
    }
}

fn shares(rank_group: &RankGroup<impl Messenger>, rank: usize) -> bool {
    rank_group.runtime.shares_memory_with(rank_group.world_ranks[rank])
}

/// Creates the arena's memory, or opens the creator's. Collective on the host.
fn share(
    rank_group: &RankGroup<impl Messenger>,
    bytes: Result<usize>,
    pages: Pages,
) -> Result<Option<SharedMemory>> {
    let first = rank_group.on_host().iter().position(|&rank| shares(rank_group, rank)).unwrap_or(0);
    let creator = rank_group.on_host()[first];
    let created = bytes.clone().and_then(|bytes| {
        (creator == rank_group.rank).then(|| SharedMemory::create(bytes, pages)).transpose()
    });
    let handle = created.iter().flatten().next().map(SharedMemory::handle);
    let handles = rank_group.all_gather_on_host(handle.unwrap_or_default());
    match (created?, handles?[first]) {
        (None, handle) if handle != FileHandle::default() => {
            let opened = SharedMemory::open(&handle, bytes?, pages);
            opened
                .map(Some)
                .map_err(|e| rank_group.runtime.attribute_error(rank_group.world_ranks[creator], e))
        }
        // A creator with no memory to offer tells why itself.
        (created, _) => Ok(created),
    }
}

/// Each rank commits its own parts, which so lie on its NUMA node. Only reserved huge pages are
/// committed, and none may be touched before, so that includes the whole lock area.
fn commit(memory: &SharedMemory, places: &[ArenaEntry], rank: usize) -> bool {
    places.iter().filter(|place| place.rank == rank).all(|place| {
        memory.commit(place.header..place.header + HEADER_BYTES)
            && memory.commit(place.lock_area..place.lock_area + AREA_BYTES)
            && memory.commit(place.start..place.start + place.bytes)
    })
}

/// `sizes` are those of all the host's pieces.
fn require_memory(sizes: &[usize], sparse: bool) -> Result<()> {
    let wanted: u128 = sizes.iter().map(|&bytes| bytes as u128).sum();
    if wanted > 1 << 62 {
        refuse!(Argument, "{wanted} bytes on one host exceed the address space");
    }
    if let (false, Err(limit)) = (sparse, host::check_memory(host::Need::Host(wanted))) {
        refuse!(System, "{wanted} bytes exceed {limit}; ask for less, or for a sparse window");
    }
    Ok(())
}

/// The place of each member, given by rank and size, and the arena's size.
fn plan(members: &[(usize, usize)]) -> (Vec<ArenaEntry>, usize) {
    let mut end = members.len() * (HEADER_BYTES + AREA_BYTES);
    let places = members.iter().enumerate().map(|(index, &(rank, bytes))| {
        // Pieces share no page, so that each can lie on its owner's NUMA node.
        let huge = bytes >= SharedMemory::HUGE_PAGE;
        let page = if huge { SharedMemory::HUGE_PAGE } else { rustix::param::page_size() };
        let start = end.next_multiple_of(page);
        end = start + bytes;
        let lock_area = members.len() * HEADER_BYTES + index * AREA_BYTES;
        ArenaEntry { rank, header: index * HEADER_BYTES, lock_area, start, bytes }
    });
    (places.collect(), end)
}
