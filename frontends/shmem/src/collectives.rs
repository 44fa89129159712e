//! Collectives on teams and on active sets. An active set becomes a team at its first use, so its work
//! arrays are never touched.

use std::ffi::{c_int, c_long};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ptr::slice_from_raw_parts_mut;

use sateen::raw::{Buffer, Collective, Combiner, Parts, transfer};
use sateen::{Layout, Team};

use crate::call::{Result, buffer, locked, natural};
use crate::family::{Call, EXCLUSIVE, INCLUSIVE, Kind, Operation, UNEQUAL};
use crate::job::{Job, running};
use crate::team::TeamHandle;

const ACTIVE_SET: TeamHandle = 3;
/// From this size of a part, sparing a copy is worth a second barrier.
const MIN_PULLED_BYTES: usize = 2 << 10;

/// As in `families.c`.
#[repr(C)]
struct Group {
    team: TeamHandle,
    /// Start, logarithm of the stride, and size.
    set: [c_int; 3],
}

unsafe extern "C" {
    fn combine_long_doubles(operation: Operation, left: *mut u8, right: *const u8, bytes: usize);
}

fn active_set(job: &Job, set @ [start, log_stride, size]: [c_int; 3]) -> Result<&Team> {
    let world = &job.world.members;
    if start == 0 && (log_stride == 0 || size == 1) && size as usize == world.size() {
        return Ok(world);
    }
    if let Some(team) = locked(&job.active_sets).get(&set) {
        return Ok(team);
    }
    let [first, shift, count] = [
        natural(start, "PE_start")?,
        natural(log_stride, "logPE_stride")?.min(31),
        natural(size, "PE_size")?,
    ];
    if count == 0 || first + ((count - 1) << shift) >= world.size() {
        refuse!(
            "the active set ({start}, {log_stride}, {size}) does not lie among {} PEs",
            world.size()
        );
    }
    let pes: Vec<_> = (0..count).map(|index| first + (index << shift)).collect();
    if !pes.contains(&world.rank()) {
        refuse!(
            "this PE is not in the active set ({start}, {log_stride}, {size}); only its members call"
        );
    }
    // Threads may make different sets at once.
    let tag = BuildHasherDefault::<DefaultHasher>::default().hash_one(set) as u32;
    let team = Box::leak(Box::new(world.from_ranks(&pes, tag)?));
    locked(&job.active_sets).insert(set, team);
    Ok(team)
}

impl Group {
    /// Gives the status of `act` on its team.
    ///
    /// # Safety
    /// As for [`Job::team`].
    #[inline(always)]
    unsafe fn run(&self, act: impl FnOnce(&Team) -> Result<()>) -> Result<c_int> {
        let job = running()?;
        let team = match self.team {
            ACTIVE_SET => Some(active_set(job, self.set)?),
            // SAFETY: as the caller promises.
            handle => unsafe { job.team(handle) }.map(|team| &team.members),
        };
        team.map_or(Ok(-1), |team| act(team).map(|()| 0))
    }
}

/// # Safety
/// Each is null or has `bytes`.
#[inline(always)]
unsafe fn copy(dest: *mut u8, source: *const u8, bytes: usize) -> Result<()> {
    let (dest, source) = (buffer(dest, bytes, "dest")?, buffer(source, bytes, "source")?);
    if dest != source {
        // SAFETY: as the caller promises.
        unsafe { dest.copy_from(source, bytes) };
    }
    Ok(())
}

/// If the members share the memory of `source`, runs `pull` between two barriers with a way to each
/// member's, and returns true. All members decide alike.
fn pull_from(
    team: &Team,
    (source, bytes): (*const u8, usize),
    pull: impl FnOnce(&dyn Fn(usize) -> *const u8) -> Result<()>,
) -> Result<bool> {
    let Some((area, offset)) = running()?.memory.find(source, bytes) else { return Ok(false) };
    let of = |member| area.pointer(offset, team.world_rank(member).ok()?).ok()?;
    if !(0..team.size()).all(|member| of(member).is_some()) {
        return Ok(false);
    }
    team.barrier()?;
    pull(&|member| of(member).map_or(std::ptr::null(), <*mut u8>::cast_const))?;
    Ok(team.barrier().map(|()| true)?)
}

calls!(
    fn shmem_barrier_all() {
        let job = running()?;
        job.default.quiet()?;
        Ok(job.world.members.barrier()?)
    }

    fn shmem_sync_all() {
        Ok(running()?.world.members.barrier()?)
    }

    fn shmem_team_sync(team: TeamHandle) -> c_int {
        Group { team, set: [0; 3] }.run(|team| Ok(team.barrier()?))
    }

    fn shmem_barrier(start: c_int, log_stride: c_int, size: c_int, _sync: *mut c_long) {
        let job = running()?;
        job.default.quiet()?;
        Ok(active_set(job, [start, log_stride, size])?.barrier()?)
    }

    fn shmem_sync(start: c_int, log_stride: c_int, size: c_int, _sync: *mut c_long) {
        Ok(active_set(running()?, [start, log_stride, size])?.barrier()?)
    }

    fn family_broadcast(group: &Group, dest: *mut u8, source: *mut u8, count: usize, root: c_int, call: &Call) -> c_int [as call] {
        group.run(|team| {
            let (root, bytes) = (natural(root, "PE_root")?, call.bytes(count)?);
            let is_root = root == team.rank();
            let wants = !is_root || group.team != ACTIVE_SET;
            let pull = |of: &dyn Fn(usize) -> *const u8| if wants { copy(dest, of(root), bytes) } else { Ok(()) };
            if bytes >= MIN_PULLED_BYTES && root < team.size() && pull_from(team, (source, bytes), pull)? {
                return Ok(());
            }
            team.broadcast_bytes(root, slice_from_raw_parts_mut(if is_root { source } else { dest }, bytes))?;
            if is_root && wants { copy(dest, source, bytes) } else { Ok(()) }
        })
    }

    fn family_collect(group: &Group, dest: *mut u8, source: *const u8, count: usize, call: &Call) -> c_int [as call] {
        group.run(|team| {
            let bytes = call.bytes(count)?;
            let sizes = call.has(UNEQUAL).then(|| team.all_gather(&[bytes])).transpose()?;
            let parts = sizes.as_ref().map_or(Parts::Equal(bytes), |sizes| Parts::Counts(sizes, 1));
            Ok(team.run(Ok(Collective::AllGather { mine: source, all: dest, parts }))?)
        })
    }

    fn family_alltoall(
        group: &Group,
        dest: *mut u8,
        source: *const u8,
        dest_stride: isize,
        source_stride: isize,
        count: usize,
        call: &Call,
    ) -> c_int [as call] {
        group.run(|team| {
            let (part, all) = (Parts::Equal(call.bytes(count)?), count * team.size());
            let run = |source, target| team.run(Ok(Collective::AllToAll { source, sent: part, target, received: part }));
            let bytes = call.bytes(all)?;
            if dest_stride == 1 && source_stride == 1 && dest.addr().abs_diff(source.addr()) >= bytes {
                let (each, own) = (count * call.size(), team.rank());
                let pull = |of: &dyn Fn(usize) -> *const u8| {
                    (own..team.size()).chain(0..own).try_for_each(|member| {
                        copy(buffer(dest, 1, "dest")?.add(member * each), of(member).add(own * each), each)
                    })
                };
                let is_pulled = each >= MIN_PULLED_BYTES && pull_from(team, (source, bytes), pull)?;
                return if is_pulled { Ok(()) } else { Ok(run(source, dest)?) };
            }
            let layout = |stride| Layout::vector(call.bits(), all, 1, stride as i64);
            let mut packed = Vec::<u8>::new();
            packed.try_reserve_exact(2 * bytes)?;
            let (sent, received) = (packed.as_mut_ptr(), packed.as_mut_ptr().add(bytes));
            transfer(Buffer::new(source).with_layout(&layout(source_stride)?), Buffer::new(sent), None)?;
            run(sent, received)?;
            Ok(transfer(Buffer::new(received), Buffer::new(dest).with_layout(&layout(dest_stride)?), None)?)
        })
    }

    fn family_reduce(group: &Group, dest: *mut u8, source: *const u8, count: isize, call: &Call) -> c_int [as call] {
        group.run(|team| {
            let bytes = call.bytes(natural(count as i64, "the count")?)?;
            let long_doubles = |left: &mut [u8], right: &[u8]| {
                combine_long_doubles(call.operation, left.as_mut_ptr(), right.as_ptr(), right.len())
            };
            let combiner = match call.kind {
                Kind::LongDouble => Combiner::function(call.size(), true, &long_doubles),
                _ => Combiner::new(call.primitive(), call.op()),
            }?;
            copy(dest, source, bytes)?;
            let (data, is_exclusive) = (slice_from_raw_parts_mut(dest, bytes), call.has(EXCLUSIVE));
            team.run(Ok(match call.has(INCLUSIVE | EXCLUSIVE) {
                true => Collective::Scan { data, combiner, is_exclusive },
                false => Collective::AllReduce { data, combiner },
            }))?;
            if is_exclusive && team.rank() == 0 && bytes != 0 {
                dest.write_bytes(0, bytes);
            }
            Ok(())
        })
    }
);
