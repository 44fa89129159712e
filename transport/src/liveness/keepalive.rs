//! Watches a process on another host through an idle TCP connection, which carries no data.
//!
//! The peer's kernel completes the connection and answers its keepalives whether or not the peer
//! runs, and resets it when the peer dies. So may a firewall, so only the refusal of a new
//! connection counts as a death.

use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};

use crate::host::{descriptors, for_this_process};

/// After this long without an answer to a connection attempt, the closed port is tried.
const SLOW_CONNECT: Duration = Duration::from_millis(500);
/// An attempt starts afresh after this long, since the kernel would retry ever more rarely.
const MAX_ATTEMPT: Duration = Duration::from_secs(2);
/// Accepted keepalive connections cost a descriptor each. Further ones, and all while descriptors are
/// few, stay in the listen queue, and work there.
const MAX_ACCEPTED: usize = 256;
/// How long an accepted keepalive connection is idle before the watched end asks if its watcher still exists.
const REAP_IDLE: Duration = Duration::from_secs(60);
const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);

/// The watched end.
pub(super) struct KeepaliveListener {
    listener: OwnedFd,
    /// Bound but not listening. A full listen queue drops attempts just as a dead host does; a
    /// refusal from this port tells the two apart.
    _closed: OwnedFd,
    pub port: u16,
    pub closed_port: u16,
    accepted: Vec<OwnedFd>,
}

impl KeepaliveListener {
    pub(super) fn new(ip: IpAddr) -> Result<Self, Errno> {
        let bound = || -> Result<_, Errno> {
            let socket = tcp_socket(ip)?;
            net::bind(&socket, &SocketAddr::new(ip, 0))?;
            let port = SocketAddr::try_from(net::getsockname(&socket)?)?.port();
            Ok((socket, port))
        };
        let ((listener, port), (_closed, closed_port)) = (bound()?, bound()?);
        net::listen(&listener, i32::MAX)?;
        Ok(Self { listener, _closed, port, closed_port, accepted: Vec::new() })
    }

    /// Drops the keepalive connections whose other end has gone, and makes room in the listen queue.
    pub(super) fn maintain(&mut self, deadline: Duration) {
        let mut polled: Vec<_> =
            self.accepted.iter().map(|it| PollFd::new(it, PollFlags::IN)).collect();
        if !polled.is_empty() && poll(&mut polled, Some(&Timespec::default())).is_ok_and(|n| n > 0)
        {
            let idle: Vec<_> = polled.iter().map(|it| it.revents().is_empty()).collect();
            let mut idle = idle.into_iter();
            self.accepted.retain(|_| idle.next().unwrap_or(true));
        }
        while self.accepted.len() < MAX_ACCEPTED.min(descriptors::limit() / 8)
            && descriptors::has_room()
        {
            let accept = || net::accept_with(&self.listener, FLAGS);
            let Ok(connection) = for_this_process(accept) else { break };
            // Only so that the connection is reaped eventually: the watcher alone applies the timeout.
            let _ = keep_alive(&connection, REAP_IDLE, REAP_IDLE, 2 * (REAP_IDLE + deadline));
            self.accepted.push(connection);
        }
    }
}

/// The watching end.
pub(super) struct KeepaliveProbe {
    peer: SocketAddr,
    closed_port: u16,
    /// How long the peer's host may leave the kernel's packets unanswered.
    deadline: Duration,
    state: State,
    /// How long attempts to connect have gone unanswered. The kernel times an established connection.
    silence: Duration,
    last_check: Instant,
}

enum State {
    Unconnected,
    Connecting { connection: OwnedFd, since: Instant, probe: Option<OwnedFd> },
    Connected(OwnedFd),
}

/// What a check of the connection showed of the peer's host.
enum Sign {
    Answered,
    Unanswered,
    /// An attempt has only just begun.
    Nothing,
}

impl KeepaliveProbe {
    pub(super) fn new(peer: SocketAddr, closed_port: u16, deadline: Duration) -> Self {
        let (state, silence, last_check) = (State::Unconnected, Duration::ZERO, Instant::now());
        Self { peer, closed_port, deadline, state, silence, last_check }
    }

    /// The evidence of the peer's end, if there is any.
    pub(super) fn check(&mut self) -> Result<(), String> {
        // The host may have been back while nobody looked, so a long gap counts only in part.
        let gap = std::mem::replace(&mut self.last_check, Instant::now()).elapsed();
        let gap = gap.min(Duration::from_secs(1).max(self.deadline / 4));
        let (ip, was_connected) = (self.peer.ip(), matches!(self.state, State::Connected(_)));
        let silent = |deadline: Duration| {
            format!("{ip} did not answer within SATEEN_TIMEOUT_SECONDS={}", deadline.as_secs())
        };
        let sign = match self.advance() {
            Ok(sign) => sign,
            Err(cause @ (Errno::CONNREFUSED | Errno::PROTO)) => {
                return Err(format!("the connection to {ip}: {cause}"));
            }
            Err(_) if was_connected => return Err(silent(self.deadline)),
            // This host is short of descriptors, ports or memory, which says nothing of the peer.
            Err(Errno::MFILE | Errno::NFILE | Errno::NOBUFS | Errno::NOMEM) => return Ok(()),
            Err(Errno::ADDRNOTAVAIL | Errno::AGAIN) => return Ok(()),
            // The kernel gives up on a missing route at once, but a link that flaps gets its time.
            Err(_) => Sign::Unanswered,
        };
        match sign {
            Sign::Answered => self.silence = Duration::ZERO,
            Sign::Nothing if self.silence.is_zero() => {}
            Sign::Nothing | Sign::Unanswered => self.silence += gap,
        }
        match sign {
            Sign::Unanswered if self.silence >= self.deadline => Err(silent(self.deadline)),
            _ => Ok(()),
        }
    }

    /// Gives back the descriptors. Returns whether there is a silence to carry on from.
    pub(super) fn pause(&mut self) -> bool {
        let state = std::mem::replace(&mut self.state, State::Unconnected);
        let cut_short =
            matches!(state, State::Connecting { since, .. } if since.elapsed() < SLOW_CONNECT);
        !cut_short && !self.silence.is_zero()
    }

    /// An error leaves the state unconnected.
    fn advance(&mut self) -> Result<Sign, Errno> {
        let (state, sign) = match std::mem::replace(&mut self.state, State::Unconnected) {
            State::Unconnected => (self.attempt()?, Sign::Nothing),
            State::Connecting { connection, since, probe } => {
                let host_answers = probe.as_ref().map(outcome) == Some(Err(Errno::CONNREFUSED));
                match outcome(&connection) {
                    Ok(true) => (State::Connected(connection), Sign::Answered),
                    Ok(false) | Err(Errno::TIMEDOUT) if host_answers => {
                        (State::Unconnected, Sign::Answered)
                    }
                    Err(cause) => return Err(cause),
                    Ok(false) if probe.is_some() && since.elapsed() >= MAX_ATTEMPT => {
                        (self.attempt()?, Sign::Unanswered)
                    }
                    Ok(false) if probe.is_none() && since.elapsed() >= SLOW_CONNECT => {
                        let probe = Some(self.connect(self.closed_port)?);
                        (State::Connecting { connection, since, probe }, Sign::Unanswered)
                    }
                    Ok(false) => (State::Connecting { connection, since, probe }, Sign::Unanswered),
                }
            }
            State::Connected(connection) => match rustix::io::read(&connection, &mut [0; 1]) {
                Err(Errno::AGAIN | Errno::INTR) => (State::Connected(connection), Sign::Answered),
                Ok(0) | Err(Errno::CONNRESET | Errno::CONNABORTED | Errno::PIPE) => {
                    // A failure comes again at the next check, where it is not taken for a timeout.
                    (self.attempt().unwrap_or(State::Unconnected), Sign::Nothing)
                }
                Err(cause) => return Err(cause),
                // Another program has the port now: a peer never writes.
                Ok(_) => return Err(Errno::PROTO),
            },
        };
        self.state = state;
        Ok(sign)
    }

    fn attempt(&self) -> Result<State, Errno> {
        let connection = self.connect(self.peer.port())?;
        let probe = (!self.silence.is_zero()).then(|| self.connect(self.closed_port));
        Ok(State::Connecting { connection, since: Instant::now(), probe: probe.transpose()? })
    }

    fn connect(&self, port: u16) -> Result<OwnedFd, Errno> {
        let connection = tcp_socket(self.peer.ip())?;
        keep_alive(&connection, self.deadline / 4, Duration::from_secs(1), self.deadline)?;
        match net::connect(&connection, &SocketAddr::new(self.peer.ip(), port)) {
            Ok(()) | Err(Errno::INPROGRESS) => Ok(connection),
            Err(cause) => Err(cause),
        }
    }
}

/// A socket of the family of `ip`, which never blocks.
pub(super) fn tcp_socket(ip: IpAddr) -> Result<OwnedFd, Errno> {
    descriptors::make_room();
    let family = if ip.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    for_this_process(|| net::socket_with(family, SocketType::STREAM, FLAGS, None))
}

/// Has the kernel send TCP keepalives every `period` once the connection has been `idle`, and break it
/// `timeout` after the last answer.
fn keep_alive(
    connection: &OwnedFd,
    idle: Duration,
    period: Duration,
    timeout: Duration,
) -> Result<(), Errno> {
    sockopt::set_socket_keepalive(connection, true)?;
    sockopt::set_tcp_keepidle(connection, idle.max(period))?;
    sockopt::set_tcp_keepintvl(connection, period)?;
    sockopt::set_tcp_user_timeout(connection, timeout.as_millis() as u32)
}

/// Whether a connection attempt has succeeded yet.
fn outcome(connection: &OwnedFd) -> Result<bool, Errno> {
    if poll(&mut [PollFd::new(connection, PollFlags::OUT)], Some(&Timespec::default())) != Ok(1) {
        return Ok(false);
    }
    sockopt::socket_error(connection)?.map(|()| true)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEADLINE: Duration = Duration::from_secs(2);

    #[test]
    fn a_full_listen_queue_is_told_from_a_dead_host() {
        let ip = IpAddr::from([127, 0, 0, 1]);
        let keepalive_listener = KeepaliveListener::new(ip).unwrap();
        net::listen(&keepalive_listener.listener, 0).unwrap();
        let address = SocketAddr::new(ip, keepalive_listener.port);
        // This connection fills the queue.
        let _connection = std::net::TcpStream::connect(address).unwrap();

        let mut keepalive = KeepaliveProbe::new(address, keepalive_listener.closed_port, DEADLINE);
        let began = Instant::now();
        while began.elapsed() < DEADLINE + SLOW_CONNECT {
            keepalive.check().unwrap();
            assert!(!matches!(keepalive.state, State::Connected(_)));
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    #[test]
    fn connections_whose_watcher_has_gone_are_reaped() {
        let ip = IpAddr::from([127, 0, 0, 1]);
        let mut keepalive_listener = KeepaliveListener::new(ip).unwrap();
        let mut connections =
            vec![std::net::TcpStream::connect((ip, keepalive_listener.port)).unwrap()];
        for expected in [1, 0] {
            let reached = (0..1000).any(|_| {
                std::thread::sleep(Duration::from_millis(5));
                keepalive_listener.maintain(DEADLINE);
                keepalive_listener.accepted.len() == expected
            });
            assert!(reached);
            connections.clear();
        }
    }

    #[test]
    fn accepting_leaves_descriptors_for_other_steps() {
        use rustix::process::{Resource, Rlimit, setrlimit};
        let None = testkit::rerun_alone(&[]) else { return };
        setrlimit(Resource::Nofile, Rlimit { current: Some(400), maximum: Some(400) }).unwrap();
        let ip = IpAddr::from([127, 0, 0, 1]);
        let mut listener = KeepaliveListener::new(ip).unwrap();
        let _watches =
            [(); 50].map(|()| std::net::TcpStream::connect((ip, listener.port)).unwrap());
        let all_free = || std::iter::from_fn(|| std::fs::File::open("/dev/null").ok()).collect();
        let mut files: Vec<_> = all_free();
        files.truncate(files.len() - 40);
        listener.maintain(DEADLINE);
        assert!(!listener.accepted.is_empty() && all_free().len() > 30);
    }
}
