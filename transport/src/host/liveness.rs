//! Tells whether a peer still lives. Death takes the kernel's evidence, never silence alone.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Mutex, PoisonError};

use bytemuck::{Pod, Zeroable};

use super::addresses::{from_octets, to_octets};
use super::lifeline::{Anchor, Lifeline};
use super::process::{ProcessWatch, Status};
use crate::{Error, Result, refuse};

/// What others need to watch a rank.
#[repr(C)]
#[derive(Pod, Zeroable, Clone, Copy, PartialEq, Eq, Debug)]
pub struct Contact {
    start_time: u64,
    pid: u32,
    port: u16,
    closed_port: u16,
    address: [u8; 16],
}

impl Contact {
    /// The rank's process id, on its own host.
    pub fn pid(&self) -> u32 {
        self.pid
    }
}

/// Watches peers, and lets them watch this process for as long as it is not dropped.
pub struct Liveness {
    contact: Contact,
    anchor: Option<Mutex<Anchor>>,
    peers: Mutex<HashMap<usize, Watch>>,
}

enum Watch {
    Near(ProcessWatch),
    Far(Lifeline),
    Dead(Error),
}

impl Liveness {
    /// `listen` is where other hosts reach this one. With `None`, no socket is opened.
    pub fn new(listen: Option<IpAddr>) -> Result<Self> {
        let pid = std::process::id();
        let Some(Status { start_time, .. }) = Status::of(pid) else {
            refuse!(System, "cannot read /proc/{pid}/stat: mount this pid namespace's /proc");
        };
        let mut contact = Contact { start_time, pid, ..Contact::zeroed() };
        let mut anchor = None;
        if let Some(ip) = listen {
            let made =
                Anchor::new(ip).map_err(|it| Error::system(format_args!("listen on {ip}"), it))?;
            contact.address = to_octets(ip);
            (contact.port, contact.closed_port) = (made.port, made.closed_port);
            anchor = Some(Mutex::new(made));
        }
        Ok(Self { contact, anchor, peers: Mutex::default() })
    }

    /// What to tell the other ranks.
    pub fn contact(&self) -> Contact {
        self.contact
    }

    /// Fails once the kernel shows that `rank` is dead or unreachable, and always after that.
    /// It never blocks, so evidence from another host takes several calls.
    pub fn check(&self, rank: usize, peer: &Contact, same_host: bool) -> Result<()> {
        let mut peers = self.peers.lock().unwrap_or_else(PoisonError::into_inner);
        let watch = peers.entry(rank).or_insert_with(|| {
            if same_host {
                Watch::Near(ProcessWatch::new(peer.pid, peer.start_time))
            } else {
                let address = SocketAddr::new(from_octets(peer.address), peer.port);
                Watch::Far(Lifeline::new(address, peer.closed_port))
            }
        });
        let verdict = match watch {
            Watch::Near(process) => process.check(),
            Watch::Far(lifeline) => lifeline.check(),
            Watch::Dead(error) => return Err(error.clone()),
        };
        verdict.map_err(|evidence| {
            let error = Error::peer_failed(rank, evidence);
            *watch = Watch::Dead(error.clone());
            error
        })
    }

    /// Looks after the lifelines that others have made to this process. Call it now and then.
    pub fn tend(&self) {
        if let Some(Ok(mut anchor)) = self.anchor.as_ref().map(Mutex::try_lock) {
            anchor.tend();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;
    use std::time::Duration;

    use rustix::process::{Pid, Signal, kill_process};

    use super::*;

    const LOOPBACK: Option<IpAddr> = Some(IpAddr::V4(std::net::Ipv4Addr::LOCALHOST));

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
        let peer = Contact { pid: child.id(), start_time, ..Contact::zeroed() };
        let liveness = Liveness::new(None).unwrap();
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
        let liveness = Liveness::new(None).unwrap();
        let me = liveness.contact();
        liveness.check(0, &me, true).unwrap();
        assert!(liveness.check(1, &Contact { start_time: me.start_time + 1, ..me }, true).is_err());
    }

    #[test]
    fn a_lifeline_holds_until_the_peer_goes_whether_or_not_it_was_accepted() {
        for accepts in [false, true] {
            let (watcher, peer) =
                (Liveness::new(LOOPBACK).unwrap(), Liveness::new(LOOPBACK).unwrap());
            let contact = peer.contact();
            let check = |rank| watcher.check(rank, &contact, false);
            assert!(first_failure(5, || check(1)).is_none());
            if accepts {
                peer.tend();
            }
            assert!(first_failure(5, || check(1)).is_none());
            drop(peer);
            assert_eq!(first_failure(2000, || check(1)).unwrap().peer(), Some(1));
            assert!(check(1).is_err());
            assert_eq!(first_failure(2000, || check(2)).unwrap().peer(), Some(2), "refused");
        }
    }
}
