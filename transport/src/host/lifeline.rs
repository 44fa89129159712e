//! Watches a process on another host through an idle TCP connection, which carries no data.
//!
//! The peer's kernel completes the connection and answers its keepalives whether or not the peer
//! runs, and resets it when the peer dies.

use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};

/// How long a host may leave the kernel's packets unanswered.
const SILENCE: Duration = Duration::from_secs(10);
/// After this long without an answer to a connection attempt, the closed port is tried.
const SLOW_CONNECT: Duration = Duration::from_secs(1);
/// Accepted lifelines cost a descriptor each. Further ones stay in the listen queue, and work there.
const MOST_ACCEPTED: usize = 256;

/// The watched end.
pub(super) struct Anchor {
    listener: OwnedFd,
    /// Bound but not listening. A full listen queue drops attempts just as a dead host does; a
    /// refusal from this port tells the two apart.
    _closed: OwnedFd,
    pub port: u16,
    pub closed_port: u16,
    accepted: Vec<OwnedFd>,
}

impl Anchor {
    pub(super) fn new(ip: IpAddr) -> Result<Self, Errno> {
        let bound = || -> Result<_, Errno> {
            let socket = socket(ip)?;
            net::bind(&socket, &SocketAddr::new(ip, 0))?;
            let port = SocketAddr::try_from(net::getsockname(&socket)?)?.port();
            Ok((socket, port))
        };
        let ((listener, port), (_closed, closed_port)) = (bound()?, bound()?);
        net::listen(&listener, i32::MAX)?;
        Ok(Self { listener, _closed, port, closed_port, accepted: Vec::new() })
    }

    /// Drops the lifelines whose other end has gone, and makes room in the listen queue.
    pub(super) fn tend(&mut self) {
        let mut polled: Vec<_> =
            self.accepted.iter().map(|it| PollFd::new(it, PollFlags::IN)).collect();
        if !polled.is_empty() && poll(&mut polled, Some(&Timespec::default())).is_ok_and(|n| n > 0)
        {
            let idle: Vec<_> = polled.iter().map(|it| it.revents().is_empty()).collect();
            let mut idle = idle.into_iter();
            self.accepted.retain(|_| idle.next().unwrap_or(true));
        }
        while self.accepted.len() < MOST_ACCEPTED {
            let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
            let Ok(line) = net::accept_with(&self.listener, flags) else { break };
            // Only to reap the line some day: the watcher alone judges how long a silence may be.
            let _ = sockopt::set_tcp_keepidle(&line, 6 * SILENCE);
            let _ = sockopt::set_socket_keepalive(&line, true);
            self.accepted.push(line);
        }
    }
}

/// The watching end.
pub(super) struct Lifeline {
    peer: SocketAddr,
    closed_port: u16,
    state: State,
    /// When attempts began to fail for want of a route, and when the last one did.
    unroutable: Option<(Instant, Instant)>,
}

enum State {
    Unconnected,
    Connecting { line: OwnedFd, since: Instant, probe: Option<OwnedFd> },
    Connected(OwnedFd),
}

impl Lifeline {
    pub(super) fn new(peer: SocketAddr, closed_port: u16) -> Self {
        Self { peer, closed_port, state: State::Unconnected, unroutable: None }
    }

    /// The evidence of the peer's end, if there is any.
    pub(super) fn check(&mut self) -> Result<(), String> {
        let state = std::mem::replace(&mut self.state, State::Unconnected);
        let was_connected = matches!(state, State::Connected(_));
        let cause = match self.advance(state) {
            Ok(next) => {
                self.state = next;
                return Ok(());
            }
            Err(cause) => cause,
        };
        let fatal = match cause {
            _ if was_connected => true,
            Errno::CONNREFUSED | Errno::CONNRESET | Errno::PIPE | Errno::TIMEDOUT => true,
            Errno::HOSTUNREACH | Errno::NETUNREACH | Errno::HOSTDOWN | Errno::NETDOWN => {
                self.stays_unroutable()
            }
            // This host is short of descriptors, ports or memory, which says nothing of the peer.
            _ => false,
        };
        if fatal { Err(format!("the connection to {}: {cause}", self.peer.ip())) } else { Ok(()) }
    }

    /// The kernel gives up on a missing route at once. A link that flaps gets the time that it
    /// would get on an established line.
    fn stays_unroutable(&mut self) -> bool {
        let now = Instant::now();
        let recent = self.unroutable.filter(|&(_, last)| now - last < SILENCE);
        let first = recent.map_or(now, |(first, _)| first);
        self.unroutable = Some((first, now));
        now - first >= SILENCE
    }

    fn advance(&self, state: State) -> Result<State, Errno> {
        match state {
            State::Unconnected => Ok(State::Connecting {
                line: connect(self.peer)?,
                since: Instant::now(),
                probe: None,
            }),
            State::Connecting { line, since, probe } => {
                let host_answers = probe.as_ref().map(outcome) == Some(Err(Errno::CONNREFUSED));
                match outcome(&line) {
                    Ok(true) => Ok(State::Connected(line)),
                    Ok(false) | Err(Errno::TIMEDOUT) if host_answers => Ok(State::Unconnected),
                    // Nobody checked in between, so the closed port has not been tried.
                    Err(Errno::TIMEDOUT) if probe.is_none() => Ok(State::Unconnected),
                    Err(cause) => Err(cause),
                    Ok(false) if probe.is_none() && since.elapsed() >= SLOW_CONNECT => {
                        let probe = connect(SocketAddr::new(self.peer.ip(), self.closed_port)).ok();
                        Ok(State::Connecting { line, since, probe })
                    }
                    Ok(false) => Ok(State::Connecting { line, since, probe }),
                }
            }
            State::Connected(line) => match rustix::io::read(&line, &mut [0; 1]) {
                Err(Errno::AGAIN | Errno::INTR) => Ok(State::Connected(line)),
                Err(cause) => Err(cause),
                // Closed, or another program has the port now: a peer never writes.
                Ok(_) => Err(Errno::CONNRESET),
            },
        }
    }
}

fn socket(ip: IpAddr) -> Result<OwnedFd, Errno> {
    let family = if ip.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)
}

fn connect(peer: SocketAddr) -> Result<OwnedFd, Errno> {
    let line = socket(peer.ip())?;
    sockopt::set_socket_keepalive(&line, true)?;
    sockopt::set_tcp_keepidle(&line, SILENCE / 3)?;
    sockopt::set_tcp_keepintvl(&line, Duration::from_secs(1))?;
    sockopt::set_tcp_user_timeout(&line, SILENCE.as_millis() as u32)?;
    match net::connect(&line, &peer) {
        Ok(()) | Err(Errno::INPROGRESS) => Ok(line),
        Err(cause) => Err(cause),
    }
}

/// Whether a connection attempt has succeeded yet.
fn outcome(line: &OwnedFd) -> Result<bool, Errno> {
    if poll(&mut [PollFd::new(line, PollFlags::OUT)], Some(&Timespec::default())) != Ok(1) {
        return Ok(false);
    }
    sockopt::socket_error(line)?.map(|()| true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_listen_queue_is_told_from_a_dead_host() {
        let ip = IpAddr::from([127, 0, 0, 1]);
        let anchor = Anchor::new(ip).unwrap();
        net::listen(&anchor.listener, 0).unwrap();
        let address = SocketAddr::new(ip, anchor.port);
        let _fills_the_queue = std::net::TcpStream::connect(address).unwrap();

        // Starting afresh is what keeps the attempt from timing out.
        let mut lifeline = Lifeline::new(address, anchor.closed_port);
        lifeline.check().unwrap();
        while matches!(lifeline.state, State::Connecting { .. }) {
            std::thread::sleep(Duration::from_millis(20));
            lifeline.check().unwrap();
        }
        assert!(matches!(lifeline.state, State::Unconnected));
    }

    #[test]
    fn lines_whose_watcher_has_gone_are_reaped() {
        let ip = IpAddr::from([127, 0, 0, 1]);
        let mut anchor = Anchor::new(ip).unwrap();
        let mut lines = vec![std::net::TcpStream::connect((ip, anchor.port)).unwrap()];
        for expected in [1, 0] {
            let reached = (0..1000).any(|_| {
                std::thread::sleep(Duration::from_millis(5));
                anchor.tend();
                anchor.accepted.len() == expected
            });
            assert!(reached);
            lines.clear();
        }
    }
}
