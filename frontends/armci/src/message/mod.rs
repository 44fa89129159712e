//! Two-sided messages, barriers and broadcasts.

mod reduce;

use std::ffi::{c_int, c_void};

use crate::boundary::fail;
use crate::call::{Result, array, buffer, natural, output};
use crate::group::{self, Group};
use crate::job::{place, world_rank};
use crate::mpi::{self, StoredGroup};

/// The values of `armci_scope_e`. Each rank is a node, and so a master.
const ALL: c_int = 0;
const NODE: c_int = 1;
const MASTERS: c_int = 2;

calls!(
    fn armci_msg_me() -> c_int {
        place().map(|(rank, _)| rank)
    }
    fn armci_msg_nproc() -> c_int {
        place().map(|(_, size)| size)
    }
    fn armci_msg_abort(code: c_int) {
        abort(code)
    }
    fn armci_timer() -> f64 {
        Ok(mpi::time())
    }

    fn armci_msg_snd(tag: c_int, data: *const u8, bytes: c_int, to: c_int) {
        world_rank(to)?;
        let communicator = group::world()?.communicator;
        communicator.send(array(data, natural(bytes, "the length")?, "the message")?, to, tag)
    }
    // A negative rank stands for any, as MPI_ANY_SOURCE does.
    fn armci_msg_rcv(
        tag: c_int,
        data: *mut c_void,
        room: c_int,
        received: *mut c_int,
        from: c_int,
    ) {
        receive(tag, (data, room), received, (from >= 0).then_some(from)).map(drop)
    }
    fn armci_msg_rcvany(tag: c_int, data: *mut c_void, room: c_int, received: *mut c_int) -> c_int {
        receive(tag, (data, room), received, None)
    }
    fn armci_msg_bintree(
        scope: c_int,
        root: *mut c_int,
        parent: *mut c_int,
        left: *mut c_int,
        right: *mut c_int,
    ) {
        let mut places = [root, parent, left, right].into_iter().zip(tree(scope)?);
        places.try_for_each(|(place, rank)| output(place, rank, "the place for a rank"))
    }

    fn armci_msg_barrier() {
        group::world()?.communicator.barrier()
    }
    fn armci_msg_group_barrier(group: *const StoredGroup) {
        group::find(group)?.communicator.barrier()
    }

    fn armci_msg_bcast(data: *mut c_void, bytes: c_int, root: c_int) {
        broadcast(ALL, (data, bytes), root, &group::world()?)
    }
    fn armci_msg_brdcst(data: *mut c_void, bytes: c_int, root: c_int) {
        broadcast(ALL, (data, bytes), root, &group::world()?)
    }
    fn armci_msg_bcast_scope(scope: c_int, data: *mut c_void, bytes: c_int, root: c_int) {
        broadcast(scope, (data, bytes), root, &group::world()?)
    }
    fn armci_msg_group_bcast_scope(
        scope: c_int,
        data: *mut c_void,
        bytes: c_int,
        root: c_int,
        group: *const StoredGroup,
    ) {
        broadcast(scope, (data, bytes), root, &group::find(group)?)
    }
    fn armci_msg_clus_brdcst(data: *mut c_void, bytes: c_int) {
        broadcast(NODE, (data, bytes), place()?.0, &group::world()?)
    }
    fn armci_grp_clus_brdcst(
        data: *mut c_void,
        bytes: c_int,
        first: c_int,
        count: c_int,
        group: *const StoredGroup,
    ) {
        broadcast_in_cluster((data, bytes), first, count, &group::find(group)?)
    }
);

/// An address and a length in bytes.
type Data = (*mut c_void, c_int);

fn checked((data, bytes): Data) -> Result<Data> {
    Ok((buffer(data, natural(bytes, "the length")?, "the buffer")?, bytes))
}

/// Whether the scope holds more than the caller.
fn is_shared(scope: c_int) -> Result<bool> {
    match scope {
        ALL | MASTERS => Ok(true),
        NODE => Ok(false),
        _ => refuse!("the scope is {scope}, which is none of the SCOPE_ constants"),
    }
}

fn abort(code: c_int) -> Result<()> {
    fail("armci_msg_abort", &format_args!("the program gave up with code {code}"), code)
}

/// The root, and this rank's parent and two children.
fn tree(scope: c_int) -> Result<[c_int; 4]> {
    let (rank, size) = place()?;
    if !is_shared(scope)? {
        return Ok([rank, -1, -1, -1]);
    }
    let child = |which| Some(2 * rank + which).filter(|&child| child < size).unwrap_or(-1);
    Ok([0, (rank - 1).div_euclid(2), child(1), child(2)])
}

/// Returns the sender.
///
/// # Safety
/// ARMCI's contract.
unsafe fn receive(
    tag: c_int,
    room: Data,
    received: *mut c_int,
    from: Option<c_int>,
) -> Result<c_int> {
    from.map(world_rank).transpose()?;
    // SAFETY: as the caller promises.
    unsafe {
        let (sender, bytes) = group::world()?.communicator.receive(checked(room)?, from, tag)?;
        if let Some(received) = received.as_mut() {
            *received = bytes;
        }
        Ok(sender)
    }
}

/// # Safety
/// ARMCI's contract.
unsafe fn broadcast(scope: c_int, data: Data, world_root: c_int, group: &Group) -> Result<()> {
    let (data, bytes) = checked(data)?;
    if !is_shared(scope)? {
        return Ok(());
    }
    // SAFETY: as the caller promises.
    unsafe { group.communicator.broadcast(data, bytes, group.rank_of(world_root)? as c_int) }
}

/// From the group rank `first` to the `count` ranks that start with it.
///
/// # Safety
/// ARMCI's contract.
unsafe fn broadcast_in_cluster(
    data: Data,
    first: c_int,
    count: c_int,
    group: &Group,
) -> Result<()> {
    let ((data, bytes), mpi::Communicator { rank, size, .. }) =
        (checked(data)?, group.communicator);
    if first < 0 || count < 0 || count > size - first {
        refuse!("{count} ranks from rank {first} do not lie within a group of {size}");
    }
    let inside = (first..first + count).contains(&rank);
    group.communicator.barrier()?;
    let cluster = group.communicator.split(if inside { first } else { -1 }, rank)?;
    if !inside {
        return Ok(());
    }
    // SAFETY: as the caller promises, and nobody else has the cluster's communicator.
    unsafe { cluster.broadcast(data, bytes, 0).and_then(|()| cluster.free()) }
}
