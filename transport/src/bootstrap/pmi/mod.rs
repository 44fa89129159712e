//! The PMI-1 client, for `sateen run`, MPICH's `mpiexec` and `srun --mpi=pmi2`.

mod connection;
#[cfg(test)]
mod tests;

use std::ffi::c_int;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{SocketType, sockopt};

use self::connection::{Connection, lost, required, unexpected};
use super::pmi_line::{field, from_hex, to_hex};
use super::store::{Store, fetch_all};
use super::{Bootstrap, variable};
use crate::host::for_this_process;
use crate::{Error, ErrorKind, Result, refuse};

/// The most that servers read as one line.
const MAX_REQUEST: usize = 1024;
/// The most that a `put` takes beside its value and the store's name.
const PUT_OVERHEAD: usize = 128;

/// The socket that `PMI_FD` names. It is borrowed, since an MPI library may use it too.
pub(super) fn inherited_socket(number: &str) -> Result<BorrowedFd<'static>> {
    // SAFETY: F_GETFD only asks whether the descriptor is open.
    let is_open = |&raw: &c_int| raw >= 0 && unsafe { libc::fcntl(raw, libc::F_GETFD) } != -1;
    // SAFETY: it is open, and by PMI's convention stays so for the life of the process.
    let socket =
        number.parse().ok().filter(is_open).map(|raw| unsafe { BorrowedFd::borrow_raw(raw) });
    match socket {
        Some(socket) if sockopt::socket_type(socket) == Ok(SocketType::STREAM) => Ok(socket),
        _ => refuse!(
            Launcher,
            "PMI_FD={number} names no socket to a launcher. If a wrapper started this process, it \
             must leave that descriptor open; to run alone, unset PMI_FD and PMI_SIZE"
        ),
    }
}

/// Whether `socket` is one of a pair that another process made, as a launcher's is. If PMI_FD came
/// without its socket, the number may since have gone to any other.
pub(super) fn is_handed_down(socket: BorrowedFd<'_>) -> bool {
    let (number, mut maker) = (socket.as_raw_fd(), libc::ucred { pid: 0, uid: 0, gid: 0 });
    let (mut maker_bytes, mut name_bytes) = (size_of_val(&maker) as libc::socklen_t, 0);
    // SAFETY: each call writes at most the bytes that it is given, and then their true number.
    unsafe {
        libc::getpeername(number, std::ptr::null_mut(), &mut name_bytes);
        libc::getsockopt(
            number,
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut maker).cast(),
            &mut maker_bytes,
        );
    }
    // A pair's ends have no name. The pid is 0 for a process outside this pid namespace.
    name_bytes as usize == size_of::<libc::sa_family_t>() && maker.pid as u32 != std::process::id()
}

pub(super) fn rank_and_size() -> Result<(usize, usize)> {
    let number = |name| variable(name).and_then(|value| value.parse::<u32>().ok());
    match number("PMI_RANK").zip(number("PMI_SIZE")) {
        Some((rank, size)) if rank < size => Ok((rank as usize, size as usize)),
        _ => refuse!(
            Launcher,
            "PMI_FD is set, but PMI_RANK and PMI_SIZE do not give a rank in a job"
        ),
    }
}

pub(crate) struct Client<'a> {
    connection: Connection<'a>,
    rank: usize,
    size: usize,
    /// `None` when the server offers the all-gather command.
    keys: Option<Keys>,
    finished: bool,
}

/// The launcher's key-value store.
struct Keys {
    name: String,
    fragment_bytes: usize,
    longest_key: usize,
    rounds: usize,
    /// Of each rank's value in this round.
    fragments: usize,
}

impl<'a> Client<'a> {
    pub(crate) fn join(
        socket: BorrowedFd<'a>,
        (rank, size): (usize, usize),
        timeout: Duration,
    ) -> Result<Self> {
        // A child that inherited the socket could otherwise join as this same rank.
        // It would also hide this rank's death from the launcher.
        for_this_process(|| fcntl_setfd(socket, FdFlags::CLOEXEC).map(|()| socket))
            .map_err(lost)?;

        let mut connection = Connection::new(socket, timeout);
        let greeting = connection.ask("init pmi_version=1 pmi_subversion=1", "response_to_init")?;
        if field(&greeting, "pmi_version").is_some_and(|version| version != "1") {
            return Err(unexpected(&greeting));
        }
        let keys = if field(&greeting, "all_gather") == Some("1") {
            connection.timeout = Duration::MAX;
            None
        } else {
            Some(Keys::open(&mut connection)?)
        };
        Ok(Self { connection, rank, size, keys, finished: false })
    }

    /// Whether an all-gather takes one request.
    pub(super) fn launcher_gathers(&self) -> bool {
        self.keys.is_none()
    }

    fn gather_in_one_trip(&mut self, mine: &[u8]) -> Result<Vec<u8>> {
        let request = format_args!("all_gather value={}", to_hex(mine));
        let reply = self.connection.ask(request, "all_gather_result")?;
        let bytes = self.size * mine.len();
        if required(&reply, "bytes")?.parse() != Ok(bytes) {
            return Err(unexpected(&reply));
        }
        self.connection.receive_exactly(bytes)
    }
}

impl Bootstrap for Client<'_> {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn name(&self) -> &'static str {
        "PMI-1"
    }

    fn all_gather(&mut self, mine: &[u8]) -> Result<Vec<u8>> {
        if self.launcher_gathers() { self.gather_in_one_trip(mine) } else { fetch_all(self, mine) }
    }

    fn finish(&mut self) -> Result<()> {
        // The server hangs up after `finalize`, so where MPI shares the socket, MPI says it.
        if !std::mem::replace(&mut self.finished, true) && !mpi_was_initialised() {
            self.connection.ask("finalize", "finalize_ack")?;
        }
        Ok(())
    }
}

fn mpi_was_initialised() -> bool {
    // SAFETY: the name is a C string.
    let symbol = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"MPI_Initialized".as_ptr()) };
    if symbol.is_null() {
        return false;
    }
    let mut flag = 0;
    // SAFETY: the MPI standard fixes this signature, and allows the call at any time on any thread.
    unsafe {
        let initialized: unsafe extern "C" fn(*mut c_int) -> c_int = std::mem::transmute(symbol);
        initialized(&mut flag);
    }
    flag != 0
}

impl Keys {
    fn open(connection: &mut Connection<'_>) -> Result<Self> {
        let limits = connection.ask("get_maxes", "maxes")?;
        // Each limit counts a terminator.
        let limit = |key| match required(&limits, key)?.parse::<usize>() {
            Ok(limit @ 3..) => Ok(limit - 1),
            _ => Err(unexpected(&limits)),
        };
        let (longest_key, longest_value) = (limit("keylen_max")?, limit("vallen_max")?);
        let reply = connection.ask("get_my_kvsname", "my_kvsname")?;
        let name = required(&reply, "kvsname")?.to_owned();
        let room = (MAX_REQUEST - PUT_OVERHEAD).saturating_sub(name.len());
        // A byte takes two digits.
        match longest_value.min(room) / 2 {
            0 => Err(unexpected(&reply)),
            fragment_bytes => {
                Ok(Self { name, fragment_bytes, longest_key, rounds: 0, fragments: 0 })
            }
        }
    }

    fn key(&self, rank: usize, fragment: usize) -> String {
        format!("sateen-{}-{rank}-{fragment}", self.rounds)
    }

    fn place(&self, rank: usize, fragment: usize) -> String {
        format!("kvsname={} key={}", self.name, self.key(rank, fragment))
    }
}

impl Store for Client<'_> {
    fn publish(&mut self, mine: &[u8]) -> Result<()> {
        let keys = self.keys.as_mut().ok_or_else(no_store)?;
        keys.rounds += 1;
        keys.fragments = mine.len().div_ceil(keys.fragment_bytes);
        // A server that cut keys short would give one rank's value for another's.
        if keys.key(self.size - 1, keys.fragments.saturating_sub(1)).len() > keys.longest_key {
            refuse!(
                Launcher,
                "the launcher's PMI keys of {} characters are too short: start the job with PMIx",
                keys.longest_key
            );
        }
        for (index, fragment) in mine.chunks(keys.fragment_bytes).enumerate() {
            let request =
                format_args!("put {} value={}", keys.place(self.rank, index), to_hex(fragment));
            self.connection.ask(request, "put_result")?;
        }
        self.barrier()
    }

    fn barrier(&mut self) -> Result<()> {
        self.connection.ask("barrier_in", "barrier_out").map(drop)
    }

    fn fetch(&mut self, rank: usize) -> Result<Vec<u8>> {
        let (keys, mut theirs) = (self.keys.as_ref().ok_or_else(no_store)?, Vec::new());
        for index in 0..keys.fragments {
            let reply = self
                .connection
                .ask(format_args!("get {}", keys.place(rank, index)), "get_result")?;
            theirs.extend(from_hex(required(&reply, "value")?).ok_or_else(|| unexpected(&reply))?);
        }
        Ok(theirs)
    }
}

fn no_store() -> Error {
    Error::new(ErrorKind::Launcher, "the launcher gathers by itself, and its store is not open")
}
