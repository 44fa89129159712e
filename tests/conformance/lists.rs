//! A long list of offsets travels once, and the target's cache never serves a wrong one.

use sateen::{Counters, Layout, Op, Primitive};
use testkit::rank::{Rank, assert_same, fetched};

/// `count` places with no pattern that a stride could describe, below `4 * count`.
fn places(count: usize, variant: usize) -> Vec<i64> {
    (0..count).map(|i| (4 * i + (i * i + variant * i / 7) % 11 % 3) as i64).collect()
}

pub fn long_list_is_sent_once(me: &Rank) {
    let window = me.allocate(4 * 4 * 3000);
    let layout = Layout::indexed_block(Primitive::I32, 1, &places(3000, 0)).unwrap();
    let mut sums = vec![0; 3000];
    let sent = me.spends(Counters::lists_sent, || {
        for layout in vec![layout.clone(); 5] {
            window.accumulate(&vec![1; 3000], me.next(), 0, &layout, Op::Sum).unwrap();
        }
        window.atomic_get(&mut sums, me.next(), 0, &layout).unwrap();
    });
    assert_eq!(sent, u64::from(!me.is_direct(me.next())));
    assert_same(&sums, &[5; 3000], "the sums");
    window.free().unwrap();
}

/// More lists than the cache has slots, twice over, with one that stays in use throughout.
pub fn evicted_lists_are_sent_again(me: &Rank) {
    const LISTS: usize = 80;
    let (window, mut expected) = (me.allocate(4 * 4 * 100), vec![0; 400]);
    let lists: Vec<_> = (0..=LISTS).map(|variant| places(100, variant)).collect();
    let layouts: Vec<_> =
        lists.iter().map(|list| Layout::indexed_block(Primitive::I32, 1, list).unwrap()).collect();
    let sent = me.spends(Counters::lists_sent, || {
        for index in (0..2 * LISTS).flat_map(|turn| [turn % LISTS, LISTS]) {
            let value = 1 + index as i32;
            window.accumulate(&[value; 100], me.next(), 0, &layouts[index], Op::Sum).unwrap();
            lists[index].iter().for_each(|&place| expected[place as usize] += value);
        }
        window.flush(me.next()).unwrap();
    });
    if !me.is_direct(me.next()) {
        assert!((LISTS + 2..=2 * LISTS + 1).contains(&(sent as usize)), "{sent} lists sent");
    }
    assert_same(&me.settled(&window), &expected, "the sums");
    window.free().unwrap();
}

/// The budget is 8 MiB. One list exceeds it alone, and two others do together.
pub fn list_over_the_cache_budget(me: &Rank) {
    // Offsets this far apart take 8 bytes each, which keeps the lists short.
    const FAR: usize = 1 << 32;
    const PERIOD: usize = 1 << 12;
    let window = sateen::WindowOptions::new().sparse(true).allocate(me, FAR + 4 * PERIOD).unwrap();
    if me.rank() == 0 {
        let mut period = places(PERIOD, 1);
        period[PERIOD / 2] += FAR as i64;
        let list = |times| Layout::indexed_block(Primitive::U8, 1, &period.repeat(times)).unwrap();
        let (over, halves) = (list(259), [list(130), list(131)]);
        let sent = me.spends(Counters::lists_sent, || {
            for layout in [&halves[0], &halves[1], &halves[0], &over] {
                window.accumulate(&vec![1_u8; layout.elements()], 1, 0, layout, Op::Sum).unwrap();
            }
            window.flush(1).unwrap();
        });
        assert!(me.is_direct(1) || sent >= 3, "{sent} lists sent");
        let (total, mut back) =
            (((130 + 131 + 130 + 259) % 256) as u8, vec![0_u8; over.elements()]);
        window.get(&mut back, 1, 0, &over).unwrap();
        assert_same(&back, &vec![total; back.len()], "the get");
        let mut expected = vec![0; 4 * PERIOD];
        let near = period.iter().filter(|&&place| place < FAR as i64);
        near.for_each(|&place| expected[place as usize] = total);
        assert_same(&fetched(&window, 1, 0, 4 * PERIOD), &expected, "the window");
    }
    window.free().unwrap();
}
