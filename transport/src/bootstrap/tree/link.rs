//! A stream between a rank and its parent: a unix socket within a host, and TCP between hosts.
//! Each end proves itself with a random word that came through the launcher.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;

use bytemuck::{Pod, Zeroable};
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvFlags, SocketAddrUnix, SocketFlags, SocketType};

use crate::bootstrap::deadline::Deadline;
use crate::host::random;
use crate::text::ShortText;
use crate::{Error, Result};

/// How many silent callers may hold a descriptor each. The oldest makes way.
const MAX_CALLERS: usize = 32;

type Word = [u8; 16];

/// Where a rank listens for its parent.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Invitation {
    /// An IP address and port, or else an abstract name. Empty if the rank does not listen.
    address: ShortText<64>,
    key: Word,
    countersign: Word,
}

impl Invitation {
    /// Connects and sends the key, without waiting for the listener to accept.
    pub(super) fn call(&self, deadline: Deadline) -> Result<Link> {
        let call = || -> io::Result<Link> {
            let link = Link(match self.address.text().parse::<SocketAddr>() {
                Ok(address) => TcpStream::connect_timeout(&address, deadline.left())?.into(),
                Err(_) if self.address.bytes().is_empty() => return Err(Errno::NOTCONN.into()),
                Err(_) => {
                    let socket = unix_socket()?;
                    net::connect(
                        &socket,
                        &SocketAddrUnix::new_abstract_name(self.address.bytes())?,
                    )?;
                    socket
                }
            });
            link.without_delay().send(&self.key, deadline)?;
            Ok(link)
        };
        call().map_err(|cause| self.failed(cause))
    }

    /// Makes sure that it was the inviting rank that took the call.
    pub(super) fn confirm(&self, link: Link, deadline: Deadline) -> Result<Link> {
        link.expect(self.countersign, deadline).map_err(|cause| self.failed(cause.into()))?;
        Ok(link)
    }

    fn failed(&self, cause: io::Error) -> Error {
        Error::system(format_args!("link ranks at `{}`", self.address.text()), cause)
    }
}

fn unix_socket() -> rustix::io::Result<OwnedFd> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)
}

pub(super) struct Listener {
    socket: OwnedFd,
    invitation: Invitation,
}

impl Listener {
    /// Listens on `ip`, or with `None` on a unix socket.
    pub(super) fn new(ip: Option<IpAddr>) -> Result<Self> {
        let name = format!("sateen-start-{:016x}", random::<u64>()?);
        let listen = || -> io::Result<(OwnedFd, String)> {
            if let Some(ip) = ip {
                let socket = TcpListener::bind((ip, 0))?;
                socket.set_nonblocking(true)?;
                let address = socket.local_addr()?.to_string();
                return Ok((socket.into(), address));
            }
            let socket = unix_socket()?;
            net::bind(&socket, &SocketAddrUnix::new_abstract_name(name.as_bytes())?)?;
            net::listen(&socket, libc::SOMAXCONN)?;
            Ok((socket, name))
        };
        let (socket, address) = listen().map_err(|it| Error::system("listen for a rank", it))?;
        let invitation = Invitation { address: ShortText::new(address.as_bytes()), ..random()? };
        Ok(Self { socket, invitation })
    }

    pub(super) fn invitation(&self) -> Invitation {
        self.invitation
    }

    /// Takes the first call that brings the key, and stops listening.
    pub(super) fn answer(self, deadline: Deadline) -> Result<Link> {
        let Invitation { key, countersign, .. } = self.invitation;
        let failed = |cause: Errno| self.invitation.failed(cause.into());
        let mut callers = Vec::<Caller>::new();
        loop {
            let sockets = callers.iter().map(|caller| &caller.link.0).chain([&self.socket]);
            let mut sockets: Vec<_> = sockets.map(|it| PollFd::new(it, PollFlags::IN)).collect();
            deadline.wait_for_any(&mut sockets).map_err(failed)?;
            match net::accept_with(&self.socket, SocketFlags::CLOEXEC) {
                Ok(socket) => callers.push(Caller { link: Link(socket), heard: Vec::new() }),
                Err(Errno::AGAIN | Errno::INTR | Errno::CONNABORTED) => {}
                Err(cause) => return Err(failed(cause)),
            }
            callers.retain_mut(|caller| caller.may_have(key));
            if let Some(parent) = callers.iter().position(|caller| caller.heard == key) {
                let link = callers.swap_remove(parent).link;
                link.without_delay().send(&countersign, deadline).map_err(failed)?;
                return Ok(link);
            }
            if deadline.left().is_zero() {
                return Err(failed(Errno::TIME));
            }
            callers.drain(..callers.len().saturating_sub(MAX_CALLERS));
        }
    }
}

/// A connection that has yet to bring the whole key.
struct Caller {
    link: Link,
    heard: Vec<u8>,
}

impl Caller {
    /// Takes what has come. Only a whole word is judged, or the key could be guessed byte by byte.
    fn may_have(&mut self, key: Word) -> bool {
        let room = &mut Word::default()[self.heard.len()..];
        match net::recv(&self.link.0, &mut *room, RecvFlags::DONTWAIT) {
            Ok((count @ 1.., _)) => self.heard.extend(&room[..count]),
            Err(Errno::AGAIN | Errno::INTR) => {}
            _ => return false,
        }
        self.heard.len() < key.len() || self.heard == key
    }
}

pub(super) struct Link(OwnedFd);

impl Link {
    fn without_delay(&self) -> &Self {
        // A unix socket has no such option.
        let _ = net::sockopt::set_tcp_nodelay(&self.0, true);
        self
    }

    fn expect(&self, word: Word, deadline: Deadline) -> rustix::io::Result<()> {
        let mut heard = Word::default();
        self.receive(&mut heard, deadline)?;
        if heard == word { Ok(()) } else { Err(Errno::ACCESS) }
    }

    pub(super) fn send(&self, bytes: &[u8], deadline: Deadline) -> rustix::io::Result<()> {
        deadline.send_all(&self.0, bytes)
    }

    pub(super) fn receive(
        &self,
        mut room: &mut [u8],
        deadline: Deadline,
    ) -> rustix::io::Result<()> {
        while !room.is_empty() {
            match net::recv(&self.0, &mut *room, RecvFlags::DONTWAIT) {
                Ok((0, _)) => return Err(Errno::CONNRESET),
                Ok((count, _)) => room = &mut room[count..],
                Err(Errno::INTR | Errno::AGAIN) => deadline.wait(&self.0, PollFlags::IN)?,
                Err(cause) => return Err(cause),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn silent_callers_do_not_keep_the_parent_out() {
        let listener = Listener::new(Some(std::net::Ipv4Addr::LOCALHOST.into())).unwrap();
        let (invitation, deadline) =
            (listener.invitation(), Deadline::after(Duration::from_secs(10)));
        let connect = || Link(TcpStream::connect(&*invitation.address.text()).unwrap().into());
        let silent: Vec<_> = (0..2 * MAX_CALLERS).map(|_| connect()).collect();
        silent[MAX_CALLERS].send(&invitation.key[..5], deadline).unwrap();
        let parent = invitation.call(deadline).unwrap();
        let _child = listener.answer(deadline).unwrap();
        invitation.confirm(parent, deadline).unwrap();
    }

    #[test]
    fn each_end_must_prove_itself() {
        for ip in [None, Some(std::net::Ipv4Addr::LOCALHOST.into())] {
            let (listener, deadline) =
                (Listener::new(ip).unwrap(), Deadline::after(Duration::from_secs(60)));
            let invitation = listener.invitation();
            let stranger = Invitation { key: [0; 16], ..invitation }.call(deadline).unwrap();
            let parent = invitation.call(deadline).unwrap();
            let child = listener.answer(deadline).unwrap();
            assert_eq!(stranger.receive(&mut [0], deadline), Err(Errno::CONNRESET));

            let parent = invitation.confirm(parent, deadline).unwrap();
            child.send(&[0; 16], deadline).unwrap();
            assert!(invitation.confirm(parent, deadline).is_err());
        }
    }
}
