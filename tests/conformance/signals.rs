//! Put-with-signal, and waiting for a word.

use sateen::{Comparison, Op, Signal, WindowOptions};
use testkit::eventually;
use testkit::rank::{Rank, assert_same, contents, dense};

pub fn signal_follows_its_data(me: &Rank) {
    const WORDS: usize = 32 << 10;
    let mut windows: Vec<_> =
        me.window_per_mechanism(8 * WORDS).into_iter().map(|it| it.1).collect();
    windows.push(me.adopt(WindowOptions::new().relaxed_order(true), vec![0_u64; WORDS]));
    for window in windows {
        for (round, count) in (1_u64..).zip([WORDS - 2, 3, 0, WORDS - 2]) {
            let (data, layout) = (vec![round; count], dense::<u64>(count));
            // The signal also covers this earlier operation.
            window.accumulate(&[1_u64], me.next(), 8, &dense::<u64>(1), Op::Sum).unwrap();
            if round % 2 == 1 {
                window.put_signal(&data, me.next(), 16, &layout, Signal::add(0, 1)).unwrap();
            } else {
                let signal = Signal::set(0, round);
                window
                    .scope(|scope| scope.put_signal(&data, me.next(), 16, &layout, signal))
                    .unwrap();
            }
            assert_eq!(window.local().wait_until(0, Comparison::AtLeast, round).unwrap(), round);
            assert_same(&contents(&window)[1..2 + count], &vec![round; 1 + count], round);
            me.barrier().unwrap();
        }
        window.free().unwrap();
    }
}

pub fn comparisons(me: &Rank) {
    use Comparison::*;
    let window = me.allocate(32);
    window.put(&[-5_i8], me.next(), 1, &dense::<i8>(1)).unwrap();
    window.put(&[u16::MAX], me.next(), 2, &dense::<u16>(1)).unwrap();
    window.put(&[-0.5_f32], me.next(), 4, &dense::<f32>(1)).unwrap();
    window.accumulate(&[-7_i64], me.next(), 8, &dense::<i64>(1), Op::Sum).unwrap();
    let local = window.local();
    assert_eq!(local.wait_until(1, Less, 0_i8).unwrap(), -5);
    assert_eq!(local.wait_until(2, Greater, 1_u16).unwrap(), u16::MAX);
    eventually(|| local.test(4, NotEqual, 0_f32).unwrap() == Some(-0.5));
    assert_eq!(local.wait_until(8, AtMost, -7_i64).unwrap(), -7);
    for (comparison, expected) in [
        (Equal, [false, true, false]),
        (NotEqual, [true, false, true]),
        (Greater, [true, false, false]),
        (AtLeast, [true, true, false]),
        (Less, [false, false, true]),
        (AtMost, [false, true, true]),
    ] {
        let holds =
            [-8_i64, -7, 6].map(|value| local.test(8, comparison, value).unwrap().is_some());
        assert_eq!(holds, expected, "{comparison:?}");
    }
    window.free().unwrap();
}
