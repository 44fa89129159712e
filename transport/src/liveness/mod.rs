//! Tells whether a peer is still alive. Only the kernel's evidence counts as a death, never silence alone.

mod keepalive;
mod ping;

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};

use self::keepalive::{KeepaliveListener, KeepaliveProbe};
pub(crate) use self::ping::{PingListener, Pinger};
use crate::host::addresses::{from_octets, to_octets};
use crate::host::{
    NamedSocket, ProcessWatch, SocketName, SocketWatch, Status, Visibility, descriptors,
};
use crate::shared::FileHandle;
use crate::{Error, Result, locked, refuse};

/// How often the work that can wait is done: answering pings, and looking for failed links.
pub(crate) const MAINTENANCE_PERIOD: Duration = Duration::from_secs(1);

/// What others need to watch a rank.
#[repr(C)]
#[derive(Pod, Zeroable, Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct LivenessAddress {
    start_time: u64,
    /// 0 where the host's ranks are in several pid namespaces.
    pid: u32,
    port: u16,
    closed_port: u16,
    address: [u8; 16],
    /// One of the two is open for as long as the rank takes part in the job: the pipe where peers
    /// see its files, and otherwise the socket.
    pipe: FileHandle,
    socket: SocketName,
    padding: u32,
}

impl LivenessAddress {
    /// The rank's process id, on its own host, or 0 if peers there know it by none.
    pub(crate) fn pid(&self) -> u32 {
        self.pid
    }

    /// Whether the rank's process, on this host, has yet to end.
    pub(crate) fn is_running(&self) -> bool {
        ProcessWatch::new(self.pid, self.start_time).check().is_ok()
    }

    /// The evidence that the rank, on this host, is gone, if there is any.
    fn check_near(
        &self,
        process: &mut ProcessWatch,
        socket: &mut SocketWatch,
    ) -> Result<(), String> {
        if !self.socket.is_some() {
            return if self.pipe.is_closed() {
                Err("it has left the job".into())
            } else {
                process.check()
            };
        }
        if self.pid != 0 {
            process.check()?;
        }
        if socket.is_closed() { Err("it has exited or left the job".into()) } else { Ok(()) }
    }
}

/// What peers watch, and see closed when this is dropped.
struct Signs {
    _pipe: Option<OwnedFd>,
    _socket: Option<NamedSocket>,
    /// For other hosts.
    keepalive_listener: Option<KeepaliveListener>,
}

/// Watches peers, and lets them watch this process until it is withdrawn or dropped.
pub(crate) struct Liveness {
    liveness_address: LivenessAddress,
    signs: Mutex<Option<Signs>>,
    peers: Mutex<Peers>,
    /// A watch holds a descriptor or two, so their number stays well under the process's limit.
    max_watches: usize,
    /// How long another host may stay silent.
    deadline: Duration,
}

#[derive(Default)]
struct Peers {
    /// Each watch with the time of its last use.
    watched: HashMap<usize, (Watch, Instant)>,
    /// Probes that were evicted while their hosts were silent.
    paused: HashMap<usize, KeepaliveProbe>,
    dead: HashMap<usize, Error>,
}

enum Watch {
    Near(ProcessWatch, SocketWatch),
    Far(KeepaliveProbe),
}

impl Peers {
    /// Evicts the least recently used watch. Its probe's state is kept, or a caller that cycles through
    /// more peers than there are watches would never detect a death.
    fn evict_oldest(&mut self) {
        let stalest = self.watched.iter().min_by_key(|(_, (_, used))| *used).map(|(&rank, _)| rank);
        let Some((rank, (Watch::Far(mut keepalive), _))) =
            stalest.and_then(|rank| self.watched.remove_entry(&rank))
        else {
            return;
        };
        match keepalive.check() {
            Err(evidence) => drop(self.dead.insert(rank, Error::peer_failed(rank, evidence))),
            Ok(()) if keepalive.pause() => drop(self.paused.insert(rank, keepalive)),
            Ok(()) => {}
        }
    }
}

impl Liveness {
    /// `listen` is where other hosts reach this one. With `None`, no port is opened.
    pub(crate) fn new(
        listen: Option<IpAddr>,
        visibility: Visibility,
        deadline: Duration,
    ) -> Result<Self> {
        let mut liveness_address = LivenessAddress::zeroed();
        if visibility != Visibility::Hidden {
            let pid = std::process::id();
            let Some(Status { start_time, .. }) = Status::of(pid) else {
                refuse!(System, "cannot read /proc/{pid}/stat: mount this pid namespace's /proc");
            };
            (liveness_address.pid, liveness_address.start_time) = (pid, start_time);
        }
        let (_pipe, _socket) = if visibility == Visibility::Files {
            let (pipe, _) = rustix::pipe::pipe_with(rustix::pipe::PipeFlags::CLOEXEC)
                .map_err(|it| Error::system("create a pipe", it))?;
            liveness_address.pipe = FileHandle::of(&pipe)?;
            (Some(pipe), None)
        } else {
            let socket = NamedSocket::new()?;
            liveness_address.socket = socket.name();
            (None, Some(socket))
        };
        let mut keepalive_listener = None;
        if let Some(ip) = listen {
            let made = KeepaliveListener::new(ip)
                .map_err(|it| Error::system(format_args!("listen on {ip}"), it))?;
            liveness_address.address = to_octets(ip);
            (liveness_address.port, liveness_address.closed_port) = (made.port, made.closed_port);
            keepalive_listener = Some(made);
        }
        Ok(Self {
            liveness_address,
            signs: Mutex::new(Some(Signs { _pipe, _socket, keepalive_listener })),
            peers: Mutex::default(),
            max_watches: descriptors::limit() / 4,
            deadline,
        })
    }

    /// What to tell the other ranks.
    pub(crate) fn address(&self) -> LivenessAddress {
        self.liveness_address
    }

    /// Fails once the kernel shows that `rank` is dead or unreachable, and always after that.
    /// It never blocks, so evidence from another host takes several calls.
    pub(crate) fn check(&self, rank: usize, peer: &LivenessAddress, same_host: bool) -> Result<()> {
        let peers = &mut *locked(&self.peers);
        if let Some(error) = peers.dead.get(&rank) {
            return Err(error.clone());
        }
        if peers.watched.len() >= self.max_watches && !peers.watched.contains_key(&rank) {
            peers.evict_oldest();
        }
        let (watch, used) = peers.watched.entry(rank).or_insert_with(|| {
            descriptors::make_room();
            let address = SocketAddr::new(from_octets(peer.address), peer.port);
            let watch = match peers.paused.remove(&rank) {
                Some(keepalive) => Watch::Far(keepalive),
                None if same_host => Watch::Near(
                    ProcessWatch::new(peer.pid, peer.start_time),
                    SocketWatch::new(peer.socket),
                ),
                None => Watch::Far(KeepaliveProbe::new(address, peer.closed_port, self.deadline)),
            };
            (watch, Instant::now())
        });
        *used = Instant::now();
        let verdict = match watch {
            Watch::Near(process, socket) => peer.check_near(process, socket),
            Watch::Far(keepalive) => keepalive.check(),
        };
        verdict.map_err(|evidence| {
            peers.watched.remove(&rank);
            peers.dead.entry(rank).or_insert(Error::peer_failed(rank, evidence)).clone()
        })
    }

    /// Accepts and reaps the keepalive connections that others have made to this process. Call it
    /// periodically.
    pub(crate) fn maintain(&self) {
        if let Some(Signs { keepalive_listener: Some(keepalive_listener), .. }) =
            &mut *locked(&self.signs)
        {
            keepalive_listener.maintain(self.deadline);
        }
    }

    /// Makes this rank look dead to its peers, though the process goes on.
    pub(crate) fn withdraw(&self) {
        *locked(&self.signs) = None;
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use rustix::process::{Pid, Signal, kill_process};

    use super::*;

    const LOOPBACK: Option<IpAddr> = Some(IpAddr::V4(std::net::Ipv4Addr::LOCALHOST));

    fn listening_on(address: Option<IpAddr>) -> Liveness {
        Liveness::new(address, Visibility::Files, Duration::from_secs(30)).unwrap()
    }

    fn first_failure(tries: usize, check: impl Fn() -> Result<()>) -> Option<Error> {
        (0..tries).find_map(|_| {
            std::thread::sleep(Duration::from_millis(5));
            check().err()
        })
    }

    #[test]
    fn a_stopped_process_lives_and_a_zombie_does_not() {
        let mut child = Command::new("sleep").arg("30").spawn().unwrap();
        let start_time = Status::of(child.id()).unwrap().start_time;
        let peer = LivenessAddress { pid: child.id(), start_time, ..LivenessAddress::zeroed() };
        let liveness = listening_on(None);
        kill_process(Pid::from_child(&child), Signal::STOP).unwrap();
        let while_stopped = first_failure(5, || liveness.check(3, &peer, true));
        child.kill().unwrap();
        assert!(while_stopped.is_none());
        assert_eq!(first_failure(2000, || liveness.check(3, &peer, true)).unwrap().peer(), Some(3));
        assert!(liveness.check(4, &peer, true).is_err(), "first seen as a zombie");
        child.wait().unwrap();
        assert!(liveness.check(5, &peer, true).is_err(), "first seen after it was reaped");
    }

    #[test]
    fn a_reused_pid_is_not_the_peer() {
        let liveness = listening_on(None);
        let me = liveness.address();
        liveness.check(0, &me, true).unwrap();
        assert!(
            liveness
                .check(1, &LivenessAddress { start_time: me.start_time + 1, ..me }, true)
                .is_err()
        );
    }

    #[test]
    fn a_rank_that_has_withdrawn_is_gone_though_its_process_lives() {
        let (watcher, peer) = (listening_on(LOOPBACK), listening_on(LOOPBACK));
        let check = |rank| watcher.check(rank, &peer.address(), rank == 1);
        assert!(first_failure(5, || check(1).and(check(2))).is_none());
        peer.withdraw();
        assert!(check(1).unwrap_err().to_string().contains("left the job"));
        assert!(first_failure(2000, || check(2)).is_some());
    }

    #[test]
    fn watches_stay_within_their_share_of_descriptors() {
        let liveness = Liveness { max_watches: 4, ..listening_on(None) };
        (0..20).for_each(|rank| liveness.check(rank, &liveness.address(), true).unwrap());
        assert_eq!(locked(&liveness.peers).watched.len(), 4);
    }

    #[test]
    fn a_death_is_seen_among_more_peers_than_there_are_watches() {
        let watcher = Liveness { max_watches: 2, ..listening_on(LOOPBACK) };
        let gone = listening_on(LOOPBACK).address();
        let liveness_address = |rank| if rank == 3 { gone } else { watcher.address() };
        let round =
            || (0..6).try_for_each(|rank| watcher.check(rank, &liveness_address(rank), false));
        assert_eq!(first_failure(200, round).unwrap().peer(), Some(3));
    }

    #[test]
    fn a_keepalive_holds_until_the_peer_goes_whether_or_not_it_was_accepted() {
        for accepts in [false, true] {
            let (watcher, peer) = (listening_on(LOOPBACK), listening_on(LOOPBACK));
            let liveness_address = peer.address();
            let check = |rank| watcher.check(rank, &liveness_address, false);
            assert!(first_failure(5, || check(1)).is_none());
            if accepts {
                peer.maintain();
            }
            assert!(first_failure(5, || check(1)).is_none());
            drop(peer);
            assert_eq!(first_failure(2000, || check(1)).unwrap().peer(), Some(1));
            assert!(check(1).is_err());
            assert_eq!(first_failure(2000, || check(2)).unwrap().peer(), Some(2), "refused");
        }
    }
}
