//! The control block that waiters sleep on, and the ring whose reader parks.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::words::AtomicU32;
use super::{Plain, Subject, race};
use crate::shared::{Alertness, ControlBlock, FileHandle, RingPair, Sleeper};

pub(super) const CONTROL_BLOCK: Subject = Subject {
    files: "control_block.rs",
    models: &[two_sleepers, announcement],
    preemptions: [2, 4],
    sites: 7,
    // The fences already order what the epoch's acquire and release do.
    redundant: 2,
};

pub(super) const RING: Subject = Subject {
    files: "ring.rs",
    models: &[wrapping_ring],
    preemptions: [2, 4],
    sites: 8,
    // The acquire of a wrap covers the record that it leads to.
    redundant: 1,
};

/// Waits as the runtime does once it has stopped spinning.
fn sleep_until<T>(control_block: &ControlBlock, mut ready: impl FnMut() -> Option<T>) -> T {
    let mut found = ready();
    loop {
        if let Some(value) = found {
            return value;
        }
        control_block.sleep_unless(Duration::MAX, || {
            found = ready();
            found.is_some()
        });
    }
}

fn two_sleepers() {
    let shared = Arc::new((ControlBlock::new().unwrap(), AtomicU32::default()));
    let sleeper = || {
        let shared = Arc::clone(&shared);
        move || sleep_until(&shared.0, || (shared.1.load(Relaxed) == 1).then_some(()))
    };
    let waker = || {
        shared.1.store(1, Relaxed);
        shared.0.wake();
    };
    race(|| race(waker, sleeper()), sleeper());
}

fn announcement() {
    let control_block = Arc::new(ControlBlock::new().unwrap());
    let handle: FileHandle = bytemuck::cast([1u64, 2, 3]);
    let theirs = Arc::clone(&control_block);
    let read = || {
        let connect_request = (control_block.connect_requests() == 1)
            .then(|| control_block.take_connect_request(0))
            .flatten();
        assert!(connect_request.is_none_or(|connect_request| connect_request == (5, handle)));
    };
    race(read, move || theirs.announce(5, handle).unwrap());
}

/// Stands for the pipe.
#[derive(Default)]
struct Bell(AtomicU32);

impl Bell {
    fn ring(&self) {
        self.0.swap(1, Relaxed);
        self.0.wake_in_model();
    }

    fn wait(&self) {
        while self.0.swap(0, Relaxed) == 0 {
            self.0.sleep_in_model(0);
        }
    }
}

/// In a ring of four lines, the second message wraps and must wait for the room of the first.
fn wrapping_ring() {
    const MESSAGES: [&[u8]; 2] = [&[1; 10], &[2; 60]];
    let mut writer = RingPair::create(256).unwrap();
    let mut reader = RingPair::open(&writer.handle(), 256).unwrap();
    assert!(writer.push(1, &[9; 60]));
    let first = reader.peek().unwrap();
    reader.pop(first);

    let ours = Arc::<(Bell, [Plain; MESSAGES.len()])>::default();
    let theirs = Arc::clone(&ours);
    let write = || {
        for (message, bytes) in MESSAGES.iter().zip(&ours.1) {
            bytes.write();
            while !writer.push(1, message) {
                loom::thread::yield_now();
            }
            if message == &MESSAGES[1] {
                ours.1[0].write();
            }
            if writer.sleeper(false) == Sleeper::Thread {
                ours.0.ring();
            }
        }
    };
    race(write, move || {
        for (message, bytes) in MESSAGES.iter().zip(&theirs.1) {
            let arrived = loop {
                match reader.peek() {
                    Some(arrived) => break arrived,
                    None if reader.park(Alertness::All) => theirs.0.wait(),
                    None => {}
                }
                reader.unpark();
            };
            // SAFETY: the message stays in place until `pop`.
            assert_eq!((unsafe { &*arrived.bytes }, bytes.read()), (*message, 1));
            reader.pop(arrived);
        }
    });
}

#[test]
fn a_sleeper_on_the_control_block_misses_no_wake() {
    CONTROL_BLOCK.check();
}

#[test]
fn a_ring_delivers_across_a_wrap_and_wakes_its_reader() {
    RING.check();
}
