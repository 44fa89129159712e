//! The progress thread. It takes an endpoint over once callers have left it alone for a nap, and
//! then sleeps on its descriptor: polling beside a caller would slow every round trip.

use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::nap::NAP;
use super::{Node, locked};
use crate::endpoint::{Endpoint, Rest};
use crate::host::spawn_thread;
use crate::{Error, Result};

const SHORTEST_NAP: Duration = Duration::from_micros(20);
const LONGEST_SLEEP: Duration = super::UPKEEP_PERIOD;

pub(super) fn spawn(node: Arc<Node>) -> Result<JoinHandle<()>> {
    spawn_thread("sateen-progress", move || run(&node))
        .map_err(|e| Error::system("start the progress thread", e))
}

fn run(node: &Node) {
    prefer_short_turns();
    let (mut endpoints, mut descriptors) = (Vec::<Arc<Endpoint>>::new(), Vec::new());
    let mut last_work = Instant::now();
    while node.has_thread() {
        endpoints.extend(locked(&node.endpoints)[endpoints.len()..].iter().cloned());
        descriptors.clear();
        descriptors.push(readable(node.directory.doorbell.as_fd().as_raw_fd()));
        let (mut timeout, mut attended) = (LONGEST_SLEEP, None);
        for endpoint in &endpoints {
            let rest = if endpoint.claimed.swap(false, Relaxed) {
                None
            } else {
                serve(endpoint, &mut last_work)
            };
            timeout = timeout.min(match rest {
                None if attended.is_none() => {
                    attended = Some(endpoint);
                    LONGEST_SLEEP
                }
                None => NAP,
                Some(Rest::None) => Duration::ZERO,
                Some(Rest::Brief) => (last_work.elapsed() / 8).clamp(SHORTEST_NAP, NAP),
                Some(Rest::Until(descriptor)) => {
                    descriptors.extend(descriptor.map(readable));
                    LONGEST_SLEEP
                }
            });
        }
        node.look_after();
        let providers = 1..descriptors.len();
        if let Some(endpoint) = attended.filter(|_| timeout > NAP) {
            descriptors.push(readable(node.directory.nap.begin(endpoint)));
        }
        sleep_on(&mut descriptors, timeout);
        node.directory.nap.finish();
        if descriptors[0].revents != 0 {
            node.directory.doorbell.silence();
        }
        if descriptors[providers].iter().any(|descriptor| descriptor.revents != 0) {
            // Native writes cause no event here, yet a sleeping caller may wait for one, and a
            // caller that polls serves the next one sooner.
            node.directory.board.wake();
        }
    }
}

/// Does an endpoint's work, and says how long it may then rest; `None` if a caller has claimed it.
fn serve(endpoint: &Endpoint, last_work: &mut Instant) -> Option<Rest> {
    let mut state = endpoint.lock();
    // Callers claim under the lock, so a claim after this one finds the endpoint watched.
    if endpoint.claimed.load(Relaxed) {
        return None;
    }
    if state.progress() {
        *last_work = Instant::now();
    }
    Some(state.watch())
}

pub(super) fn readable(fd: RawFd) -> libc::pollfd {
    libc::pollfd { fd, events: libc::POLLIN, revents: 0 }
}

pub(super) fn sleep_on(descriptors: &mut [libc::pollfd], timeout: Duration) {
    let timeout =
        libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos().into() };
    // SAFETY: the array and the time-out are valid for the call. A descriptor that has been closed
    // meanwhile only ends the sleep.
    unsafe {
        libc::ppoll(descriptors.as_mut_ptr(), descriptors.len() as _, &timeout, std::ptr::null())
    };
}

/// Asks for short time slices, which from Linux 6.12 let this thread interrupt a computing rank on
/// the same core as soon as it wakes. Older kernels ignore the request.
fn prefer_short_turns() {
    const SLICE_NANOSECONDS: u64 = 100_000;
    let size = size_of::<libc::sched_attr>();
    // SAFETY: the structure is plain data of the size given, and thread 0 is this one.
    unsafe {
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size, 0) == 0
            && attributes.sched_policy == libc::SCHED_OTHER as u32
        {
            attributes.sched_runtime = SLICE_NANOSECONDS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}
