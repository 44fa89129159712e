//! What endpoints do to their process: signal handlers, descriptors, allocations and leftover files.

use sateen_transport::fabric::*;
use testkit::gauges::{descriptors, signal_handlers};
use testkit::heap::{Metered, allocations};
use testkit::rerun_alone;

use crate::support::*;

#[test]
fn signal_handlers_stay_as_they_were_and_descriptors_are_closed() {
    if rerun_alone(&[]).is_some() {
        return;
    }
    extern "C" fn ours(_: libc::c_int) {}
    // SAFETY: the handler does nothing.
    unsafe { libc::signal(libc::SIGTERM, ours as *const () as libc::sighandler_t) };
    let before = signal_handlers();
    for name in ["tcp", "shm", "tcp;ofi_rxm", "sockets"] {
        let provider = provider(name);
        let open_after_use = [(); 2].map(|()| {
            Pair::new(&provider, 16).warm_up();
            descriptors().len()
        });
        assert_eq!(signal_handlers(), before, "{name}");
        assert_eq!(open_after_use[0], open_after_use[1], "{name}");
    }
}

#[test]
fn the_shm_file_of_a_dead_process_is_swept_and_a_live_one_is_not() {
    let endpoint = FabricEndpoint::open(&provider("shm"), MESSAGE_BYTES).unwrap();
    let own = shm_file(&endpoint).unwrap();
    let Some(output) = rerun_alone(&[]) else {
        eprintln!("left {}", own.display());
        // SAFETY: it only ends the process, without the clean-up that `exit` would run.
        unsafe { libc::_exit(0) }
    };
    let left = output.stderr.lines().find_map(|line| line.strip_prefix("left ")).unwrap();
    sweep_shm_files();
    assert!(own.exists() && !std::path::Path::new(left).exists());
}

#[global_allocator]
static ALLOCATOR: Metered = Metered;

#[test]
fn steady_traffic_allocates_nothing() {
    let mut pair = Pair::new(&provider("tcp"), 16);
    let mut target = pair.other.take().unwrap();
    let mut traffic = || {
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
    };
    let allocations = [allocations(&mut traffic), allocations(&mut traffic)];
    assert!(allocations[0] > 0 && allocations[1] == 0, "{allocations:?}");
}
