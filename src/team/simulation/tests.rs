//! Every collective against a serial model on many placements, with deaths, and on thousands of ranks.

use std::ptr::slice_from_raw_parts_mut;

use sateen_datatype::{Op, Primitive};
use sateen_transport::{ErrorKind, Result};

use super::{Cost, RANKS_PER_HOST, Simulated, logarithmic, measure, on_hosts, survive};
use crate::team::records::Sorting;
use crate::team::{Collective, Combiner, Parts, RankGroup, bytes_of};

type Group<'a> = RankGroup<Simulated<'a>>;
/// A collective on so many words, which checks its result.
type Check = fn(&Group<'_>, usize) -> Result<()>;

fn words(rank: usize, count: usize) -> Vec<u64> {
    (0..count as u64).map(|at| (rank as u64 + 1) * 1_000_003 + at).collect()
}

fn sum_of(ranks: std::ops::Range<usize>, count: usize) -> Vec<u64> {
    let (first, members) =
        (ranks.clone().map(|rank| words(rank, 1)[0]).sum::<u64>(), ranks.len() as u64);
    (0..count as u64).map(|at| first + members * at).collect()
}

fn sum() -> Combiner<'static> {
    Combiner::new(Primitive::U64, Op::Sum).unwrap()
}

fn run(group: &Group<'_>, collective: Collective<'_>) -> Result<()> {
    // SAFETY: every check gives vectors of the sizes that it names.
    unsafe { group.run(Ok(collective)) }
}

fn all_of(data: &mut [u64]) -> *mut [u8] {
    bytes_of(slice_from_raw_parts_mut(data.as_mut_ptr(), data.len()))
}

fn root_of(group: &Group<'_>, count: usize) -> usize {
    (count + group.size() / 2) % group.size()
}

fn barrier(group: &Group<'_>, _: usize) -> Result<()> {
    run(group, Collective::Barrier)
}

fn broadcast(group: &Group<'_>, count: usize) -> Result<()> {
    let (root, mut data) =
        (root_of(group, count), testkit::heap::uncounted(|| words(group.rank, count)));
    run(group, Collective::Broadcast { root, data: all_of(&mut data) })?;
    testkit::heap::uncounted(move || assert!(data == words(root, count)));
    Ok(())
}

fn all_reduce(group: &Group<'_>, count: usize) -> Result<()> {
    let mut data = testkit::heap::uncounted(|| words(group.rank, count));
    run(group, Collective::AllReduce { data: all_of(&mut data), combiner: sum() })?;
    let (size, first) =
        (group.size() as u64, 1_000_003 * (group.size() * (group.size() + 1) / 2) as u64);
    testkit::heap::uncounted(move || {
        assert!(data.into_iter().zip(0..).all(|(it, at)| it == first + size * at))
    });
    Ok(())
}

fn reduce(group: &Group<'_>, count: usize) -> Result<()> {
    let (root, mut data) = (root_of(group, count), words(group.rank, count));
    run(group, Collective::Reduce { root, data: all_of(&mut data), combiner: sum() })?;
    assert!(
        data == if group.rank == root {
            sum_of(0..group.size(), count)
        } else {
            words(group.rank, count)
        }
    );
    Ok(())
}

fn scans(group: &Group<'_>, count: usize) -> Result<()> {
    for (is_exclusive, end) in [(false, group.rank + 1), (true, group.rank.max(1))] {
        let mut data = words(group.rank, count);
        run(group, Collective::Scan { data: all_of(&mut data), combiner: sum(), is_exclusive })?;
        assert!(data == sum_of(0..end, count));
    }
    Ok(())
}

/// An element is a range of ranks and a word. Only ranges that follow each other join.
fn by_functions(group: &Group<'_>, count: usize) -> Result<()> {
    let join = |earlier: &mut [u8], later: &[u8]| {
        for (earlier, later) in earlier.chunks_exact_mut(24).zip(later.chunks_exact(24)) {
            let [a, b]: [[u64; 3]; 2] = [&*earlier, later].map(bytemuck::pod_read_unaligned);
            let end = if a[1] == b[0] { b[1] } else { u64::MAX };
            earlier.copy_from_slice(bytemuck::bytes_of(&[a[0], end, a[2] + b[2]]));
        }
    };
    let (count, rank, root) = (count / 3, group.rank as u64, root_of(group, count));
    let total = sum_of(0..group.size(), count);
    for (commutes, is_rooted) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut elements: Vec<u64> =
            words(group.rank, count).into_iter().flat_map(|it| [rank, rank + 1, it]).collect();
        let (data, combiner) = (all_of(&mut elements), Combiner::function(24, commutes, &join)?);
        run(
            group,
            if is_rooted {
                Collective::Reduce { root, data, combiner }
            } else {
                Collective::AllReduce { data, combiner }
            },
        )?;
        let is_right = |(it, total): (&[u64], &u64)| {
            it[2] == *total && (commutes || it[..2] == [0, group.size() as u64])
        };
        assert!(is_rooted && group.rank != root || elements.chunks(3).zip(&total).all(is_right));
    }
    Ok(())
}

/// Of a part, some of which are empty.
fn count_between(from: usize, to: usize, count: usize) -> usize {
    count * ((from * 3 + to) % 4) / 3
}

fn gathers(group: &Group<'_>, count: usize) -> Result<()> {
    let (root, count) = (root_of(group, count), count.div_ceil(group.size()));
    let counts: Vec<usize> = (0..group.size()).map(|rank| count_between(rank, 0, count)).collect();
    let expected: Vec<u64> =
        counts.iter().enumerate().flat_map(|(rank, &count)| words(rank, count)).collect();
    let (mut mine, parts) = (words(group.rank, counts[group.rank]), Parts::Counts(&counts, 8));
    let (mut whole, mut at_root) = (vec![0; expected.len()], vec![0; expected.len()]);
    run(
        group,
        Collective::AllGather { mine: mine.as_ptr().cast(), all: whole.as_mut_ptr().cast(), parts },
    )?;
    run(
        group,
        Collective::Gather {
            root,
            mine: all_of(&mut mine),
            all: at_root.as_mut_ptr().cast(),
            parts,
        },
    )?;
    assert!(whole == expected && (group.rank != root || at_root == expected));
    mine.fill(0);
    run(
        group,
        Collective::Scatter { root, all: at_root.as_ptr().cast(), parts, mine: all_of(&mut mine) },
    )?;
    assert!(mine == words(group.rank, mine.len()));
    Ok(())
}

fn all_to_all(group: &Group<'_>, count: usize) -> Result<()> {
    let (rank, count, others) = (group.rank, count.div_ceil(group.size()), || 0..group.size());
    let part = |from, to| words(from * 1000 + to, count_between(from, to, count));
    let [sent, due]: [Vec<_>; 2] = [
        others().map(|to| part(rank, to)).collect(),
        others().map(|from| part(from, rank)).collect(),
    ];
    let [sent_counts, due_counts] =
        [&sent, &due].map(|parts| parts.iter().map(Vec::len).collect::<Vec<_>>());
    let (source, mut target) = (sent.concat(), vec![0; due_counts.iter().sum()]);
    let (sent, received) = (Parts::Counts(&sent_counts, 8), Parts::Counts(&due_counts, 8));
    run(
        group,
        Collective::AllToAll {
            source: source.as_ptr().cast(),
            sent,
            target: target.as_mut_ptr().cast(),
            received,
        },
    )?;
    assert!(target == due.concat());
    Ok(())
}

/// Records of three words go to a rank itself and to five others.
fn sparse_exchange(group: &Group<'_>, count: usize) -> Result<()> {
    const HOPS: [usize; 6] = [0, 1, 2, 7, 37, 61];
    let (rank, size, count) = (group.rank, group.size(), count.div_ceil(3));
    let owner = |from: usize, record: usize| (from + HOPS[record * record % 11 % 6]) % size;
    let owners: Vec<usize> = (0..count).map(|record| owner(rank, record)).collect();
    let (records, mut received) =
        (Vec::from_iter((0..count).map(|it| [rank, it, !it])), Vec::new());
    let room = |count| {
        received.resize(count, [0; 3]);
        Ok(received.as_mut_ptr().cast())
    };
    // SAFETY: the vectors have the records' size and number.
    unsafe {
        group.exchange(
            &mut Sorting::default(),
            Ok((records.as_ptr().cast(), 24, &owners[..])),
            room,
        )
    }?;
    let senders: std::collections::BTreeSet<usize> =
        HOPS.iter().map(|hop| (rank + 61 * size - hop) % size).collect();
    let from = |from: usize| {
        (0..count).filter(move |&it| owner(from, it) == rank).map(move |it| [from, it, !it])
    };
    assert!(received.into_iter().eq(senders.into_iter().flat_map(from)));
    Ok(())
}

const CHECKS: [Check; 9] = [
    barrier,
    broadcast,
    all_reduce,
    reduce,
    scans,
    by_functions,
    gathers,
    all_to_all,
    sparse_exchange,
];

#[test]
fn every_collective_gives_the_serial_result_on_any_placement() {
    for size in (1..=13).chain([21]) {
        let placements: [&dyn Fn(usize) -> usize; 4] =
            [&|_| 0, &|rank| rank, &|rank| (rank + 1) / 3, &|rank| rank * 5 % 3];
        for host in placements {
            let counts = [0, 1, 7, 1100, 2100].into_iter().chain((size % 6 == 1).then_some(17_000));
            on_hosts((0..size).map(host), move |group| {
                counts
                    .clone()
                    .for_each(|count| CHECKS.iter().for_each(|check| check(group, count).unwrap()));
            });
        }
    }
}

#[test]
fn data_of_several_chunks_take_bounded_memory() {
    const WORDS: usize = (9 << 20) / 8 + 5;
    for (hosts, check) in [&[0, 0][..], &[0, 0, 1, 1, 1]]
        .into_iter()
        .flat_map(|it| [(it, broadcast as Check), (it, all_reduce)])
    {
        let costs = on_hosts(hosts.iter().copied(), move |group| check(group, WORDS).unwrap());
        assert!(costs.iter().all(|cost| cost.peak_heap <= 4 << 20), "{costs:?}");
    }
    on_hosts([0, 1, 0].into_iter(), |group| {
        [reduce, scans].iter().for_each(|check| check(group, WORDS / 2).unwrap())
    });
}

#[test]
fn every_member_hears_of_one_wrong_count_and_nothing_is_written() {
    on_hosts((0..11).map(|rank| rank / 4), |group| {
        let (source, mut target) = (words(group.rank, 11), vec![0; 12]);
        let counts: Vec<usize> =
            (0..11).map(|from| 1 + usize::from((from, group.rank) == (2, 9))).collect();
        let (sent, received) = (Parts::Equal(8), Parts::Counts(&counts, 8));
        let collective = Collective::AllToAll {
            source: source.as_ptr().cast(),
            sent,
            target: target.as_mut_ptr().cast(),
            received,
        };
        assert_eq!(run(group, collective).unwrap_err().kind(), ErrorKind::Mismatch);
        assert_eq!(target, [0; 12]);
        barrier(group, 0).unwrap();
    });
}

#[test]
fn no_collective_hangs_wherever_a_rank_dies() {
    survive(|group| barrier(group, 0));
    for check in CHECKS {
        super::survive_on(&[0, 0, 0, 1, 1, 2, 2], &[0, 2, 3], move |group| check(group, 17_000));
    }
}

fn cost_of(name: &str, size: usize, check: Check, count: usize) -> Cost {
    measure(&format!("{name} of {} bytes", 8 * count), size, move |group| {
        check(group, count).unwrap()
    })
}

fn check_short(size: usize) {
    let barrier = cost_of("barrier", size, barrier, 0);
    assert!(
        barrier.steps.max(barrier.messages) <= logarithmic(size) && barrier.peak_heap <= 32 << 10
    );
    // Only the ranks between the root and its host's partner get the data twice.
    assert!(
        cost_of("broadcast", size, broadcast, 125).all_bytes_sent
            <= (size + logarithmic(size)) * 1000
    );
    assert!(cost_of("all-reduce", size, all_reduce, 1).steps <= logarithmic(size));
    let sparse = cost_of("sparse exchange", size, sparse_exchange, 300);
    assert!(sparse.steps <= logarithmic(size) + 1 && sparse.peers <= logarithmic(size) + 5);
    // A leader passes on half of its host's short parts in each step between hosts.
    let between_hosts = (size / RANKS_PER_HOST).ilog2() as usize;
    assert!(sparse.bytes_sent <= 2400 * RANKS_PER_HOST * (between_hosts + 3) / 2);
}

/// A rank must send about twice its data in an all-reduce. A leader does so twice more within its host.
fn check_long(size: usize, count: usize) {
    let (all_reduce, broadcast) = (
        cost_of("all-reduce", size, all_reduce, count),
        cost_of("broadcast", size, broadcast, count),
    );
    assert!(
        all_reduce.bytes_sent <= 21 * 8 * count / 4 && all_reduce.steps <= 6 * logarithmic(size)
    );
    assert!(broadcast.bytes_sent <= 17 * 8 * count / 4 && broadcast.steps <= 4 * logarithmic(size));
}

#[test]
fn short_collectives_take_logarithmic_steps_on_10_000_ranks() {
    [100, 10_000].into_iter().for_each(check_short);
}

#[test]
fn long_collectives_load_no_rank_with_more_as_ranks_are_added() {
    check_long(500, 16 << 10);
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_collectives_on_10_000_and_30_000_ranks() {
    check_long(10_000, 32 << 10);
    check_short(30_000);
}
