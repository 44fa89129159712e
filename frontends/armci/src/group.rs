//! Groups: each is an MPI communicator, by which the program's copies name it, and a Sateen team.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::Mutex;

use sateen::Team;

use crate::boundary::Status;
use crate::call::{Result, array, locked, natural, output};
use crate::job::{self, NOT_STARTED};
use crate::mpi::{self, Communicator, StoredGroup};

#[derive(Clone)]
pub struct Group {
    pub communicator: Communicator,
    pub team: Team,
}

struct Groups {
    all: BTreeMap<mpi::Handle, Group>,
    world: Group,
    /// `None` if this rank is outside it.
    default: Option<Group>,
}

static GROUPS: Mutex<Option<Groups>> = Mutex::new(None);

calls!(
    fn ARMCI_Group_create(count: c_int, members: *const c_int, group: *mut StoredGroup) {
        let parent = default()?.ok_or("this rank is not a member of the default group")?;
        store(parent.select(array(members, natural(count, "the size")?, "the list")?)?, group)
    }
    fn ARMCI_Group_create_child(
        count: c_int,
        members: *const c_int,
        group: *mut StoredGroup,
        parent: *const StoredGroup,
    ) {
        store(
            find(parent)?.select(array(members, natural(count, "the size")?, "the list")?)?,
            group,
        )
    }
    fn ARMCIX_Group_split(
        parent: *const StoredGroup,
        colour: c_int,
        key: c_int,
        group: *mut StoredGroup,
    ) -> Status {
        store(find(parent)?.split(colour, key)?, group)
    }
    fn ARMCIX_Group_dup(parent: *const StoredGroup, group: *mut StoredGroup) -> Status {
        store(find(parent)?.split(0, 0)?, group)
    }
    fn ARMCI_Group_free(group: *mut StoredGroup) {
        job::unless_forked(|| free(group))
    }

    fn ARMCI_Group_rank(group: *const StoredGroup, rank: *mut c_int) -> c_int {
        let mine = Communicator::load(group)?.rank;
        output(rank, mine, "the place for the rank").map(|()| mine < 0)
    }
    fn ARMCI_Group_size(group: *const StoredGroup, size: *mut c_int) {
        output(size, Communicator::load(group)?.size, "the place for the size")
    }
    fn ARMCI_Absolute_id(group: *const StoredGroup, rank: c_int) -> c_int {
        Ok(find(group)?.team.world_rank(natural(rank, "the rank")?)? as c_int)
    }

    fn ARMCI_Group_get_world(group: *mut StoredGroup) {
        store(Some(world()?), group)
    }
    fn ARMCI_Group_get_default(group: *mut StoredGroup) {
        store(default()?, group)
    }
    fn ARMCI_Group_set_default(group: *const StoredGroup) {
        let chosen = find_if_member(group)?;
        with_groups(|groups| groups.default = chosen)
    }
);

pub fn open(communicator: Communicator, team: Team) {
    let world = Group { communicator, team };
    let all = BTreeMap::from([(communicator.handle, world.clone())]);
    *locked(&GROUPS) = Some(Groups { all, default: Some(world.clone()), world });
}

/// The communicators stay, since the program may still free its groups.
pub fn close() {
    *locked(&GROUPS) = None;
}

fn with_groups<T>(act: impl FnOnce(&mut Groups) -> T) -> Result<T> {
    Ok(act(locked(&GROUPS).as_mut().ok_or(NOT_STARTED)?))
}

pub fn world() -> Result<Group> {
    with_groups(|groups| groups.world.clone())
}

fn default() -> Result<Option<Group>> {
    with_groups(|groups| groups.default.clone())
}

/// # Safety
/// `group` is null or an `ARMCI_Group`.
pub unsafe fn find(group: *const StoredGroup) -> Result<Group> {
    // SAFETY: as the caller promises.
    Ok(unsafe { find_if_member(group) }?.ok_or("this rank is not a member of the group")?)
}

/// # Safety
/// As for [`find`].
unsafe fn find_if_member(group: *const StoredGroup) -> Result<Option<Group>> {
    // SAFETY: as the caller promises.
    let stored = unsafe { Communicator::load(group) }?;
    match with_groups(|groups| groups.all.get(&stored.handle).cloned())? {
        None if stored.rank >= 0 => refuse!("the group has been freed, or was never created"),
        found => Ok(found),
    }
}

/// # Safety
/// `place` is null or room for an `ARMCI_Group`.
unsafe fn store(group: Option<Group>, place: *mut StoredGroup) -> Result<()> {
    // SAFETY: as the caller promises.
    unsafe { Communicator::store(group.map(|group| group.communicator), place) }
}

/// # Safety
/// `group` is null or an `ARMCI_Group`, of which no copy is used again.
unsafe fn free(group: *mut StoredGroup) -> Result<()> {
    // SAFETY: as the caller promises.
    let stored = unsafe { Communicator::load(group) }?;
    let mut is_ours_to_free = stored.rank >= 0;
    // SAFETY: as the caller promises.
    if job::is_running() && unsafe { find_if_member(group) }?.is_some() {
        let is_it = |group: &Group| group.communicator.handle == stored.handle;
        with_groups(|groups| {
            is_ours_to_free = !is_it(&groups.world);
            if is_ours_to_free {
                groups.all.remove(&stored.handle);
            }
            if groups.default.as_ref().is_some_and(is_it) {
                groups.default = Some(groups.world.clone());
            }
        })?;
    }
    // SAFETY: as the caller promises.
    unsafe {
        if is_ours_to_free {
            stored.free()?;
        }
        store(None, group)
    }
}

impl Group {
    /// The rank here of a rank of the world.
    pub fn rank_of(&self, world_rank: c_int) -> Result<usize> {
        match self.team.rank_of(job::world_rank(world_rank)?) {
            Some(rank) => Ok(rank),
            None => refuse!("world rank {world_rank} is not a member of the group"),
        }
    }

    /// The world ranks of the members.
    pub fn members(&self) -> impl Iterator<Item = usize> {
        (0..self.team.size()).flat_map(|rank| self.team.world_rank(rank))
    }

    /// With a negative colour, this rank joins none. Collective.
    fn split(&self, colour: c_int, key: c_int) -> Result<Option<Self>> {
        // The splits wait without serving each other's traffic, so all ranks meet first.
        self.communicator.barrier()?;
        let communicator = self.communicator.split(colour, key)?;
        let team = self.team.split(u64::try_from(colour).ok(), key.into())?;
        let Some(group) = team.map(|team| Self { communicator, team }) else { return Ok(None) };
        with_groups(|groups| groups.all.insert(communicator.handle, group.clone()))?;
        Ok(Some(group))
    }

    /// The group of these members, in this order. Collective; lists are equal or disjoint.
    fn select(&self, members: &[c_int]) -> Result<Option<Self>> {
        let Communicator { rank, size, .. } = self.communicator;
        if let Some(stranger) = members.iter().find(|member| !(0..size).contains(member)) {
            refuse!("the list names rank {stranger}, but the parent group has {size} ranks");
        }
        let group = match members.iter().position(|&member| member == rank) {
            Some(position) => self.split(members[0], position as c_int)?,
            None => self.split(-1, 0)?,
        };
        let wanted = members.iter().flat_map(|&member| self.team.world_rank(member as usize));
        if group.as_ref().is_some_and(|group| !group.members().eq(wanted)) {
            refuse!("the list repeats a rank, or not all of its ranks passed the same list");
        }
        Ok(group)
    }
}
