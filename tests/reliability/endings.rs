//! Windows, regions and jobs that end badly give errors to the right calls, and hang nobody.

use sateen::{ErrorKind, Job, Region, RegionHandle, Window};
use testkit::job;
use testkit::rank::{Rank, dense, refused};
use testkit::settings::{MANUAL, TCP};

#[test]
fn ranks_that_free_different_windows_all_fail() {
    job(2).run_as_rank(|me| {
        let mut windows = vec![Window::allocate(me, 8).unwrap(), Window::allocate(me, 8).unwrap()];
        refused(windows.remove(me.rank()).free(), ErrorKind::Mismatch, &["free of window"]);
    });
}

#[test]
fn a_rank_that_has_finalised_is_not_awaited() {
    job(2).run_as_rank(|outer| {
        let job = outer.second_job(&[], |_| ()).unwrap();
        if job.rank() == 0 {
            refused(job.finalize(), ErrorKind::Mismatch, &["finalize", "barrier"]);
        } else {
            refused(job.barrier(), ErrorKind::Mismatch, &["finalize", "barrier"]);
            refused(job.barrier(), ErrorKind::PeerFailed, &["rank 0", "left the job"]);
        }
    });
}

#[test]
fn a_refused_put_is_reported_by_its_flush_and_not_by_a_barrier() {
    job(2).with(&[MANUAL]).run_as_rank(|me| {
        let mut stale = Region::attach(me, vec![0_u8]).unwrap().handle().to_bytes();
        me.broadcast(0, &mut stale).unwrap();
        let window = Window::open(me, &RegionHandle::from_bytes(stale)).unwrap();
        window.put(&[1_u8], 0, 0, &dense::<u8>(1)).unwrap();
        (0..3).for_each(|_| me.barrier().unwrap());
        refused(window.flush(0), ErrorKind::Closed, &["detached"]);
    });
}

#[test]
fn a_message_to_a_dead_rank_holds_up_no_collective_of_the_others() {
    job(3).over_tcp().with(&[MANUAL]).survive(2, || {
        let me = Rank::join();
        let window = Window::allocate(&me, 8).unwrap();
        let survivors = me.split((me.rank() != 2).then_some(0), 0).unwrap();
        let Some(survivors) = survivors else { std::process::exit(3) };
        refused(me.barrier(), ErrorKind::PeerFailed, &["rank 2"]);
        // Rank 1 has never connected to rank 2, so its put can only wait in a queue.
        // It may be refused at once.
        let _ = window.put(&[1_u8], 2, 0, &dense::<u8>(1));
        survivors.barrier().unwrap();
    });
}

#[test]
fn an_exit_without_finalize_lets_the_others_finish_their_collective() {
    for settings in [&[][..], TCP] {
        for _ in 0..if settings.is_empty() { 10 } else { 1 } {
            job(5).with(settings).run(|| {
                let job = Job::init().unwrap();
                assert_eq!(job.all_gather(&[job.rank()]).unwrap(), [0, 1, 2, 3, 4]);
            });
        }
    }
}
