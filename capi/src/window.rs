//! Making, querying and freeing windows.

use std::ffi::{c_int, c_void};

use sateen::device::Buffer;
use sateen::raw::refuse;
use sateen::{Atomicity, Result, Window, WindowOptions};

use crate::arguments::{Output, extent, handle, on_all, rank_from, take};
use crate::constants::WINDOW_FLAGS;
use crate::context::sateen_context;
use crate::device::sateen_queue;
use crate::held_locks::HeldLocks;
use crate::team::sateen_team;

/// A window flag: allow more than the host's memory, of which little will be touched.
pub const SATEEN_WINDOW_SPARSE: u64 = 0x0400_0001;
/// A window flag: give up program order on the same bytes; fences, flushes and signals still order.
pub const SATEEN_WINDOW_RELAXED_ORDER: u64 = 0x0800_0002;
/// A window flag, and the default atomicity: locks, for every primitive, operation and alignment.
pub const SATEEN_WINDOW_ATOMICITY_LOCKS: u64 = 0x1000_0004;
/// A window flag: the CPU's lock-free instructions, on aligned elements of at most 8 bytes.
pub const SATEEN_WINDOW_ATOMICITY_WORDS: u64 = 0x2000_0008;
/// A window flag: the libfabric provider's atomics, on aligned elements, for what they do exactly.
pub const SATEEN_WINDOW_ATOMICITY_PROVIDER: u64 = 0x4000_0010;

/// A handle to one piece of memory at each rank of a team, bound to a context. One context's
/// operations on the same bytes take effect in program order. Accumulates and scalar atomics on an
/// element are atomic against each other; puts are not.
pub struct sateen_window {
    pub(crate) window: Window,
    pub(crate) locks: HeldLocks,
    /// False in a handle from `sateen_window_on`.
    closes_window: bool,
}

impl From<Window> for sateen_window {
    fn from(window: Window) -> Self {
        Self { window, locks: HeldLocks::default(), closes_window: true }
    }
}

fn options_from(flags: u64) -> Result<WindowOptions> {
    let known = [
        SATEEN_WINDOW_SPARSE,
        SATEEN_WINDOW_RELAXED_ORDER,
        SATEEN_WINDOW_ATOMICITY_LOCKS,
        SATEEN_WINDOW_ATOMICITY_WORDS,
        SATEEN_WINDOW_ATOMICITY_PROVIDER,
    ];
    let [sparse, relaxed_order, atomicities @ ..] = WINDOW_FLAGS.split(flags, known)?;
    let atomicity = match atomicities {
        [_, false, false] => Atomicity::Locks,
        [false, true, false] => Atomicity::Words,
        [false, false, true] => Atomicity::Provider,
        _ => refuse!(Argument, "flags {flags:#x} ask for several atomicities; choose one"),
    };
    Ok(WindowOptions::new().atomicity(atomicity).sparse(sparse).relaxed_order(relaxed_order))
}

calls!(
    /// Allocates `bytes` of zeroed, page-aligned memory at each rank, and gives this rank's in `base`.
    /// Collective. Sizes may differ by rank, and may be 0. All ranks pass the same SATEEN_WINDOW_*
    /// flags; 0 gives the defaults.
    fn sateen_window_allocate(
        team: *mut sateen_team,
        bytes: usize,
        flags: u64,
        base: *mut *mut c_void,
        out: *mut *mut sateen_window,
    ) {
        let team = &handle(team, "team")?.team;
        let (options, base, out) = on_all(team, || {
            Ok((options_from(flags)?, Output::new(base, "base")?, Output::new(out, "out")?))
        })?;
        let window = options.allocate(team, bytes)?;
        base.set(window.local().as_ptr().cast());
        out.give(window.into());
        Ok(())
    }

    /// As sateen_window_allocate, over the caller's `bytes` at `base`, which stay valid until the
    /// window is freed without an error, or the job is finalised. Other ranks never map such memory, so
    /// an allocated window is quicker within a host.
    fn sateen_window_create(
        team: *mut sateen_team,
        base: *mut c_void,
        bytes: usize,
        flags: u64,
        out: *mut *mut sateen_window,
    ) {
        let team = &handle(team, "team")?.team;
        let (options, out, _) = on_all(team, || {
            Ok((
                options_from(flags)?,
                Output::new(out, "out")?,
                extent(base.cast::<u8>(), bytes, "base")?,
            ))
        })?;
        options.over(team, base.cast(), bytes).map(|window| out.give(window.into()))
    }

    /// As sateen_window_create, over the first `bytes` at a CUDA pointer or in a cl_mem. Other ranks
    /// may call sateen_window_create instead. Operations on the piece are ordered on `queue` as they
    /// arrive, so they wait for the kernels that are already there.
    fn sateen_window_create_on_device(
        team: *mut sateen_team,
        queue: *mut sateen_queue,
        memory: *mut c_void,
        bytes: usize,
        flags: u64,
        out: *mut *mut sateen_window,
    ) {
        let team = &handle(team, "team")?.team;
        let (options, out, buffer) = on_all(team, || {
            let (options, out) = (options_from(flags)?, Output::new(out, "out")?);
            Ok((
                options,
                out,
                Buffer::<u8>::from_handle(&handle(queue, "queue")?.queue, memory, bytes)?,
            ))
        })?;
        options.on_device(team, &buffer).map(|window| out.give(window.into()))
    }

    /// Gives another handle to the window, whose operations go through `context`. Not collective.
    fn sateen_window_on(
        window: *mut sateen_window,
        context: *mut sateen_context,
        out: *mut *mut sateen_window,
    ) {
        let window = handle(window, "window")?.window.on(&handle(context, "context")?.context)?;
        let handle = sateen_window { closes_window: false, ..window.into() };
        Output::new(out, "out").map(|out| out.give(handle))
    }

    /// Gives the size of the piece of `rank`.
    fn sateen_window_size(window: *const sateen_window, rank: c_int, bytes: *mut usize) {
        let size = handle(window, "window")?.window.bytes(rank_from(rank)?)?;
        Output::new(bytes, "bytes").map(|out| out.set(size))
    }

    /// Gives the first byte of the piece of `rank` if this process maps it, or else NULL. It maps its
    /// own, and in an allocated window those on the same host. Loads and stores through the pointer are
    /// neither atomic nor ordered.
    fn sateen_window_direct_pointer(
        window: *const sateen_window,
        rank: c_int,
        base: *mut *mut c_void,
    ) {
        let start = handle(window, "window")?.window.direct_pointer(rank_from(rank)?)?;
        Output::new(base, "base").map(|out| out.set(start.unwrap_or_default().cast()))
    }

    /// Releases the handle's locks, completes its operations and frees it, even if a peer has failed.
    /// For the handle from sateen_window_allocate or sateen_window_create this is collective, and
    /// closes the window: other handles then refuse operations.
    fn sateen_window_free(window: *mut sateen_window) {
        let sateen_window { window, locks, closes_window } = *take(window, "window")?;
        let released = locks.release_all(&window);
        released.and(if closes_window {
            window.free()
        } else {
            sateen::raw::Stop::NEVER.during(|| window.flush_all())
        })
    }
);
