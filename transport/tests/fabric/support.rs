//! The providers under test, and a pair of endpoints that one thread drives.

use sateen_transport::fabric::*;
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub const MESSAGE_BYTES: usize = 64 << 10;
pub const TIMEOUT: Duration = Duration::from_secs(30);

/// Makes a test of each named `fn(&Provider)` for every provider, or for those with atomics.
macro_rules! on_providers {
    (all: $($test:ident),+ $(,)?) => {
        on_providers!(@one tcp, provider("tcp"), $($test),+);
        on_providers!(@one strict_tcp, strict_provider("tcp"), $($test),+);
        on_providers!(with_atomics: $($test),+);
    };
    (with_atomics: $($test:ident),+ $(,)?) => {
        on_providers!(@one shm, provider("shm"), $($test),+);
        on_providers!(@one rxm, provider("tcp;ofi_rxm"), $($test),+);
        on_providers!(@one sockets, provider("sockets"), $($test),+);
        on_providers!(@one strict_shm, strict_provider("shm"), $($test),+);
    };
    (@one $module:ident, $find:ident($name:literal), $($test:ident),+) => {
        mod $module {$(
            #[test]
            fn $test() {
                super::$test(&crate::support::$find($name));
            }
        )+}
    };
}

pub fn selection(name: Option<&str>) -> Selection {
    let library = std::env::var_os("SATEEN_LIBFABRIC").map(PathBuf::from);
    Selection { library, provider: name.map(Into::into), ..Selection::default() }
}

pub fn provider(name: &str) -> Provider {
    Provider::select(&selection(Some(name))).unwrap()
}

pub fn strict_provider(name: &str) -> Provider {
    let library = Some(testkit::strict_layer().into());
    Provider::select(&Selection { library, ..selection(Some(name)) }).unwrap()
}

/// Bytes that differ by position and by seed.
pub fn pattern(seed: usize, bytes: usize) -> Vec<u8> {
    let period: Vec<_> = (0..251).map(|place| (place * 7 + seed) as u8).collect();
    let mut all = period.repeat(bytes / 251 + 1);
    all.truncate(bytes);
    all
}

pub fn send(endpoint: &mut FabricEndpoint, to: Address, bytes: &[u8]) {
    let mut message = endpoint.buffer(bytes.len()).unwrap();
    message.append(bytes.len()).copy_from_slice(bytes);
    endpoint.send(to, message);
}

pub fn wait_until(mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + TIMEOUT;
    while !done() {
        assert!(Instant::now() < deadline, "gave up waiting");
        // `sockets` works on threads of its own.
        std::thread::yield_now();
    }
}

/// An origin, its target, and memory that the target exposes.
pub struct Pair {
    pub origin: FabricEndpoint,
    /// Absent if the origin is its own target.
    pub other: Option<FabricEndpoint>,
    pub to: Address,
    pub key: RemoteKey,
    pub remote_registration: RemoteRegistrationId,
    /// The origin's events other than messages.
    pub events: VecDeque<Event>,
    pub received: Vec<Vec<u8>>,
    memory: Vec<u128>,
}

impl Pair {
    /// A pair of two endpoints, then an endpoint paired with itself.
    pub fn both(provider: &Provider, bytes: usize) -> impl Iterator<Item = Self> {
        [false, true].into_iter().map(move |alone| Self::open(provider, bytes, alone))
    }

    pub fn new(provider: &Provider, bytes: usize) -> Self {
        Self::open(provider, bytes, false)
    }

    fn open(provider: &Provider, bytes: usize, alone: bool) -> Self {
        let mut origin = FabricEndpoint::open(provider, MESSAGE_BYTES).unwrap();
        let mut other = (!alone).then(|| FabricEndpoint::open(provider, MESSAGE_BYTES).unwrap());
        let mut memory = vec![0_u128; bytes.div_ceil(16)];
        let target = other.as_mut().unwrap_or(&mut origin);
        // SAFETY: the memory is dropped after the endpoints, and looked at only between operations.
        let (remote_registration, key) =
            unsafe { target.register_remote(memory.as_mut_ptr().cast(), bytes) }.unwrap();
        let name = target.name().to_vec();
        let to = origin.connect(&name).unwrap();
        let (events, received) = Default::default();
        Self { origin, other, to, key, remote_registration, events, received, memory }
    }

    pub fn memory(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.memory)
    }

    pub fn segment(&self, offset: usize, bytes: usize) -> RemoteSegment {
        RemoteSegment { address: self.key.base + offset as u64, bytes }
    }

    /// Drives both endpoints until `done`.
    pub fn run_until(&mut self, mut done: impl FnMut(&mut Self) -> bool) {
        wait_until(|| {
            done(self) || {
                for endpoint in std::iter::once(&mut self.origin).chain(&mut self.other) {
                    match endpoint.next_event() {
                        Some(Event::Received(message)) => {
                            self.received.push(message.to_vec());
                            endpoint.release(message);
                        }
                        event => self.events.extend(event),
                    }
                }
                false
            }
        });
    }

    pub fn next_event(&mut self) -> Event {
        self.run_until(|pair| !pair.events.is_empty());
        self.events.pop_front().unwrap()
    }

    /// Waits for the next operation, which must succeed.
    pub fn next_done(&mut self) -> (u64, Option<sateen_transport::buffer::Buffer>) {
        match self.next_event() {
            Event::Done { token, buffer } => (token, buffer),
            Event::Failed { error, .. } => panic!("{error}"),
            Event::Received(_) => unreachable!(),
        }
    }

    /// Gets one message across, so that the provider has its connection.
    pub fn warm_up(&mut self) {
        send(&mut self.origin, self.to, b"hello");
        self.run_until(|pair| pair.received.pop().is_some());
    }
}

/// The file behind an endpoint of the `shm` provider.
pub fn shm_file(endpoint: &FabricEndpoint) -> Option<PathBuf> {
    let name = str::from_utf8(endpoint.name()).ok()?.strip_prefix("fi_shm://")?;
    Some(Path::new("/dev/shm").join(name.trim_end_matches('\0')))
}
