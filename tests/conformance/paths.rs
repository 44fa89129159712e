//! The counters show which path ran, and how many messages it took.

use sateen::{Counters, Layout, Op, Path, Primitive::U8, Window};
use testkit::rank::{Rank, dense, fetched, setting};

/// Messages that a measurement may include: a barrier's, and acknowledgements of earlier ones.
const STRAY_MESSAGES: u64 = 12;

/// Asserts that `act` is one operation of `bytes` on `path`.
#[track_caller]
pub fn takes(me: &Rank, path: Path, bytes: usize, act: impl FnOnce()) {
    let before = me.counters();
    act();
    let after = me.counters();
    for &other in Path::ALL {
        let operations = after.operations(other) - before.operations(other);
        let moved = after.bytes(other) - before.bytes(other);
        let expected = if other == path { (1, bytes as u64) } else { (0, 0) };
        assert_eq!((operations, moved), expected, "{other}, for {path}");
    }
    let offloaded = after.provider_operations() > before.provider_operations();
    assert_eq!(offloaded, matches!(path, Path::Native | Path::ProviderAtomic), "{path}");
}

pub fn counters_name_the_path(me: &Rank) {
    const BYTES: usize = 512 << 10;
    let (window, mut data) = (Window::allocate(me, BYTES).unwrap(), vec![1_u8; BYTES]);
    let (long, short) = (dense::<u8>(BYTES), Layout::vector(U8, 16, 2, 5).unwrap());
    let repeating = Layout::vector(U8, 2, BYTES / 2, 8).unwrap();
    for rank in me.targets() {
        let [for_long, for_short, otherwise] = match &*setting("SATEEN_PATH") {
            _ if me.is_direct(rank) => [Path::Direct; 3],
            "packed" => [Path::Packed; 3],
            "native" => [Path::Native, Path::Native, Path::Packed],
            _ => [Path::Native, Path::Packed, Path::Packed],
        };
        let flushed =
            |outcome: sateen::Result<()>| outcome.and_then(|()| window.flush(rank)).unwrap();
        takes(me, for_long, BYTES, || flushed(window.put(&data, rank, 0, &long)));
        takes(me, for_long, BYTES, || flushed(window.get(&mut data, rank, 0, &long)));
        takes(me, for_short, 32, || flushed(window.put(&data[..32], rank, 0, &short)));
        takes(me, for_short, 32, || flushed(window.get(&mut data[..32], rank, 0, &short)));
        takes(me, otherwise, BYTES, || flushed(window.put(&data, rank, 0, &repeating)));
        takes(me, otherwise, BYTES, || flushed(window.accumulate(&data, rank, 0, &long, Op::Max)));
    }
    let provider = me.provider().unwrap_or_default().replace("net", "tcp");
    if !me.shares_memory_with(me.next()) {
        assert_eq!(provider, setting("SATEEN_PROVIDER") + &setting("TEST_DEFAULT_PROVIDER"));
    }
    window.free().unwrap();
}

pub fn small_put_is_one_message_each_way(me: &Rank) {
    const ROUNDS: u64 = 100;
    let (window, last) = (Window::allocate(me, 8).unwrap(), me.size() - 1);
    let messages = me.spends(Counters::messages, || {
        me.barrier().unwrap();
        for round in (1..=ROUNDS).filter(|_| me.rank() == 0) {
            window.put(&[round], last, 0, &dense::<u64>(1)).unwrap();
            window.flush(last).unwrap();
        }
        me.barrier().unwrap();
    });
    let packed = [0, last].contains(&me.rank())
        && !me.all_are_direct()
        && !me.has_small_rdma_to(last - me.rank())
        && setting("SATEEN_PATH") != "native";
    let least = if packed { ROUNDS } else { 0 };
    assert!((least..=least + STRAY_MESSAGES).contains(&messages), "{messages} messages");
    assert_eq!(fetched::<u64>(&window, last, 0, 1), [ROUNDS]);
    window.free().unwrap();
}

pub fn small_operations_share_messages(me: &Rank) {
    const COUNT: usize = 1000;
    let (window, one) = (Window::allocate(me, 8 * COUNT).unwrap(), dense::<u64>(1));
    if me.rank() == 0 {
        let messages = me.spends(Counters::messages, || {
            let all = window.scope(|scope| {
                (0..COUNT)
                    .try_for_each(|index| scope.accumulate(&[7_u64], 1, 8 * index, &one, Op::Sum))
            });
            all.and_then(|()| window.flush(1)).unwrap();
        });
        assert!(messages <= COUNT as u64 / 2, "{messages} messages");
        assert_eq!(fetched::<u64>(&window, 1, 0, COUNT), [7; COUNT]);
    }
    window.free().unwrap();
}
