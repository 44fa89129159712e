//! The PMI-1 client, for `sateen run`, MPICH's `mpiexec` and `srun --mpi=pmi2`.

use std::ffi::c_int;
use std::fmt::Display;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::net::{SendFlags, SocketType, send, sockopt};

use super::pmi_line::{field, from_hex, to_hex};
use super::{Bootstrap, absent_ranks, require_length, variable};
use crate::{Error, ErrorKind, Result, refuse};

/// Servers read lines of at most 1024 bytes, which also hold the store's name and the key.
const LONGEST_VALUE: usize = 640;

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

pub(super) struct Client {
    connection: Connection,
    rank: usize,
    size: usize,
    /// `None` when the server offers the all-gather command.
    store: Option<Store>,
    finished: bool,
}

/// The launcher's key-value store.
struct Store {
    name: String,
    piece_bytes: usize,
    rounds: usize,
}

impl Client {
    pub(super) fn join(socket: BorrowedFd<'static>, patience: Duration) -> Result<Self> {
        let number = |name| variable(name).and_then(|value| value.parse::<usize>().ok());
        let Some((rank, size)) =
            number("PMI_RANK").zip(number("PMI_SIZE")).filter(|(rank, size)| rank < size)
        else {
            refuse!(
                Launcher,
                "PMI_FD is set, but PMI_RANK and PMI_SIZE do not give a rank in a job"
            );
        };
        // A child that inherited the socket could otherwise join as this same rank.
        fcntl_setfd(socket, FdFlags::CLOEXEC).map_err(lost)?;

        let mut connection = Connection { socket, received: Vec::new(), patience: Some(patience) };
        let greeting = connection.ask("init pmi_version=1 pmi_subversion=1", "response_to_init")?;
        let store = if field(&greeting, "all_gather") == Some("1") {
            connection.patience = None;
            None
        } else {
            Some(Store::open(&mut connection)?)
        };
        Ok(Self { connection, rank, size, store, finished: false })
    }

    fn gather_in_one_trip(&mut self, mine: &[u8]) -> Result<Vec<u8>> {
        let request = format_args!("all_gather value={}", to_hex(mine));
        let reply = self.connection.ask(request, "all_gather_result")?;
        let bytes = self.size * mine.len();
        if required(&reply, "bytes")?.parse() != Ok(bytes) {
            return Err(unexpected(&reply));
        }
        self.connection.receive(|received| (received.len() >= bytes).then_some(bytes))
    }
}

impl Bootstrap for Client {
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
        match &mut self.store {
            Some(store) => store.all_gather(&mut self.connection, self.rank, self.size, mine),
            None => self.gather_in_one_trip(mine),
        }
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

impl Store {
    fn open(connection: &mut Connection) -> Result<Self> {
        let limits = connection.ask("get_maxes", "maxes")?;
        // The limit counts a terminator, and a byte takes two digits.
        let piece_bytes = match required(&limits, "vallen_max")?.parse::<usize>() {
            Ok(limit @ 3..) => (limit - 1).min(LONGEST_VALUE) / 2,
            _ => return Err(unexpected(&limits)),
        };
        let reply = connection.ask("get_my_kvsname", "my_kvsname")?;
        Ok(Self { name: required(&reply, "kvsname")?.to_owned(), piece_bytes, rounds: 0 })
    }

    fn all_gather(
        &mut self,
        connection: &mut Connection,
        rank: usize,
        size: usize,
        mine: &[u8],
    ) -> Result<Vec<u8>> {
        self.rounds += 1;
        let place = |rank: usize, piece: usize| {
            format!("kvsname={} key=sateen-{}-{rank}-{piece}", self.name, self.rounds)
        };
        for (index, piece) in mine.chunks(self.piece_bytes).enumerate() {
            let request = format_args!("put {} value={}", place(rank, index), to_hex(piece));
            connection.ask(request, "put_result")?;
        }
        connection.ask("barrier_in", "barrier_out")?;

        let mut all = Vec::new();
        for peer in 0..size {
            let start = all.len();
            for index in 0..mine.len().div_ceil(self.piece_bytes) {
                let reply =
                    connection.ask(format_args!("get {}", place(peer, index)), "get_result")?;
                all.extend(from_hex(required(&reply, "value")?).ok_or_else(|| unexpected(&reply))?);
            }
            require_length(peer, all.len() - start, mine.len())?;
        }
        Ok(all)
    }
}

struct Connection {
    socket: BorrowedFd<'static>,
    received: Vec<u8>,
    patience: Option<Duration>,
}

impl Connection {
    /// Sends one command and returns the reply, which must be a successful `expected`.
    fn ask(&mut self, request: impl Display, expected: &str) -> Result<String> {
        let request = format!("cmd={request}\n");
        let mut unsent = request.as_bytes();
        while !unsent.is_empty() {
            match send(self.socket, unsent, SendFlags::NOSIGNAL) {
                Ok(sent) => unsent = &unsent[sent..],
                Err(Errno::INTR | Errno::AGAIN) => {}
                Err(cause) => return Err(lost(cause)),
            }
        }
        let line = self.receive(|received| Some(received.iter().position(|&b| b == b'\n')? + 1))?;
        let reply = String::from_utf8_lossy(&line).into_owned();
        if let Some(rank) = field(&reply, "exited").and_then(|rank| rank.parse().ok()) {
            return Err(Error::peer_failed(rank, "it exited before the job had started"));
        }
        if field(&reply, "cmd") != Some(expected) || field(&reply, "rc").is_some_and(|rc| rc != "0")
        {
            return Err(unexpected(&reply));
        }
        Ok(reply)
    }

    /// Reads until `complete` gives the length of a whole message, and returns that message.
    fn receive(&mut self, complete: impl Fn(&[u8]) -> Option<usize>) -> Result<Vec<u8>> {
        let started = Instant::now();
        loop {
            if let Some(length) = complete(&self.received) {
                let rest = self.received.split_off(length);
                return Ok(std::mem::replace(&mut self.received, rest));
            }
            let left = self.patience.map(|patience| patience.saturating_sub(started.elapsed()));
            let timeout = left.and_then(|left| Timespec::try_from(left).ok());
            let mut chunk = [0; 16384];
            let read = match poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], timeout.as_ref())
            {
                Ok(0) => return Err(absent_ranks(self.patience.unwrap_or_default())),
                ready => ready.and_then(|_| rustix::io::read(self.socket, &mut chunk)),
            };
            match read {
                Ok(0) => return Err(lost("it hung up")),
                Ok(count) => self.received.extend_from_slice(&chunk[..count]),
                Err(Errno::INTR | Errno::AGAIN) => {}
                Err(cause) => return Err(lost(cause)),
            }
        }
    }
}

fn required<'a>(reply: &'a str, key: &str) -> Result<&'a str> {
    field(reply, key).ok_or_else(|| unexpected(reply))
}

fn unexpected(reply: &str) -> Error {
    Error::new(ErrorKind::Launcher, format_args!("the launcher answered `{}`", reply.trim_end()))
}

fn lost(cause: impl Display) -> Error {
    Error::new(ErrorKind::Launcher, format_args!("lost the connection to the launcher: {cause}"))
}
