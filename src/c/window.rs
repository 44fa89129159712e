//! Making, querying and freeing windows.

use std::ffi::{c_int, c_void};

use sateen_transport::{Atomicity, Result, refuse};

use super::arguments::{Output, extent, handle, rank_from, take};
use super::context::sateen_context;
use super::device::sateen_queue;
use super::lock::HeldLocks;
use super::status::boundary;
use super::team::sateen_team;
use crate::device::{Buffer, piece::segment_of};
use crate::window::create::PieceSource;
use crate::{Window, WindowOptions};

/// A window flag: allow more than the host's memory, of which little will be touched.
pub const SATEEN_WINDOW_SPARSE: u64 = 1;
/// A window flag: give up program order on the same bytes; fences, flushes and signals still order.
pub const SATEEN_WINDOW_RELAXED_ORDER: u64 = 2;
/// A window flag, and the default atomicity: locks, for every primitive, operation and alignment.
pub const SATEEN_WINDOW_ATOMICITY_LOCKS: u64 = 4;
/// A window flag: the CPU's lock-free instructions, on aligned elements of at most 8 bytes.
pub const SATEEN_WINDOW_ATOMICITY_WORDS: u64 = 8;
/// A window flag: the libfabric provider's atomics, on aligned elements, for what they do exactly.
pub const SATEEN_WINDOW_ATOMICITY_PROVIDER: u64 = 16;

/// A handle to one piece of memory at each rank of a team, bound to a context. One context's
/// operations on the same bytes take effect in program order. Accumulates and scalar atomics on an
/// element are atomic against each other; puts are not.
pub struct sateen_window {
    pub(super) window: Window,
    pub(super) locks: HeldLocks,
    /// False in a handle from `sateen_window_on`.
    closes_window: bool,
}

impl From<Window> for sateen_window {
    fn from(window: Window) -> Self {
        Self { window, locks: HeldLocks::default(), closes_window: true }
    }
}

fn options_from(flags: u64) -> Result<WindowOptions> {
    let atomicity = match flags & !(SATEEN_WINDOW_SPARSE | SATEEN_WINDOW_RELAXED_ORDER) {
        0 | SATEEN_WINDOW_ATOMICITY_LOCKS => Atomicity::Locks,
        SATEEN_WINDOW_ATOMICITY_WORDS => Atomicity::Words,
        SATEEN_WINDOW_ATOMICITY_PROVIDER => Atomicity::Provider,
        rest if rest < 2 * SATEEN_WINDOW_ATOMICITY_PROVIDER => {
            refuse!(Argument, "flags {flags:#x} ask for several atomicities; choose one")
        }
        _ => refuse!(Argument, "flags {flags:#x} have unknown bits; use SATEEN_WINDOW_* or 0"),
    };
    Ok(WindowOptions::new()
        .atomicity(atomicity)
        .sparse(flags & SATEEN_WINDOW_SPARSE != 0)
        .relaxed_order(flags & SATEEN_WINDOW_RELAXED_ORDER != 0))
}

/// Makes a window on all ranks or on none. `outputs` have been checked, and are handed back.
fn create<O>(
    team: &sateen_team,
    flags: u64,
    piece: Result<PieceSource>,
    outputs: Result<O>,
) -> Result<(sateen_window, O)> {
    let options = options_from(flags);
    let checked = options.clone().and(outputs.as_ref().map_err(Clone::clone)).and(piece);
    let window = options.unwrap_or_default().create(&team.team, checked)?;
    Ok((window.into(), outputs?))
}

/// Allocates `bytes` of zeroed, page-aligned memory at each rank, and gives this rank's in `base`.
/// Collective. Sizes may differ by rank, and may be 0. All ranks pass the same SATEEN_WINDOW_*
/// flags; 0 gives the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_window_allocate(
    team: *mut sateen_team,
    bytes: usize,
    flags: u64,
    base: *mut *mut c_void,
    out: *mut *mut sateen_window,
) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_window_allocate", || unsafe {
        let outputs =
            Output::new(base, "base").and_then(|base| Ok((base, Output::new(out, "out")?)));
        let (window, (base, out)) =
            create(handle(team, "team")?, flags, Ok(PieceSource::Allocated(bytes)), outputs)?;
        base.set(window.window.local().as_ptr().cast());
        out.give(window);
        Ok(())
    })
}

/// As sateen_window_allocate, over the caller's `bytes` at `base`, which stay valid until the
/// window is freed without an error, or the job is finalised. Other ranks never map such memory, so
/// an allocated window is quicker within a host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_window_create(
    team: *mut sateen_team,
    base: *mut c_void,
    bytes: usize,
    flags: u64,
    out: *mut *mut sateen_window,
) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_window_create", || unsafe {
        let piece = extent(base.cast::<u8>(), bytes, "base")
            .and_then(|_| PieceSource::of_raw(base.cast(), bytes));
        let (window, out) = create(handle(team, "team")?, flags, piece, Output::new(out, "out"))?;
        out.give(window);
        Ok(())
    })
}

/// As sateen_window_create, over the first `bytes` at a CUDA pointer or in a cl_mem. Other ranks
/// may call sateen_window_create instead. Operations on the piece are ordered on `queue` as they
/// arrive, so they wait for the kernels that are already there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_window_create_on_device(
    team: *mut sateen_team,
    queue: *mut sateen_queue,
    memory: *mut c_void,
    bytes: usize,
    flags: u64,
    out: *mut *mut sateen_window,
) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_window_create_on_device", || unsafe {
        let piece = handle(queue, "queue").and_then(|queue| {
            Ok(PieceSource::DeviceMemory(segment_of(&Buffer::<u8>::from_handle(
                &queue.queue,
                memory,
                bytes,
            )?)))
        });
        let (window, out) = create(handle(team, "team")?, flags, piece, Output::new(out, "out"))?;
        out.give(window);
        Ok(())
    })
}

/// Gives another handle to the window, whose operations go through `context`. Not collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_window_on(
    window: *mut sateen_window,
    context: *mut sateen_context,
    out: *mut *mut sateen_window,
) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_window_on", || unsafe {
        let window = handle(window, "window")?.window.on(&handle(context, "context")?.context)?;
        let handle = sateen_window { closes_window: false, ..window.into() };
        Output::new(out, "out").map(|out| out.give(handle))
    })
}

/// Gives the size of the piece of `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_window_size(
    window: *const sateen_window,
    rank: c_int,
    bytes: *mut usize,
) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_window_size", || unsafe {
        let size = handle(window, "window")?.window.bytes(rank_from(rank)?)?;
        Output::new(bytes, "bytes").map(|out| out.set(size))
    })
}

/// Gives the first byte of the piece of `rank` if this process maps it, or else NULL. It maps its
/// own, and in an allocated window those on the same host. Loads and stores through the pointer are
/// neither atomic nor ordered.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_window_direct_pointer(
    window: *const sateen_window,
    rank: c_int,
    base: *mut *mut c_void,
) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_window_direct_pointer", || unsafe {
        let start = handle(window, "window")?.window.direct_pointer(rank_from(rank)?)?;
        Output::new(base, "base").map(|out| out.set(start.unwrap_or_default().cast()))
    })
}

/// Releases the handle's locks, completes its operations and frees it, even if a peer has failed.
/// For the handle from sateen_window_allocate or sateen_window_create this is collective, and
/// closes the window: other handles then refuse operations.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sateen_window_free(window: *mut sateen_window) -> c_int {
    // SAFETY: the C contract.
    boundary("sateen_window_free", || unsafe {
        let sateen_window { window, locks, closes_window } = *take(window, "window")?;
        let released = locks.release_all(&window);
        released.and(if closes_window { window.free() } else { window.flush_all() })
    })
}
