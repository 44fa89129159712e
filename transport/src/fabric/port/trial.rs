//! A write to a peer and one from another, which show that an adapter joins their hosts.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::{Event, Local, Port, RemoteSegment};
use crate::buffer::Buffer;
use crate::fabric::{ExposureId, RemoteKey};
use crate::{Result, refuse};

const PAUSE: Duration = Duration::from_micros(200);
/// A job may be suspended in the middle, so a turn counts for no longer than this.
const MAX_TURN: Duration = Duration::from_millis(250);
/// Where writes are done in software, the peer's completion needs this end to go on polling.
const AFTER_TURNS: usize = 100;

/// A word of an unused port, for a peer to write to. Writes leave no message behind, so the port
/// can close cleanly whatever the outcome.
pub(crate) struct Trial {
    /// Dropped first, since it exposes the word.
    port: Port,
    word: Buffer,
    exposure: ExposureId,
    pub(crate) key: RemoteKey,
}

impl Trial {
    pub(crate) fn new(mut port: Port) -> Result<Self> {
        let mut word = port.buffer(size_of::<u64>())?;
        word.append(size_of::<u64>()).fill(0);
        // SAFETY: the word is read only atomically, and is dropped after the port or the exposure.
        let (exposure, key) = unsafe { port.expose(word.start(), word.len()) }?;
        Ok(Self { port, word, exposure, key })
    }

    pub(crate) fn port(&self) -> &Port {
        &self.port
    }

    /// Writes to the word of the port called `name`, and waits until this one's is written too.
    pub(crate) fn run(&mut self, name: &[u8], key: RemoteKey, patience: Duration) -> Result<()> {
        let (port, mut waited) = (&mut self.port, Duration::ZERO);
        let to = port.connect(name)?;
        let remote = [RemoteSegment { address: key.base, bytes: size_of::<u64>() }];
        // SAFETY: a buffer is aligned, and only the provider writes to this one now.
        let word = unsafe { AtomicU64::from_ptr(self.word.start().cast()) };
        let (mut posted, mut done) = (false, false);
        while !done || word.load(Relaxed) == 0 {
            let began = Instant::now();
            if !posted {
                let mut ones = port.buffer(size_of::<u64>())?;
                ones.append(size_of::<u64>()).fill(1);
                // SAFETY: the peer has exposed one word there.
                posted =
                    unsafe { port.transfer(to, true, Local::Pooled(ones), &remote, key.key, 0) }?;
            }
            match port.next_event() {
                Some(Event::Failed { error, .. }) => return Err(error),
                Some(Event::Done { .. }) => done = true,
                _ if waited > patience => {
                    let seconds = patience.as_secs();
                    refuse!(Fabric, "no connection to another rank within {seconds} s")
                }
                // Each turn may try to connect again.
                _ => std::thread::sleep((waited / 64).clamp(PAUSE, MAX_TURN)),
            }
            waited += began.elapsed().min(MAX_TURN);
        }
        for _ in 0..if port.limits.rdma { 0 } else { AFTER_TURNS } {
            port.next_event();
            std::thread::sleep(PAUSE);
        }
        Ok(())
    }

    /// The port, once all peers have ended their trials.
    pub(crate) fn into_port(mut self) -> Port {
        self.port.conceal(self.exposure);
        self.port
    }
}
