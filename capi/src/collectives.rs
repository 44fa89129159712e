//! Collectives. Each is a line of [`Collective`], whose checks fail it on every member.

use std::ffi::{c_int, c_void};
use std::ptr::slice_from_raw_parts_mut;

use sateen::raw::{Collective, Combiner, Parts, refuse};
use sateen::{Result, Team};

use crate::arguments::{Output, array, extent, handle, null, rank_from};
use crate::constants::REDUCTION;
use crate::element::{op_from, primitive_from, sateen_op, sateen_primitive};
use crate::request::{sateen_request, track};
use crate::team::sateen_team;

/// Who gets which result of a reduction: a SATEEN_REDUCTION_* constant.
pub type sateen_reduction = u32;
/// As sateen_all_reduce.
pub const SATEEN_REDUCTION_ALL: sateen_reduction = 0x18_5a01;
/// As sateen_reduce.
pub const SATEEN_REDUCTION_ROOT: sateen_reduction = 0x18_5a02;
/// As sateen_scan.
pub const SATEEN_REDUCTION_SCAN: sateen_reduction = 0x18_5a03;
/// As sateen_exclusive_scan.
pub const SATEEN_REDUCTION_EXCLUSIVE_SCAN: sateen_reduction = 0x18_5a04;

/// Makes each of the `count` elements of `earlier` the combination of itself and that of `later`. It
/// must be associative, and may make no collective call.
pub type sateen_combine_function = Option<
    unsafe extern "C" fn(
        earlier: *mut c_void,
        later: *const c_void,
        count: usize,
        user: *mut c_void,
    ),
>;

/// `run` checks the pointer and the size.
#[inline(always)]
fn bytes_at(data: *const c_void, bytes: usize) -> *mut [u8] {
    slice_from_raw_parts_mut(data.cast_mut().cast(), bytes)
}

#[inline(always)]
fn reduction(
    kind: sateen_reduction,
    root: c_int,
    data: *mut c_void,
    count: usize,
    combiner: Combiner<'_>,
) -> Result<Collective<'_>> {
    let Some(bytes) = count.checked_mul(combiner.size()) else {
        refuse!(Argument, "{count} elements would overflow the size of any memory");
    };
    let data = bytes_at(data, bytes);
    Ok(match kind {
        SATEEN_REDUCTION_ALL => Collective::AllReduce { data, combiner },
        SATEEN_REDUCTION_ROOT => Collective::Reduce { root: rank_from(root)?, data, combiner },
        SATEEN_REDUCTION_SCAN => Collective::Scan { data, combiner, is_exclusive: false },
        SATEEN_REDUCTION_EXCLUSIVE_SCAN => Collective::Scan { data, combiner, is_exclusive: true },
        _ => return Err(REDUCTION.refusal(kind)),
    })
}

#[inline(always)]
fn built_in(
    kind: sateen_reduction,
    root: c_int,
    data: *mut c_void,
    count: usize,
    primitive: sateen_primitive,
    op: sateen_op,
) -> Result<Collective<'static>> {
    reduction(kind, root, data, count, Combiner::new(primitive_from(primitive)?, op_from(op)?)?)
}

/// Parts of `bytes` each, unless `sizes` gives them.
///
/// # Safety
/// `sizes` is null, or has an entry for each member for `'a`.
unsafe fn parts<'a>(
    team: &Team,
    bytes: usize,
    sizes: *const usize,
    name: &str,
) -> Result<Parts<'a>> {
    if sizes.is_null() {
        return Ok(Parts::Equal(bytes));
    }
    // SAFETY: as the caller promises.
    unsafe { array(sizes, team.size(), name) }.map(|sizes| Parts::Counts(sizes, 1))
}

/// # Safety
/// The C contract, until the request is finished.
unsafe fn start(
    team: *mut sateen_team,
    collective: Result<Collective<'static>>,
    request: *mut *mut sateen_request,
) -> Result<()> {
    // SAFETY: the C contract.
    unsafe {
        let refusal = Output::new(request, "request").err();
        let started = handle(team, "team")?.team.start(refusal.clone().map_or(collective, Err));
        refusal.map_or_else(|| track(Some(request), started), Err)
    }
}

calls!(
    /// Returns once every member has called it. Collective. It completes no operation: flush first.
    fn sateen_barrier(team: *mut sateen_team) {
        handle(team, "team")?.team.barrier()
    }

    /// Copies `bytes` at `data` from the member `root` to all the others. Collective.
    fn sateen_broadcast(team: *mut sateen_team, data: *mut c_void, bytes: usize, root: c_int) {
        let data = bytes_at(data, bytes);
        handle(team, "team")?
            .team
            .run(rank_from(root).map(|root| Collective::Broadcast { root, data }))
    }

    /// Puts the `bytes` at `mine` of every member into `all`, in rank order. Collective. `mine` may lie
    /// inside `all`.
    fn sateen_all_gather(
        team: *mut sateen_team,
        mine: *const c_void,
        bytes: usize,
        all: *mut c_void,
    ) {
        let (mine, all, parts) = (mine.cast(), all.cast(), Parts::Equal(bytes));
        handle(team, "team")?.team.run(Ok(Collective::AllGather { mine, all, parts }))
    }

    /// As sateen_all_gather, where member r gives `sizes[r]` bytes. The parts lie in `all` with no gaps.
    fn sateen_all_gather_unequal(
        team: *mut sateen_team,
        mine: *const c_void,
        all: *mut c_void,
        sizes: *const usize,
    ) {
        let (team, mine, all) = (&handle(team, "team")?.team, mine.cast(), all.cast());
        let parts = array(sizes, team.size(), "sizes").map(|sizes| Parts::Counts(sizes, 1));
        team.run(parts.map(|parts| Collective::AllGather { mine, all, parts }))
    }

    /// Puts the `bytes` at `mine` of every member into `all` at the member `root`, in rank order and
    /// with no gaps. Collective. Member r gives `sizes[r]` bytes; with NULL, all give as many. Only the
    /// root's `all` and `sizes` are used, and its `mine` may lie inside `all`.
    fn sateen_gather(
        team: *mut sateen_team,
        mine: *const c_void,
        bytes: usize,
        all: *mut c_void,
        sizes: *const usize,
        root: c_int,
    ) {
        let (team, mine, all) = (&handle(team, "team")?.team, bytes_at(mine, bytes), all.cast());
        team.run(rank_from(root).and_then(|root| {
            let sizes = if root == team.rank() { sizes } else { std::ptr::null() };
            Ok(Collective::Gather { root, mine, all, parts: parts(team, bytes, sizes, "sizes")? })
        }))
    }

    /// The reverse of sateen_gather.
    fn sateen_scatter(
        team: *mut sateen_team,
        all: *const c_void,
        sizes: *const usize,
        mine: *mut c_void,
        bytes: usize,
        root: c_int,
    ) {
        let (team, mine, all) = (&handle(team, "team")?.team, bytes_at(mine, bytes), all.cast());
        team.run(rank_from(root).and_then(|root| {
            let sizes = if root == team.rank() { sizes } else { std::ptr::null() };
            Ok(Collective::Scatter { root, all, parts: parts(team, bytes, sizes, "sizes")?, mine })
        }))
    }

    /// `source` and `target` have one part of `bytes` for each member, and do not overlap. Each part
    /// of the source goes to its member, where it becomes this rank's part of the target. Collective.
    fn sateen_all_to_all(
        team: *mut sateen_team,
        source: *const c_void,
        bytes: usize,
        target: *mut c_void,
    ) {
        let (source, target, each) = (source.cast(), target.cast(), Parts::Equal(bytes));
        handle(team, "team")?.team.run(Ok(Collective::AllToAll {
            source,
            sent: each,
            target,
            received: each,
        }))
    }

    /// As sateen_all_to_all, where the parts for member r have `sent[r]` and `received[r]` bytes.
    fn sateen_all_to_all_unequal(
        team: *mut sateen_team,
        source: *const c_void,
        sent: *const usize,
        target: *mut c_void,
        received: *const usize,
    ) {
        let (team, source, target) = (&handle(team, "team")?.team, source.cast(), target.cast());
        let parts = |sizes, name| array(sizes, team.size(), name).map(|it| Parts::Counts(it, 1));
        team.run(parts(sent, "sent").and_then(|sent| {
            Ok(Collective::AllToAll {
                source,
                sent,
                target,
                received: parts(received, "received")?,
            })
        }))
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
        handle(team, "team")?.team.run(built_in(
            SATEEN_REDUCTION_ALL,
            0,
            data,
            count,
            primitive,
            op,
        ))
    }

    /// As sateen_all_reduce, but only the `data` of the member `root` are written.
    fn sateen_reduce(
        team: *mut sateen_team,
        data: *mut c_void,
        count: usize,
        primitive: sateen_primitive,
        op: sateen_op,
        root: c_int,
    ) {
        handle(team, "team")?.team.run(built_in(
            SATEEN_REDUCTION_ROOT,
            root,
            data,
            count,
            primitive,
            op,
        ))
    }

    /// Leaves in each member's `data` the combination of those of the ranks up to its own. Collective.
    fn sateen_scan(
        team: *mut sateen_team,
        data: *mut c_void,
        count: usize,
        primitive: sateen_primitive,
        op: sateen_op,
    ) {
        handle(team, "team")?.team.run(built_in(
            SATEEN_REDUCTION_SCAN,
            0,
            data,
            count,
            primitive,
            op,
        ))
    }

    /// As sateen_scan, without a member's own. Rank 0's `data` stay as they are.
    fn sateen_exclusive_scan(
        team: *mut sateen_team,
        data: *mut c_void,
        count: usize,
        primitive: sateen_primitive,
        op: sateen_op,
    ) {
        let kind = SATEEN_REDUCTION_EXCLUSIVE_SCAN;
        handle(team, "team")?.team.run(built_in(kind, 0, data, count, primitive, op))
    }

    /// Any of those four, by the caller's `function` on elements of `size` bytes. It meets the members'
    /// elements in rank order, unless `commutes` is not 0, which makes long reductions faster. `root`
    /// matters only to SATEEN_REDUCTION_ROOT.
    fn sateen_reduce_with(
        team: *mut sateen_team,
        kind: sateen_reduction,
        data: *mut c_void,
        count: usize,
        size: usize,
        function: sateen_combine_function,
        user: *mut c_void,
        commutes: c_int,
        root: c_int,
    ) {
        let combine = |earlier: &mut [u8], later: &[u8]| {
            function.inspect(|it| {
                it(earlier.as_mut_ptr().cast(), later.as_ptr().cast(), later.len() / size, user)
            });
        };
        let combiner = function
            .ok_or_else(|| null("function"))
            .and_then(|_| Combiner::function(size, commutes != 0, &combine));
        handle(team, "team")?
            .team
            .run(combiner.and_then(|it| reduction(kind, root, data, count, it)))
    }

    /// Starts a barrier. It takes its turn among the team's collectives now, and goes on while the
    /// caller computes.
    fn sateen_start_barrier(team: *mut sateen_team, request: *mut *mut sateen_request) {
        start(team, Ok(Collective::Barrier), request)
    }

    /// Starts an all-reduce likewise. `data` belong to it until the request is finished, which also
    /// reports a bad argument.
    fn sateen_start_all_reduce(
        team: *mut sateen_team,
        data: *mut c_void,
        count: usize,
        primitive: sateen_primitive,
        op: sateen_op,
        request: *mut *mut sateen_request,
    ) {
        start(team, built_in(SATEEN_REDUCTION_ALL, 0, data, count, primitive, op), request)
    }

    /// Sends each of `count` records of `size` bytes to the member `owners[i]`, and gives this rank's
    /// own: by ascending sender, and in each sender's order. Collective; it needs no set-up, and no
    /// member need know who sends to it.
    ///
    /// As with getline, `*received` is NULL or from malloc, with room for `*capacity` records. It is
    /// replaced if that is too little, and the caller frees it. It may not be `records`.
    fn sateen_sparse_exchange(
        team: *mut sateen_team,
        records: *const c_void,
        count: usize,
        size: usize,
        owners: *const c_int,
        received: *mut *mut c_void,
        capacity: *mut usize,
        received_count: *mut usize,
    ) {
        let team = &handle(team, "team")?.team;
        let arguments = || {
            Output::new(received, "received").and(Output::new(capacity, "capacity"))?;
            Output::new(received_count, "received_count")?;
            extent(records.cast::<u8>(), count.saturating_mul(size), "records")?;
            if count != 0 && records == *received {
                refuse!(Argument, "`*received` is `records`; use two buffers, and swap them");
            }
            Ok((records.cast(), size, array(owners, count, "owners")?))
        };
        let room = |count: usize| {
            if count > if (*received).is_null() { 0 } else { *capacity } {
                let grown = count + count / 8;
                let memory = libc::malloc(grown.saturating_mul(size));
                if memory.is_null() {
                    refuse!(System, "there is no memory for {count} records of {size} bytes");
                }
                libc::free(received.replace(memory));
                *capacity = grown;
            }
            Ok((*received).cast())
        };
        team.exchange_bytes(arguments(), room).map(|count| *received_count = count)
    }
);
