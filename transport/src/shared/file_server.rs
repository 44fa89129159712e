//! Passes descriptors over a unix socket, for ranks that may not open each other's `/proc/PID/fd`.
//!
//! A request is one datagram, and brings a socket for the reply: the client's name could pass to
//! another user. The server has a thread of its own: the owner may be computing, with no progress
//! thread.

use std::collections::BTreeMap;
use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags,
    SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use rustix::process::Pid;

use crate::host::{NamedSocket, SocketName, Visibility, has_exited, random, spawn_thread};
use crate::{Error, Result, locked};

/// How often a client that waits looks whether the server's process lives.
const LOOK_PERIOD: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// One server does for all the jobs of a process.
static RUNNING: Mutex<Weak<FileServer>> = Mutex::new(Weak::new());

/// The right to a file. Tickets travel only between the job's ranks, and masked if they may leave the host.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct FileTicket {
    /// The server's pid, or 0 if it means nothing to clients.
    process: u32,
    pub(super) socket: SocketName,
    /// Proves the client to the server.
    key: u64,
    file: u32,
    /// Proves the server to the client, since anyone may take a dead server's name.
    countersign: u32,
}

impl FileTicket {
    pub(super) fn masked(self, mask: impl FnOnce([u32; 2]) -> [u64; 2]) -> Self {
        let [key, countersign] = mask([bytemuck::cast(self.socket), self.file]);
        Self { key: self.key ^ key, countersign: self.countersign ^ countersign as u32, ..self }
    }
}

/// Serves this process's shared files until it is dropped.
pub(crate) struct FileServer {
    state: Arc<State>,
    thread: Option<JoinHandle<()>>,
    process: AtomicU32,
    last_file: AtomicU32,
}

/// A job's hold on the server, which ends with the last of them.
pub(crate) struct Lease(Mutex<Option<Arc<FileServer>>>);

impl Lease {
    pub(crate) fn end(&self) {
        *locked(&self.0) = None;
    }
}

struct State {
    socket: NamedSocket,
    key: u64,
    countersign: u32,
    files: Mutex<BTreeMap<u32, Arc<OwnedFd>>>,
    stopped: AtomicBool,
}

impl FileServer {
    /// A lease on the server, unless peers can open this process's files themselves. While there
    /// is one, the files that this process shares go through the server.
    pub(crate) fn start_for(visibility: Visibility) -> Result<Option<Lease>> {
        if visibility == Visibility::Files {
            return Ok(None);
        }
        let mut running = locked(&RUNNING);
        let server = Self::own(&running).map_or_else(|| Self::start().map(Arc::new), Ok)?;
        if visibility == Visibility::Hidden {
            server.process.store(0, SeqCst);
        }
        *running = Arc::downgrade(&server);
        Ok(Some(Lease(Mutex::new(Some(server)))))
    }

    pub(super) fn running() -> Option<Arc<Self>> {
        Self::own(&locked(&RUNNING))
    }

    fn own(server: &Weak<Self>) -> Option<Arc<Self>> {
        server.upgrade().filter(|server| !server.state.socket.is_inherited())
    }

    fn start() -> Result<Self> {
        let state = Arc::new(State {
            socket: NamedSocket::new()?,
            key: random()?,
            countersign: random()?,
            files: Mutex::default(),
            stopped: AtomicBool::new(false),
        });
        let served = Arc::clone(&state);
        let thread = spawn_thread("sateen-files", move || served.serve())
            .map_err(|cause| Error::system("start the thread that shares memory", cause))?;
        let process = std::process::id().into();
        Ok(Self { state, thread: Some(thread), process, last_file: 0.into() })
    }

    /// Serves `file` until its ticket is revoked.
    pub(super) fn issue(&self, file: Arc<OwnedFd>) -> FileTicket {
        let State { socket, key, countersign, files, .. } = &*self.state;
        let mut files = locked(files);
        let number = loop {
            let number = self.last_file.fetch_add(1, SeqCst);
            if !files.contains_key(&number) {
                break number;
            }
        };
        files.insert(number, file);
        let process = self.process.load(SeqCst);
        FileTicket {
            process,
            socket: socket.name(),
            key: *key,
            file: number,
            countersign: *countersign,
        }
    }

    pub(super) fn revoke(&self, ticket: &FileTicket) {
        // A fork may have caught the lock held.
        if !self.state.socket.is_inherited() {
            locked(&self.state.files).remove(&ticket.file);
        }
    }
}

impl Drop for FileServer {
    fn drop(&mut self) {
        self.state.stopped.store(true, SeqCst);
        self.state.socket.shut();
        match self.thread.take() {
            Some(thread) if !self.state.socket.is_inherited() => drop(thread.join()),
            lost_in_the_fork => std::mem::forget(lost_in_the_fork),
        }
    }
}

impl State {
    fn serve(&self) {
        while !self.stopped.load(SeqCst) {
            let mut request = FileTicket::zeroed();
            let received = receive(&self.socket, bytes_of_mut(&mut request), RecvFlags::empty());
            if let (Ok(Some(client)), true) = (received, request.key == self.key) {
                let file = locked(&self.files).get(&request.file).cloned();
                let file = file.as_ref().map(AsFd::as_fd);
                // If this fails, the client sees its socket close.
                let _ = send(client, bytes_of(&self.countersign), file);
            }
        }
    }
}

/// A request for a ticket's file.
pub(super) struct Claim {
    ticket: FileTicket,
    /// Where the reply will come, once the request has been sent.
    reply: Option<OwnedFd>,
}

impl Claim {
    pub(super) fn new(ticket: FileTicket) -> Self {
        Self { ticket, reply: None }
    }

    /// The file, if it has come. It never waits.
    pub(super) fn try_redeem(&mut self) -> rustix::io::Result<Option<OwnedFd>> {
        self.advance(&Timespec::default())
    }

    /// The file. A server that is stopped is awaited, like any other stopped rank.
    pub(super) fn redeem(&mut self) -> rustix::io::Result<OwnedFd> {
        let process = Pid::from_raw(self.ticket.process.try_into().unwrap_or(0));
        loop {
            match self.advance(&LOOK_PERIOD)? {
                Some(file) => return Ok(file),
                // A forked child keeps a dead server's socket open.
                None if process.is_some_and(has_exited) => return Err(Errno::SRCH),
                None => {}
            }
        }
    }

    fn advance(&mut self, timeout: &Timespec) -> rustix::io::Result<Option<OwnedFd>> {
        if self.reply.is_none() {
            self.reply = self.ask(timeout)?;
        }
        let Some(reply) = self.reply.take_if(|it| is_ready(it, PollFlags::IN, timeout)) else {
            return Ok(None);
        };
        let mut countersign = !self.ticket.countersign;
        let file = receive(reply, bytes_of_mut(&mut countersign), RecvFlags::DONTWAIT)?;
        if countersign != self.ticket.countersign {
            return Err(Errno::CONNRESET);
        }
        file.ok_or(Errno::NOENT).map(Some)
    }

    /// `None` if too many ranks are asking at once.
    fn ask(&self, timeout: &Timespec) -> rustix::io::Result<Option<OwnedFd>> {
        let server = self.ticket.socket.connect()?;
        if !is_ready(&server, PollFlags::OUT, timeout) {
            return Ok(None);
        }
        let (ours, theirs) = net::socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        let request = FileTicket { countersign: 0, ..self.ticket };
        match send(server, bytes_of(&request), Some(theirs.as_fd())) {
            Ok(()) => Ok(Some(ours)),
            Err(Errno::AGAIN | Errno::INTR) => Ok(None),
            Err(cause) => Err(cause),
        }
    }
}

fn is_ready(socket: &OwnedFd, event: PollFlags, timeout: &Timespec) -> bool {
    poll(&mut [PollFd::new(socket, event)], Some(timeout)) == Ok(1)
}

fn send(socket: OwnedFd, bytes: &[u8], file: Option<BorrowedFd<'_>>) -> rustix::io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if file.is_some() {
        control.push(SendAncillaryMessage::ScmRights(file.as_slice()));
    }
    let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
    net::sendmsg(socket, &[IoSlice::new(bytes)], &mut control, flags).map(drop)
}

/// Takes a message, and returns the descriptor that came with it.
fn receive(
    socket: impl AsFd,
    room: &mut [u8],
    flags: RecvFlags,
) -> rustix::io::Result<Option<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = flags | RecvFlags::CMSG_CLOEXEC;
    let received = net::recvmsg(socket, &mut [IoSliceMut::new(room)], &mut control, flags)?;
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    match file {
        None if received.flags.contains(ReturnFlags::CTRUNC) => Err(Errno::MFILE),
        file => Ok(file),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn serving_a_pipe() -> (FileServer, FileTicket, OwnedFd) {
        let (server, (reader, writer)) =
            (FileServer::start().unwrap(), rustix::pipe::pipe().unwrap());
        let ticket = server.issue(Arc::new(writer));
        (server, ticket, reader)
    }

    #[test]
    fn a_ticket_holds_until_it_is_revoked_or_the_server_ends() {
        let (server, ticket, reader) = serving_a_pipe();
        rustix::io::write(Claim::new(ticket).redeem().unwrap(), b"x").unwrap();
        assert_eq!(rustix::io::read(&reader, &mut [0; 2]), Ok(1));
        server.revoke(&ticket);
        assert_eq!(Claim::new(ticket).redeem().unwrap_err(), Errno::NOENT);
        drop(server);
        assert!(matches!(Claim::new(ticket).redeem(), Err(Errno::CONNREFUSED | Errno::PIPE)));
    }

    #[test]
    fn each_side_must_prove_itself() {
        let (_server, ticket, _reader) = serving_a_pipe();
        for junk in [&[][..], &[7; 100]] {
            send(ticket.socket.connect().unwrap(), junk, None).unwrap();
        }
        let forged = [
            FileTicket { key: !ticket.key, ..ticket },
            FileTicket { countersign: !ticket.countersign, ..ticket },
        ];
        for forged in forged {
            assert_eq!(Claim::new(forged).redeem().unwrap_err(), Errno::CONNRESET);
        }
        Claim::new(ticket).redeem().unwrap();
    }

    #[test]
    fn no_reply_goes_to_a_name() {
        let (_server, ticket, _reader) = serving_a_pipe();
        let named = ticket.socket.connect().unwrap();
        net::bind(&named, &net::SocketAddrUnix::new_unnamed()).unwrap();
        net::send(&named, bytes_of(&ticket), SendFlags::empty()).unwrap();
        // Requests are served in order.
        Claim::new(ticket).redeem().unwrap();
        assert_eq!(net::recv(&named, &mut [0; 8], RecvFlags::DONTWAIT), Err(Errno::AGAIN));
    }
}
