//! Waits on a socket, up to a fixed time.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{self, SendFlags};

#[derive(Clone, Copy)]
pub(super) struct Deadline(Option<Instant>);

impl Deadline {
    pub(super) fn after(timeout: Duration) -> Self {
        Self(Instant::now().checked_add(timeout))
    }

    pub(super) fn left(self) -> Duration {
        self.0.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()))
    }

    /// Returns when `socket` is `ready` or a signal has come. The deadline gives `Errno::TIME`,
    /// which no socket does.
    pub(super) fn wait(self, socket: impl AsFd, ready: PollFlags) -> rustix::io::Result<()> {
        self.wait_for_any(&mut [PollFd::new(&socket, ready)])
    }

    pub(super) fn wait_for_any(self, sockets: &mut [PollFd<'_>]) -> rustix::io::Result<()> {
        let timeout = Timespec::try_from(self.left()).ok();
        match poll(sockets, timeout.as_ref()) {
            Ok(0) => Err(Errno::TIME),
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(cause) => Err(cause),
        }
    }

    pub(super) fn send_all(self, socket: impl AsFd, mut unsent: &[u8]) -> rustix::io::Result<()> {
        while !unsent.is_empty() {
            match net::send(&socket, unsent, SendFlags::NOSIGNAL | SendFlags::DONTWAIT) {
                Ok(sent) => unsent = &unsent[sent..],
                Err(Errno::INTR | Errno::AGAIN) => self.wait(&socket, PollFlags::OUT)?,
                Err(cause) => return Err(cause),
            }
        }
        Ok(())
    }
}
