//! The typed collectives beyond the basic four, nonblocking ones, and the sparse exchange.

use std::time::Duration;

use sateen::{ErrorKind, Op, Path, Request, Window};
use testkit::rank::{Rank, assert_same, refused, setting};

/// Short enough to ride, a few fragments, and long enough for a rendezvous.
const LENGTHS: [usize; 3] = [5, 9001, 140_001];

fn words(rank: usize, count: usize) -> Vec<u64> {
    (0..count as u64).map(|at| (rank as u64 + 1) << 32 | at).collect()
}

fn sum_of(ranks: usize, count: usize) -> Vec<u64> {
    let ranks = ranks as u64;
    (0..count as u64).map(|at| ((ranks * (ranks + 1) / 2) << 32) + ranks * at).collect()
}

pub fn reductions(me: &Rank) {
    let (rank, size) = (me.rank(), me.size());
    for count in LENGTHS {
        let reduced = |reduce: &dyn Fn(&mut [u64]) -> sateen::Result<()>| {
            let mut data = words(rank, count);
            reduce(&mut data).map(|()| data).unwrap()
        };
        let (root, total) = (count % size, sum_of(size, count));
        assert_same(&reduced(&|data| me.all_reduce(data, Op::Sum)), &total, count);
        let at_root = if rank == root { total } else { words(rank, count) };
        assert_same(&reduced(&|data| me.reduce(root, data, Op::Sum)), &at_root, count);
        assert_same(&reduced(&|data| me.scan(data, Op::Sum)), &sum_of(rank + 1, count), count);
    }
    let (mut digits, mut before) = ([rank as u64 + 1], [1_u8]);
    me.all_reduce(&mut digits, |a: u64, b: u64| a * 10_u64.pow(b.ilog10() + 1) + b).unwrap();
    assert_eq!(digits[0].to_string(), (1..=size).map(|it| it.to_string()).collect::<String>());
    me.exclusive_scan(&mut before, Op::Sum).unwrap();
    assert_eq!(before, [rank.max(1) as u8]);
}

pub fn parts(me: &Rank) {
    let (rank, size) = (me.rank(), me.size());
    for count in LENGTHS.map(|count| count / size + 1) {
        let counts: Vec<usize> = (0..size).map(|rank| count * ((rank + 2) % 3)).collect();
        let whole: Vec<u64> = (0..size).flat_map(|rank| words(rank, counts[rank])).collect();
        let (mut mine, mut all) = (words(rank, counts[rank]), vec![0; whole.len()]);
        me.all_gather_into(&mine, &mut all, Some(&counts)).unwrap();
        assert_same(&all, &whole, count);
        all.fill(0);
        me.gather(size - 1, &mine, &mut all, Some(&counts)).unwrap();
        mine.fill(0);
        me.scatter(size - 1, &all, Some(&counts), &mut mine).unwrap();
        assert_same(&mine, &words(rank, counts[rank]), count);

        let part = |from: usize, to: usize| words(from * size + to, count);
        let (source, mut target) =
            ((0..size).flat_map(|to| part(rank, to)).collect::<Vec<_>>(), vec![0; count * size]);
        me.all_to_all(&source, &mut target, None).unwrap();
        assert_same(
            &target,
            &(0..size).flat_map(|from| part(from, rank)).collect::<Vec<_>>(),
            count,
        );
    }
    let counts = vec![1; size + usize::from(rank == 0)];
    refused(
        me.all_gather_into(&[0_u8], &mut vec![0; size], Some(&counts)),
        ErrorKind::Argument,
        &["one for each"],
    );
    refused(
        me.gather(0, &[0_u8], &mut vec![0; size + 1], Some(&vec![1; size])),
        ErrorKind::Bounds,
        &["add up"],
    );
}

pub fn sparse_exchange(me: &Rank) {
    // Records of an odd size, which fragments cut in two.
    let record =
        |from: usize, index: usize| [(from * 64) as u16, index as u16, (index >> 16) as u16];
    let (owner, mut received) =
        (|from: usize, index: usize| (from + index * index % 7) % me.size(), Vec::new());
    for count in [0, 3, 50_000, 40] {
        let count_of = |rank: usize| if rank == 1 { count / 50 } else { count };
        let (records, owners): (Vec<_>, Vec<_>) = (0..count_of(me.rank()))
            .map(|index| (record(me.rank(), index), owner(me.rank(), index)))
            .unzip();
        me.exchange(&records, &owners, &mut received).unwrap();
        let all =
            (0..me.size()).flat_map(|from| (0..count_of(from)).map(move |index| (from, index)));
        let due = all.filter(|&(from, index)| owner(from, index) == me.rank());
        assert!(
            received.iter().copied().eq(due.map(|(from, index)| record(from, index))),
            "{count}"
        );
    }
    let before = received.clone();
    refused(
        me.exchange(&[[0; 3]], &vec![0; 1 + usize::from(me.rank() == 0)], &mut received),
        ErrorKind::Argument,
        &["one owner"],
    );
    assert_eq!(received, before);
}

pub fn nonblocking(me: &Rank) {
    let mut sums = LENGTHS.map(|count| me.start_all_reduce(words(me.rank(), count), Op::Sum));
    let mut barrier = me.start_barrier();
    if me.rank().is_multiple_of(2) {
        while !barrier.test().unwrap() {}
    }
    // A blocking call takes its turn after them.
    assert_eq!(me.all_gather(&[1_u8]).unwrap().len(), me.size());
    assert!(barrier.test().unwrap());
    Request::wait_all(&mut sums).unwrap();
    for (sum, count) in sums.into_iter().zip(LENGTHS) {
        assert_same(&sum.into_vec(), &sum_of(me.size(), count), count);
    }
}

/// Rank 0 starts a sum of several steps, and makes no call until another rank says that it has the result.
pub fn nonblocking_needs_no_call(me: &Rank) {
    if !me.has_progress_thread() {
        return;
    }
    let window = Window::allocate(me, 8).unwrap();
    let mut sum = me.start_all_reduce(words(me.rank(), LENGTHS[1] * 2), Op::Sum);
    if me.rank() == 0 {
        me.watch(&window, 0, 1);
    }
    sum.wait().unwrap();
    if me.rank() == 1 {
        window.swap(1_u64, 0, 0).unwrap();
    }
    assert_same(&sum.into_vec(), &sum_of(me.size(), LENGTHS[1] * 2), "a sum");
    window.free().unwrap();
}

pub fn long_runs_go_by_rendezvous(me: &Rank) {
    let is_native =
        me.rank() == 1 && !me.shares_memory_with(0) && setting("SATEEN_PATH") != "packed";
    let Some(pair) = me.split((me.rank() < 2).then_some(0), 0).unwrap() else { return };
    let mut data = words(me.rank(), 1 << 17);
    // A stream's first message is never offered.
    pair.barrier().unwrap();
    let native = me.spends(|it| it.bytes(Path::Native), || pair.broadcast(0, &mut data).unwrap());
    assert_same(&data, &words(0, 1 << 17), "a broadcast");
    assert_eq!(native, if is_native { 1 << 20 } else { 0 });
}

#[test]
fn float_sums_have_the_same_bits_on_every_transport() {
    let sums = |launch: testkit::Launch| {
        launch.run_in_job(|job| {
            for count in [7, 5000, 300_000] {
                let mut noise = testkit::Noise(job.rank() as u64);
                let mut data: Vec<f32> =
                    (0..count).map(|_| noise.below(1 << 20) as f32 / 7.0).collect();
                job.all_reduce(&mut data, Op::Sum).unwrap();
                let digest = data
                    .iter()
                    .fold(0_u64, |digest, it| digest.rotate_left(7) ^ u64::from(it.to_bits()));
                println!("digest {count} {digest}");
            }
        })
    };
    for ranks in [2, 5] {
        let outcomes = [testkit::job(ranks), testkit::job(ranks).over_tcp()].map(sums);
        let digests = outcomes.iter().flatten().flat_map(|it| it.stdout.split("digest ").skip(1));
        let digests: std::collections::BTreeSet<_> =
            digests.filter_map(|it| it.lines().next()).collect();
        assert!(outcomes[0].is_none() || digests.len() == 3, "{digests:?}");
    }
}

#[test]
fn a_request_outlasts_a_deadline_and_a_blocking_call_poisons_its_team() {
    for launch in [testkit::job(3), testkit::job(3).over_tcp()] {
        launch.run_in_job(|job| {
            let [waited, abandoned, queued] =
                [(); 3].map(|()| job.split(Some(0), 0).unwrap().unwrap());
            let (soon, mut data) = (Duration::from_millis(20), words(job.rank(), LENGTHS[2]));
            let mut early = (job.rank() == 0).then(|| waited.start_barrier());
            if let Some(barrier) = &mut early {
                refused(sateen::with_timeout(soon, || barrier.wait()), ErrorKind::TimedOut, &[]);
                refused(
                    sateen::with_timeout(soon, || abandoned.broadcast(1, &mut data)),
                    ErrorKind::TimedOut,
                    &[],
                );
            }
            if job.rank() == 0 {
                let _before = queued.start_barrier();
                refused(
                    sateen::with_timeout(soon, || queued.barrier()),
                    ErrorKind::Poisoned,
                    &["deadline"],
                );
            }
            job.barrier().unwrap();
            refused(queued.barrier().and_then(|()| queued.barrier()), ErrorKind::Poisoned, &[]);
            early.unwrap_or_else(|| waited.start_barrier()).wait().unwrap();
            let later = abandoned.broadcast(1, &mut data).and_then(|()| abandoned.barrier());
            refused(later, ErrorKind::Poisoned, &["rank 0 left a broadcast"]);
            assert!(job.rank() != 0 || data == words(0, LENGTHS[2]));
        });
    }
}

#[test]
fn a_function_that_panics_fails_the_reduction_everywhere() {
    testkit::job(3).run_in_job(|job| {
        let team = job.split(Some(0), 0).unwrap().unwrap();
        let outcome =
            team.all_reduce(&mut [1_u8], |_: u8, _: u8| -> u8 { panic!("as the test intends") });
        refused(outcome, ErrorKind::Poisoned, &["panicked"]);
    });
}
