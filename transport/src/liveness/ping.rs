//! Asks a rank, outside the fabric, whether it is polling the fabric and finding nothing to do.
//!
//! A link that has failed looks just like a peer that is stopped, or that computes under manual
//! progress. A *ping* is a TCP connection with no data, which the peer closes during maintenance.

use std::io::{ErrorKind, Read};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use rustix::net;

use super::keepalive::tcp_socket;
use crate::host::for_this_process;

/// The most pings answered in one round of maintenance.
const BATCH: usize = 1 << 10;
/// Two periods of maintenance and a little. A peer that answers later polls too rarely for a link to
/// be judged.
const MAX_DELAY: Duration = Duration::from_millis(2500);

/// The answering end.
pub(crate) struct PingListener(TcpListener);

impl PingListener {
    pub(crate) fn listen(ip: IpAddr) -> std::io::Result<Self> {
        let listener = for_this_process(|| TcpListener::bind((ip, 0)))?;
        listener.set_nonblocking(true).map(|()| Self(listener))
    }

    pub(crate) fn address(&self) -> Option<SocketAddr> {
        self.0.local_addr().ok()
    }

    /// Returns whether anyone had asked.
    pub(crate) fn answer(&self) -> bool {
        self.0.incoming().take(BATCH).map_while(Result::ok).count() != 0
    }
}

/// The asking end.
#[derive(Default)]
pub(crate) struct Pinger {
    ping: Option<(TcpStream, Instant)>,
    answered_for: Duration,
}

impl Pinger {
    /// Takes in an answer and asks again. Returns for how long the peer has been answering.
    pub(crate) fn advance(&mut self, peer: SocketAddr) -> Duration {
        if let Some((mut ping, sent)) = self.ping.take() {
            match ping.read(&mut [0]) {
                Ok(0) if sent.elapsed() <= MAX_DELAY => self.answered_for += sent.elapsed(),
                // One that has not connected starts afresh, since the kernel would retry ever more rarely.
                Err(error) if error.kind() == ErrorKind::WouldBlock && ping.peer_addr().is_ok() => {
                    self.ping = Some((ping, sent));
                }
                _ => {}
            }
        }
        self.ping = self.ping.take().or_else(|| Some((connect(peer)?, Instant::now())));
        self.answered_for
    }
}

fn connect(peer: SocketAddr) -> Option<TcpStream> {
    let socket = tcp_socket(peer.ip()).ok()?;
    // A failure here must not pass for an answer when the socket is read.
    let begun = matches!(net::connect(&socket, &peer), Ok(()) | Err(rustix::io::Errno::INPROGRESS));
    begun.then(|| socket.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_rank_that_answers_counts_and_not_one_that_is_idle_or_gone() {
        let ping_listener = PingListener::listen([127, 0, 0, 1].into()).unwrap();
        let (peer, mut pinger) = (ping_listener.address().unwrap(), Pinger::default());
        let mut ask = |between: &dyn Fn()| {
            for _ in 0..10 {
                between();
                std::thread::sleep(Duration::from_millis(2));
                pinger.advance(peer);
            }
            pinger.answered_for
        };
        assert_eq!(ask(&|| ()), Duration::ZERO);
        assert!((0..500).any(|_| !ask(&|| _ = ping_listener.answer()).is_zero()));
        let answered = ask(&|| ());
        drop(ping_listener);
        assert_eq!(ask(&|| ()), answered);
    }
}
