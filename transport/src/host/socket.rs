//! Unix datagram sockets with abstract names. Any process of the network namespace can reach one,
//! whatever its other namespaces, and a crash leaves nothing behind.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use bytemuck::{Pod, Zeroable};
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, SendFlags, Shutdown, SocketAddrUnix, SocketFlags, SocketType,
};

use super::random;
use crate::{Error, Result};

/// The name of a [`NamedSocket`]. It is negative, and so differs from every descriptor.
#[repr(transparent)]
#[derive(Pod, Zeroable, Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct SocketName(i32);

impl SocketName {
    pub(crate) fn is_some(self) -> bool {
        self.0 < 0
    }

    fn address(self) -> rustix::io::Result<SocketAddrUnix> {
        SocketAddrUnix::new_abstract_name(format!("sateen-{:08x}", self.0).as_bytes())
    }

    /// A socket that sends to this one, and that no other can answer.
    pub(crate) fn connect(self) -> rustix::io::Result<OwnedFd> {
        let socket = datagram_socket()?;
        net::bind(&socket, &SocketAddrUnix::new_unnamed())?;
        net::connect(&socket, &self.address()?)?;
        Ok(socket)
    }

    /// Whether the socket is known to be closed. Its owner need not run, or read it.
    pub(super) fn is_closed(self) -> bool {
        let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
        let sent = datagram_socket().and_then(|it| net::sendto(it, &[], flags, &self.address()?));
        matches!(sent, Err(Errno::CONNREFUSED | Errno::PIPE))
    }
}

fn datagram_socket() -> rustix::io::Result<OwnedFd> {
    net::socket_with(AddressFamily::UNIX, SocketType::DGRAM, SocketFlags::CLOEXEC, None)
}

/// A socket bound to a random name.
pub(crate) struct NamedSocket {
    socket: OwnedFd,
    name: SocketName,
    creator: u32,
}

impl NamedSocket {
    pub(crate) fn new() -> Result<Self> {
        let failed = |cause| Error::system("open a unix socket for this host's ranks", cause);
        let socket = datagram_socket().map_err(failed)?;
        loop {
            let name = SocketName(random::<i32>()? | i32::MIN);
            match name.address().and_then(|address| net::bind(&socket, &address)) {
                Ok(()) => return Ok(Self { socket, name, creator: std::process::id() }),
                Err(Errno::ADDRINUSE) => {}
                Err(cause) => return Err(failed(cause)),
            }
        }
    }

    pub(crate) fn name(&self) -> SocketName {
        self.name
    }

    /// Whether this process is a fork of the one that made the socket.
    pub(crate) fn is_inherited(&self) -> bool {
        self.creator != std::process::id()
    }

    /// Refuses senders from now on, even if a forked child holds the socket, and wakes its reader.
    pub(crate) fn shut(&self) {
        if !self.is_inherited() {
            let _cannot_fail = net::shutdown(&self.socket, Shutdown::Read);
        }
    }
}

impl AsFd for NamedSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Drop for NamedSocket {
    fn drop(&mut self) {
        self.shut();
    }
}
