//! The connectivity check: a write to a peer and one from another show that an adapter joins their hosts.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::{Event, FabricEndpoint};
use crate::buffer::Buffer;
use crate::fabric::RemoteRegistrationId;
use crate::rma::{Local, RemoteKey, RemoteSegment};
use crate::{Result, refuse};

const PAUSE: Duration = Duration::from_micros(200);
/// A job may be suspended in the middle, so a turn counts for no longer than this.
const MAX_TURN: Duration = Duration::from_millis(250);
/// Where writes are done in software, the peer's completion needs this end to go on polling.
const AFTER_TURNS: usize = 100;

/// A word of an unused endpoint, for a peer to write to. Writes leave no message behind, so the endpoint
/// can close cleanly whatever the outcome.
pub(crate) struct ConnectivityCheck {
    /// Dropped first, since the word is registered with it.
    endpoint: FabricEndpoint,
    word: Buffer,
    remote_registration: RemoteRegistrationId,
    pub(crate) key: RemoteKey,
}

impl ConnectivityCheck {
    pub(crate) fn new(mut endpoint: FabricEndpoint) -> Result<Self> {
        let mut word = endpoint.buffer(size_of::<u64>())?;
        word.append(size_of::<u64>()).fill(0);
        // SAFETY: the word is read only atomically, and is dropped after the endpoint or the remote
        // registration.
        let (remote_registration, key) =
            unsafe { endpoint.register_remote(word.start(), word.len()) }?;
        Ok(Self { endpoint, word, remote_registration, key })
    }

    pub(crate) fn endpoint(&self) -> &FabricEndpoint {
        &self.endpoint
    }

    /// Writes to the word of the endpoint called `name`, and waits until this one's is written too.
    pub(crate) fn run(&mut self, name: &[u8], key: RemoteKey, timeout: Duration) -> Result<()> {
        let (endpoint, mut waited) = (&mut self.endpoint, Duration::ZERO);
        let to = endpoint.connect(name)?;
        let remote = [RemoteSegment { address: key.base, bytes: size_of::<u64>() }];
        // SAFETY: a buffer is aligned, and only the provider writes to this one now.
        let word = unsafe { AtomicU64::from_ptr(self.word.start().cast()) };
        let (mut posted, mut done) = (false, false);
        while !done || word.load(Relaxed) == 0 {
            let began = Instant::now();
            if !posted {
                let mut ones = endpoint.buffer(size_of::<u64>())?;
                ones.append(size_of::<u64>()).fill(1);
                // SAFETY: the peer has registered one word there.
                posted = unsafe {
                    endpoint.transfer(to, true, Local::Pooled(ones), &remote, key.key, 0)
                }?;
            }
            match endpoint.next_event() {
                Some(Event::Failed { error, .. }) => return Err(error),
                Some(Event::Done { .. }) => done = true,
                _ if waited > timeout => {
                    let seconds = timeout.as_secs();
                    refuse!(Fabric, "no connection to another rank within {seconds} s")
                }
                // Each turn may try to connect again.
                _ => std::thread::sleep((waited / 64).clamp(PAUSE, MAX_TURN)),
            }
            waited += began.elapsed().min(MAX_TURN);
        }
        for _ in 0..if endpoint.limits.rdma { 0 } else { AFTER_TURNS } {
            endpoint.next_event();
            std::thread::sleep(PAUSE);
        }
        Ok(())
    }

    /// The endpoint, once all peers have ended their checks.
    pub(crate) fn into_endpoint(mut self) -> FabricEndpoint {
        self.endpoint.deregister_remote(self.remote_registration);
        self.endpoint
    }
}
