//! A rank's shared memory and staging do not grow with its peers, and a freed context leaves nothing.

use sateen::{Context, Op, WindowOptions};
use testkit::gauges::{MIB, descriptors, memory, peak_growth};
use testkit::harm::{resume, stop};
use testkit::rank::{Rank, dense};
use testkit::{eventually, job};

fn private_window(me: &Rank, words: usize) -> sateen::Window {
    me.adopt(WindowOptions::new(), vec![0_u64; words])
}

fn shared_memory_of_its_own() -> usize {
    let summary = std::fs::read_to_string("/proc/self/smaps_rollup").unwrap();
    let line = summary.lines().find(|line| line.starts_with("Pss_Shmem:")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
}

#[test]
fn ranks_that_all_talk_take_8_mib_of_shared_memory_each() {
    job(16).run_as_rank(|me| {
        let (window, ones) = (private_window(me, 1 << 14), vec![1_u64; 1 << 14]);
        for _ in 0..10 {
            (0..me.size()).for_each(|rank| {
                window.accumulate(&ones, rank, 0, &dense::<u64>(1 << 14), Op::Sum).unwrap()
            });
            me.all_to_all(&ones.repeat(8), &mut vec![0; 8 << 14], None).unwrap();
        }
        assert_eq!(me.settled::<u64>(&window), vec![160; 1 << 14]);
        let mut shared = [shared_memory_of_its_own() as u64];
        me.all_reduce(&mut shared, Op::Sum).unwrap();
        assert!(shared[0] as usize <= me.size() * 8 * MIB, "{shared:?}");
    });
}

/// Rank 0 adds into peers that are stopped, and then serves gets of peers that stop.
#[test]
fn staging_takes_32_mib_however_many_peers_are_held_up() {
    const WORDS: usize = 4 * MIB / 8;
    job(17).env("SATEEN_PATH", "packed").run_as_rank(|me| {
        let (window, all, ones) =
            (private_window(me, WORDS), dense::<u64>(WORDS), vec![1_u64; WORDS]);
        let peers: Vec<_> = (0..me.size()).map(|rank| me.process_of(rank)).skip(1).collect();
        let resume_soon = || {
            std::thread::sleep(std::time::Duration::from_millis(300));
            peers.iter().for_each(|&peer| resume(peer));
        };
        window.accumulate(&ones, 0, 0, &all, Op::Sum).unwrap();
        me.settled::<u64>(&window);
        if me.rank() != 0 {
            me.barrier().unwrap();
            let mut fetched = window.start_get(vec![0_u64; WORDS], 0, 0, &all);
            rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::STOP)
                .unwrap();
            fetched.wait().unwrap();
            assert!(fetched.into_vec() == vec![17; WORDS] && me.settled::<u64>(&window) == ones);
            return;
        }
        let grown = peak_growth(|| {
            peers.iter().for_each(|&peer| stop(peer));
            std::thread::scope(|threads| {
                threads.spawn(resume_soon);
                window
                    .scope(|scope| {
                        (1..me.size())
                            .try_for_each(|rank| scope.accumulate(&ones, rank, 0, &all, Op::Sum))
                    })
                    .unwrap();
            });
            window.flush_all().unwrap();
            me.barrier().unwrap();
            peers.iter().for_each(|&peer| testkit::harm::await_stop(peer));
            resume_soon();
        });
        me.settled::<u64>(&window);
        // With the slots.
        assert!(grown <= 36 * MIB, "{} MiB", grown / MIB);
    });
}

#[test]
fn freed_contexts_give_back_their_rings_and_connections() {
    for launch in [job(2), job(2).over_tcp()] {
        launch.run_as_rank(|me| {
            let (window, ones) = (private_window(me, 1 << 15), vec![1_u64; 1 << 15]);
            let add = |window: &sateen::Window| {
                window.accumulate(&ones, me.next(), 0, &dense::<u64>(1 << 15), Op::Sum).unwrap()
            };
            add(&window);
            me.settled::<u64>(&window);
            let rings = || {
                std::fs::read_to_string("/proc/self/maps").unwrap().matches("memfd:sateen").count()
            };
            let (before, messages) =
                ((descriptors().len(), rings(), memory("RssShmem")), me.counters().messages());
            let handles: Vec<_> =
                (0..6).map(|_| window.on(&Context::new(me).unwrap()).unwrap()).collect();
            me.barrier().unwrap();
            handles.iter().for_each(add);
            // With no flush, and they are applied all the same.
            drop(handles);
            me.barrier().unwrap();
            // A wait may have opened the connections that watch the peer. A context over TCP takes 12.
            eventually(|| descriptors().len() <= before.0 + 3 && rings() <= before.1);
            assert_eq!(me.settled::<u64>(&window), vec![7; 1 << 15]);
            assert!(
                me.counters().messages() >= messages + 6
                    && memory("RssShmem") <= before.2 + 4 * MIB
            );
        });
    }
}
