//! Unix datagram sockets with abstract names. Any process of the network namespace can reach one,
//! whatever its other namespaces, and a crash leaves nothing behind.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use bytemuck::{Pod, Zeroable};
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvFlags, SendFlags, Shutdown, SocketAddrUnix, SocketFlags, SocketType,
};

use super::{for_this_process, random};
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

    /// A socket that sends to this one, even once another has taken its name. It has no name
    /// itself, so nothing can be sent to it.
    pub(crate) fn connect(self) -> rustix::io::Result<OwnedFd> {
        let socket = datagram_socket()?;
        net::connect(&socket, &self.address()?)?;
        Ok(socket)
    }
}

/// Watches a [`NamedSocket`] through a connection that it keeps.
pub(crate) struct SocketWatch {
    name: SocketName,
    connection: Option<OwnedFd>,
}

impl SocketWatch {
    pub(crate) fn new(name: SocketName) -> Self {
        Self { name, connection: None }
    }

    /// Whether the socket is known to be closed. Its owner need not run, or read it. The kernel
    /// says so only once.
    pub(crate) fn is_closed(&mut self) -> bool {
        let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
        let connection = self.connection.take().map_or_else(|| self.name.connect(), Ok);
        let sent = connection.and_then(|it| net::send(self.connection.insert(it), &[], flags));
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
        let socket = for_this_process(datagram_socket).map_err(failed)?;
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
            let _ = net::shutdown(&self.socket, Shutdown::Read);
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
        // A forked child would keep the queue, and with it senders' buffers full and their
        // descriptors open.
        while !self.is_inherited() && net::recv(&self.socket, &mut [0], RecvFlags::DONTWAIT).is_ok()
        {
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_watch_sees_the_end_though_the_name_is_taken_again_or_a_copy_stays_open() {
        for copied in [false, true] {
            let socket = NamedSocket::new().unwrap();
            let (name, _copy) = (socket.name, copied.then(|| socket.socket.try_clone().unwrap()));
            let mut watch = SocketWatch::new(name);
            assert!((0..2000).all(|_| !watch.is_closed()));
            drop(socket);
            let successor = datagram_socket().unwrap();
            // The name is still in use if the socket was copied, or if another test's fork holds it.
            let _ = net::bind(&successor, &name.address().unwrap());
            assert!(watch.is_closed());
        }
    }
}
