//! What endpoints do to their process: signal handlers, descriptors, allocations and leftover files.

use crate::support::*;
use sateen_transport::fabric::*;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::process::Command;

/// In the test's own process, runs it again alone and returns its output; there, returns `None`.
fn rerun_alone() -> Option<String> {
    const MARK: &str = "FABRIC_TEST_ALONE";
    let test = std::thread::current().name().unwrap().to_owned();
    std::env::var_os(MARK).is_none().then(|| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output = passes(command.args(["--exact", &test, "--nocapture"]).env(MARK, "1"));
        assert!(output.contains("running 1 test"), "{output}");
        output
    })
}

#[test]
fn signal_handlers_stay_as_they_were_and_descriptors_are_closed() {
    if rerun_alone().is_some() {
        return;
    }
    extern "C" fn ours(_: libc::c_int) {}
    // SAFETY: the handler does nothing.
    unsafe { libc::signal(libc::SIGTERM, ours as *const () as libc::sighandler_t) };
    let handlers = || -> Vec<_> {
        // SAFETY: zeros are a valid `sigaction`, and a null new action only queries.
        let handler = |signal| unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action.sa_sigaction
        };
        (1..32).map(handler).collect()
    };
    let descriptors = || std::fs::read_dir("/proc/self/fd").unwrap().count();
    let before = handlers();
    for name in ["tcp", "shm", "tcp;ofi_rxm", "sockets"] {
        let provider = provider(name);
        let open_after_use = [(); 2].map(|()| {
            Pair::new(&provider, 16).warm_up();
            descriptors()
        });
        assert_eq!(handlers(), before, "{name}");
        assert_eq!(open_after_use[0], open_after_use[1], "{name}");
    }
}

#[test]
fn the_shm_file_of_a_dead_process_is_swept_and_a_live_one_is_not() {
    let endpoint = FabricEndpoint::open(&provider("shm"), MESSAGE_BYTES).unwrap();
    let own = shm_file(&endpoint).unwrap();
    let Some(output) = rerun_alone() else {
        eprintln!("left {}", own.display());
        // SAFETY: it only ends the process, without the clean-up that `exit` would run.
        unsafe { libc::_exit(0) }
    };
    let left = output.lines().find_map(|line| line.strip_prefix("left ")).unwrap();
    sweep_shm_files();
    assert!(own.exists() && !std::path::Path::new(left).exists());
}

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn steady_traffic_allocates_nothing() {
    let mut pair = Pair::new(&provider("tcp"), 16);
    let mut target = pair.other.take().unwrap();
    let allocations = [(); 2].map(|()| {
        let before = ALLOCATIONS.get();
        for round in 0..200 {
            send(&mut pair.origin, pair.to, &[7; 5000][..if round % 2 == 0 { 8 } else { 5000 }]);
            let mut arrived = false;
            pair.run_until(|pair| {
                if let Some(Event::Received(message)) = target.next_event() {
                    target.release(message);
                    arrived = true;
                }
                arrived && pair.origin.sends_in_flight() == 0
            });
        }
        ALLOCATIONS.get() - before
    });
    assert!(allocations[0] > 0 && allocations[1] == 0, "{allocations:?}");
}
