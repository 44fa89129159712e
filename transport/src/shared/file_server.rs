//! Passes descriptors over a unix socket, for ranks that may not open each other's `/proc/PID/fd`.
//!
//! A request and its reply are one datagram each, so the server needs no state or descriptor for a
//! client. It has a thread of its own: the owner may be computing, with no progress thread.

use std::collections::BTreeMap;
use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use rustix::process::Pid;

use crate::host::{NamedSocket, SocketName, Visibility, has_exited, random, spawn_thread};
use crate::{Error, Result, locked};

/// How long a client waits before it asks again, which also shows whether the server lives.
const RETRY: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
const AT_ONCE: SendFlags = SendFlags::DONTWAIT.union(SendFlags::NOSIGNAL);

/// One server does for all the jobs of a process.
static RUNNING: Mutex<Weak<FileServer>> = Mutex::new(Weak::new());

/// The right to a file. Tickets travel only between the job's ranks.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Ticket {
    /// The server's pid, or 0 if it means nothing to clients.
    process: u32,
    pub(super) socket: SocketName,
    /// Proves the client to the server.
    key: u64,
    file: u32,
    /// Proves the server to the client, since anyone may take a dead server's name.
    countersign: u32,
}

/// Serves this process's shared files until it is dropped.
pub(crate) struct FileServer {
    state: Arc<State>,
    thread: Option<JoinHandle<()>>,
    process: AtomicU32,
    last_file: AtomicU32,
}

struct State {
    socket: NamedSocket,
    key: u64,
    countersign: u32,
    files: Mutex<BTreeMap<u32, Arc<OwnedFd>>>,
    stopped: AtomicBool,
}

impl FileServer {
    /// The server, unless peers can open this process's files themselves. While it is held, the
    /// files that this process shares go through it.
    pub(crate) fn start_for(visibility: Visibility) -> Result<Option<Arc<Self>>> {
        if visibility == Visibility::Files {
            return Ok(None);
        }
        let mut running = locked(&RUNNING);
        let server = Self::own(&running).map_or_else(|| Self::start().map(Arc::new), Ok)?;
        if visibility == Visibility::Hidden {
            server.process.store(0, SeqCst);
        }
        *running = Arc::downgrade(&server);
        Ok(Some(server))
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
    pub(super) fn issue(&self, file: Arc<OwnedFd>) -> Ticket {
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
        Ticket {
            process,
            socket: socket.name(),
            key: *key,
            file: number,
            countersign: *countersign,
        }
    }

    pub(super) fn revoke(&self, ticket: &Ticket) {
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
            let mut request = Ticket::zeroed();
            let received =
                net::recvfrom(&self.socket, bytes_of_mut(&mut request), RecvFlags::empty());
            // A stranger gets no reply at all: unread ones would fill the socket's buffer.
            let (Ok((_, _, Some(client))), true) = (received, request.key == self.key) else {
                continue;
            };
            let file = locked(&self.files).get(&request.file).cloned();
            let rights = file.as_ref().map(|file| [file.as_fd()]);
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut control = SendAncillaryBuffer::new(&mut space);
            if let Some(rights) = &rights {
                control.push(SendAncillaryMessage::ScmRights(rights));
            }
            let reply = [IoSlice::new(bytes_of(&self.countersign))];
            let _the_client_asks_again =
                net::sendmsg_addr(&self.socket, &client, &reply, &mut control, AT_ONCE);
        }
    }
}

impl Ticket {
    /// Fetches the file. A server that is stopped is awaited, like any other stopped rank.
    pub(super) fn redeem(&self) -> rustix::io::Result<OwnedFd> {
        let socket = self.socket.connect()?;
        let request = Self { countersign: 0, ..*self };
        loop {
            match net::send(&socket, bytes_of(&request), AT_ONCE) {
                Ok(_) => {}
                Err(Errno::AGAIN | Errno::INTR) => {
                    // Many ranks are asking at once.
                    if poll(&mut [PollFd::new(&socket, PollFlags::OUT)], Some(&RETRY)) == Ok(1) {
                        continue;
                    }
                }
                Err(cause) => return Err(cause),
            }
            if poll(&mut [PollFd::new(&socket, PollFlags::IN)], Some(&RETRY)) == Ok(1) {
                return self.receive(&socket);
            }
            // A forked child keeps a dead server's socket open.
            if Pid::from_raw(self.process.try_into().unwrap_or(0)).is_some_and(has_exited) {
                return Err(Errno::SRCH);
            }
        }
    }

    fn receive(&self, socket: &OwnedFd) -> rustix::io::Result<OwnedFd> {
        let mut countersign = 0_u32;
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let reply = &mut [IoSliceMut::new(bytes_of_mut(&mut countersign))];
        let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
        let truncated = net::recvmsg(socket, reply, &mut control, flags)?.flags;
        let file = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut files) => files.next(),
            _ => None,
        });
        match file {
            _ if countersign != self.countersign => Err(Errno::CONNREFUSED),
            Some(file) => Ok(file),
            None if truncated.contains(ReturnFlags::CTRUNC) => Err(Errno::MFILE),
            None => Err(Errno::NOENT),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn serving_a_pipe() -> (FileServer, Ticket, OwnedFd) {
        let (server, (reader, writer)) =
            (FileServer::start().unwrap(), rustix::pipe::pipe().unwrap());
        let ticket = server.issue(Arc::new(writer));
        (server, ticket, reader)
    }

    #[test]
    fn a_ticket_holds_until_it_is_revoked_or_the_server_ends() {
        let (server, ticket, reader) = serving_a_pipe();
        rustix::io::write(ticket.redeem().unwrap(), b"x").unwrap();
        assert_eq!(rustix::io::read(&reader, &mut [0; 2]), Ok(1));
        server.revoke(&ticket);
        assert_eq!(ticket.redeem().unwrap_err(), Errno::NOENT);
        drop(server);
        assert_eq!(ticket.redeem().unwrap_err(), Errno::CONNREFUSED);
    }

    #[test]
    fn each_side_must_prove_itself() {
        let (_server, ticket, _reader) = serving_a_pipe();
        let stranger = ticket.socket.connect().unwrap();
        for request in [bytes_of(&Ticket { key: !ticket.key, ..ticket }), &[], &[7; 100]] {
            net::send(&stranger, request, SendFlags::empty()).unwrap();
        }
        // Requests are served in order.
        ticket.redeem().unwrap();
        assert_eq!(net::recv(&stranger, &mut [0; 8], RecvFlags::DONTWAIT), Err(Errno::AGAIN));
        assert!(Ticket { countersign: !ticket.countersign, ..ticket }.redeem().is_err());
    }
}
