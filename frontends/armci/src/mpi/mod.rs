//! What ARMCI takes from MPI: groups, messages and collectives. `bridge.c` makes the calls.
//!
//! Unless no rank would gain by it, a wait here serves other ranks' one-sided operations, and
//! shares its core.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::time::{Duration, Instant};

use sateen::Job;
use sateen::raw::IdleThreads;

use crate::call::Result;

/// An `MPI_Comm`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Handle(isize);

/// A communicator, and this rank's place in it. In `MPI_COMM_NULL`, the rank is -1.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Communicator {
    pub handle: Handle,
    pub rank: c_int,
    pub size: c_int,
}

/// An `ARMCI_Group`, whose size depends on the MPI.
#[repr(C)]
pub struct StoredGroup([u8; 0]);

/// The values of `armci_type_e`.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub enum Number {
    Int,
    Long,
    LongLong,
    Float,
    Double,
}

/// In the order of `bridge_all_reduce`'s table.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub enum Operation {
    Sum,
    Product,
    Max,
    Min,
    LogicalAnd,
    LogicalOr,
    BitAnd,
    BitOr,
}

/// Which threads may call MPI.
#[repr(C)]
#[allow(dead_code, reason = "the bridge makes them")]
enum Callers {
    Main,
    OneAtATime,
    All,
}

thread_local! {
    static IN_MPI_CALL: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" {
    safe fn bridge_is_running() -> c_int;
    safe fn bridge_abort(code: c_int) -> !;
    safe fn bridge_time() -> f64;
    safe fn bridge_start_idle() -> Callers;
    safe fn bridge_idle();
    safe fn bridge_allow_blocking(allowed: c_int);
    safe fn bridge_world() -> Communicator;
    fn bridge_describe_error(status: c_int, text: *mut c_char, room: usize);
    fn bridge_load_group(group: *const StoredGroup) -> Communicator;
    fn bridge_store_group(group: *mut StoredGroup, member: Option<&Communicator>);
    fn bridge_duplicate(parent: Handle, child: &mut Communicator) -> c_int;
    fn bridge_split(parent: Handle, colour: c_int, key: c_int, child: &mut Communicator) -> c_int;
    fn bridge_is_congruent(one: Handle, other: Handle) -> c_int;
    fn bridge_free(handle: Handle) -> c_int;
    fn bridge_barrier(handle: Handle) -> c_int;
    fn bridge_broadcast(handle: Handle, data: *mut c_void, bytes: c_int, root: c_int) -> c_int;
    fn bridge_all_gather(handle: Handle, mine: *const u8, all: *mut u8, bytes: c_int) -> c_int;
    fn bridge_all_reduce(
        handle: Handle,
        data: *mut c_void,
        count: c_int,
        number: Number,
        operation: Operation,
    ) -> c_int;
    fn bridge_send(handle: Handle, data: *const c_void, n: c_int, to: c_int, tag: c_int) -> c_int;
    fn bridge_receive(
        handle: Handle,
        data: *mut c_void,
        room: c_int,
        tag: c_int,
        rank: &mut c_int,
        bytes: &mut c_int,
    ) -> c_int;
}

pub fn is_running() -> bool {
    bridge_is_running() != 0
}

/// `MPI_COMM_WORLD`.
pub fn world() -> Result<Communicator> {
    if !is_running() {
        refuse!("MPI is not running; call this between MPI_Init and MPI_Finalize");
    }
    Ok(bridge_world())
}

pub fn time() -> f64 {
    bridge_time()
}

/// Lets collectives use MPI's blocking calls. All ranks say the same.
pub fn allow_blocking(allowed: bool) {
    bridge_allow_blocking(allowed.into());
}

/// Has the job's waits advance the program's own messages, which an awaited rank may be waiting for.
pub fn keep_moving(job: &Job) {
    match bridge_start_idle() {
        Callers::Main => job.set_idle_hook(IdleThreads::Caller, || bridge_idle()),
        Callers::OneAtATime => job.set_idle_hook(IdleThreads::All, || {
            if IN_MPI_CALL.get() {
                bridge_idle()
            }
        }),
        Callers::All => job.set_idle_hook(IdleThreads::All, || bridge_idle()),
    }
}

/// Runs a wait of one of the calls that, unlike transfers, a program must treat as MPI's.
pub fn as_mpi_call<T>(wait: impl FnOnce() -> T) -> T {
    IN_MPI_CALL.set(true);
    let outcome = wait();
    IN_MPI_CALL.set(false);
    outcome
}

/// Ends every rank, once the launcher has taken this one's output: an abort discards the rest.
pub fn abort(code: c_int) -> ! {
    // SAFETY: a null stream stands for all.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    let unread = |pipe| {
        let mut bytes: c_int = 0;
        // SAFETY: the request writes one int.
        unsafe { libc::ioctl(pipe, libc::FIONREAD, &raw mut bytes) == 0 && bytes > 0 }
    };
    let deadline = Instant::now() + Duration::from_secs(1);
    while [1, 2].into_iter().any(unread) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
    bridge_abort(code)
}

fn check(status: c_int) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    let mut text = [0_u8; 256];
    // SAFETY: it writes a string within the room.
    unsafe { bridge_describe_error(status, text.as_mut_ptr().cast(), text.len()) };
    refuse!("MPI failed: {}", CStr::from_bytes_until_nul(&text)?.to_string_lossy())
}

impl Handle {
    pub fn duplicate(self) -> Result<Communicator> {
        let mut child = Communicator::default();
        // SAFETY: a handle is live until its group is freed.
        check(unsafe { bridge_duplicate(self, &mut child) }).map(|()| child)
    }
}

impl Communicator {
    /// # Safety
    /// `group` is null or an `ARMCI_Group`.
    pub unsafe fn load(group: *const StoredGroup) -> Result<Self> {
        // SAFETY: as the caller promises.
        Ok(unsafe { bridge_load_group(crate::call::buffer(group, 1, "the group")?) })
    }

    /// # Safety
    /// `group` is null or room for an `ARMCI_Group`.
    pub unsafe fn store(member: Option<Self>, group: *mut StoredGroup) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { bridge_store_group(crate::call::buffer(group, 1, "the group")?, member.as_ref()) };
        Ok(())
    }

    /// Whether `other` has the same ranks in the same order.
    pub fn has_the_ranks_of(&self, other: Handle) -> bool {
        // SAFETY: a handle is live until its group is freed.
        unsafe { bridge_is_congruent(self.handle, other) != 0 }
    }

    /// With a negative colour, this rank joins none.
    pub fn split(&self, colour: c_int, key: c_int) -> Result<Self> {
        let mut child = Self::default();
        // SAFETY: a handle is live until its group is freed.
        check(unsafe { bridge_split(self.handle, colour, key, &mut child) }).map(|()| child)
    }

    /// # Safety
    /// No copy of the communicator is used again.
    pub unsafe fn free(self) -> Result<()> {
        // SAFETY: as the caller promises.
        check(unsafe { bridge_free(self.handle) })
    }

    pub fn barrier(&self) -> Result<()> {
        // SAFETY: a handle is live until its group is freed.
        check(unsafe { bridge_barrier(self.handle) })
    }

    /// Every member's `mine`, in rank order.
    pub fn all_gather(&self, mine: &[u8]) -> Result<Vec<u8>> {
        let mut all = vec![0; mine.len() * self.size as usize];
        let bytes = c_int::try_from(mine.len())?;
        // SAFETY: `all` has room for `bytes` from each member.
        check(unsafe { bridge_all_gather(self.handle, mine.as_ptr(), all.as_mut_ptr(), bytes) })?;
        Ok(all)
    }

    /// Every member's word, in rank order.
    pub fn all_gather_word(&self, mine: usize) -> Result<Vec<usize>> {
        let all = self.all_gather(&mine.to_ne_bytes())?;
        Ok(all.as_chunks().0.iter().map(|&word| usize::from_ne_bytes(word)).collect())
    }

    /// # Safety
    /// `data` has `bytes` bytes, which are writable except at the root.
    pub unsafe fn broadcast(&self, data: *mut c_void, bytes: c_int, root: c_int) -> Result<()> {
        // SAFETY: as the caller promises.
        check(unsafe { bridge_broadcast(self.handle, data, bytes, root) })
    }

    /// # Safety
    /// `data` has `count` writable numbers.
    pub unsafe fn all_reduce(
        &self,
        data: *mut c_void,
        count: c_int,
        number: Number,
        operation: Operation,
    ) -> Result<()> {
        // SAFETY: as the caller promises.
        check(unsafe { bridge_all_reduce(self.handle, data, count, number, operation) })
    }

    pub fn send(&self, data: &[u8], to: c_int, tag: c_int) -> Result<()> {
        let bytes = c_int::try_from(data.len())?;
        // SAFETY: it reads the slice.
        check(unsafe { bridge_send(self.handle, data.as_ptr().cast(), bytes, to, tag) })
    }

    /// Receives from anyone if `from` is `None`. Returns the sender and the length.
    ///
    /// # Safety
    /// `data` has `room` writable bytes.
    pub unsafe fn receive(
        &self,
        (data, room): (*mut c_void, c_int),
        from: Option<c_int>,
        tag: c_int,
    ) -> Result<(c_int, c_int)> {
        let (mut rank, mut bytes) = (from.unwrap_or(-1), 0);
        // SAFETY: as the caller promises.
        check(unsafe { bridge_receive(self.handle, data, room, tag, &mut rank, &mut bytes) })?;
        if bytes > room {
            refuse!("the message from rank {rank} has {bytes} bytes, but the buffer has {room}");
        }
        Ok((rank, bytes))
    }
}
