//! Barrier, broadcast, all-gather and all-reduce.

use std::ffi::{c_int, c_void};

use sateen::Layout;

use crate::arguments::{array, array_mut, extent, handle, on_all, rank_from};
use crate::element::{op_from, primitive_from, sateen_op, sateen_primitive};
use crate::team::sateen_team;

calls!(
    /// Returns once every member has called it. Collective. It completes no operation: flush first.
    fn sateen_barrier(team: *mut sateen_team) {
        handle(team, "team")?.team.barrier()
    }

    /// Copies `bytes` at `data` from the member `root` to all the others. Collective.
    fn sateen_broadcast(team: *mut sateen_team, data: *mut c_void, bytes: usize, root: c_int) {
        let team = &handle(team, "team")?.team;
        let (root, data) =
            on_all(team, || Ok((rank_from(root)?, extent(data.cast(), bytes, "data")?)))?;
        team.broadcast_bytes(root, data.as_ptr())
    }

    /// Puts the `bytes` at `mine` of every member into `all`, in rank order. Collective. `mine` may lie
    /// inside `all`.
    fn sateen_all_gather(
        team: *mut sateen_team,
        mine: *const c_void,
        bytes: usize,
        all: *mut c_void,
    ) {
        let team = &handle(team, "team")?.team;
        let (mine, mut all) = on_all(team, || {
            let mine = array(mine.cast(), bytes, "mine")?;
            Ok((mine, extent(all.cast::<u8>(), bytes.saturating_mul(team.size()), "all")?))
        })?;
        let gathered = team.all_gather_bytes(mine)?;
        all.as_mut().copy_from_slice(&gathered);
        Ok(())
    }

    /// Combines all members' `count` elements at `data` one by one, and leaves the result in each.
    /// Collective. Float results have the same bits on every member.
    fn sateen_all_reduce(
        team: *mut sateen_team,
        data: *mut c_void,
        count: usize,
        primitive: sateen_primitive,
        op: sateen_op,
    ) {
        let team = &handle(team, "team")?.team;
        let (data, primitive, op) = on_all(team, || {
            let primitive = primitive_from(primitive)?;
            let bytes = Layout::contiguous(primitive, count)?.bytes();
            Ok((array_mut(data.cast(), bytes, "data")?, primitive, op_from(op)?))
        })?;
        team.all_reduce_bytes(data, primitive, op)
    }
);
