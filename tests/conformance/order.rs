//! Operations take effect in program order on the same bytes, and in fence order otherwise.

use sateen::{Comparison, Op, Request, Window, WindowOptions};
use testkit::Noise;
use testkit::rank::{Rank, assert_same, contents, dense};

/// Long enough for the native path on every provider.
pub const WORDS: usize = 20 << 10;

pub fn program_order_across_paths(me: &Rank) {
    for (_, window) in me.window_per_mechanism(8 * WORDS) {
        let model = race(me, &window, || ());
        assert_same(&me.settled(&window), &model, "the window");
        window.free().unwrap();
    }
}

pub fn relaxed_order_with_fences(me: &Rank) {
    let window = WindowOptions::new().relaxed_order(true).allocate(me, 8 * WORDS).unwrap();
    let model = race(me, &window, || window.fence().unwrap());
    assert_same(&me.settled(&window), &model, "the window");
    window.free().unwrap();
}

/// Starts long and short reads and writes of the same words, and waits for none before the last.
/// Returns what the next rank must then hold.
pub fn race(me: &Rank, window: &Window, between: impl Fn()) -> Vec<u64> {
    let (rank, mut noise) = (me.next(), Noise(me.size() as u64));
    let (mut model, mut writes, mut reads) = (vec![0_u64; WORDS], Vec::new(), Vec::new());
    for value in 1..=40 {
        let kind = noise.below(5);
        let range = if kind < 3 && noise.below(2) == 0 { 0..WORDS } else { WORDS - 2..WORDS };
        let (offset, layout) = (8 * range.start, dense::<u64>(range.len()));
        let (data, words) = (vec![value; range.len()], &mut model[range]);
        match kind {
            0 | 1 => {
                words.copy_from_slice(&data);
                writes.push(window.start_put(data, rank, offset, &layout));
            }
            2 => reads.push((window.start_get(data, rank, offset, &layout), words.to_vec())),
            3 => {
                words.iter_mut().for_each(|word| *word += value);
                writes.push(window.start_accumulate(data, rank, offset, &layout, Op::Sum));
            }
            _ => {
                let request = window.start_fetch_accumulate(
                    data.clone(),
                    data,
                    rank,
                    offset,
                    &layout,
                    Op::BitXor,
                );
                reads.push((request, words.to_vec()));
                words.iter_mut().for_each(|word| *word ^= value);
            }
        }
        between();
    }
    Request::wait_all(&mut writes).unwrap();
    for (index, (mut request, expected)) in reads.into_iter().enumerate() {
        request.wait().unwrap();
        assert_same(&request.into_vec(), &expected, ("read", index));
    }
    model
}

/// A flag in one window follows data in another, whichever paths the two take.
pub fn fence_covers_all_windows(me: &Rank) {
    let windows = me.window_per_path(WORDS);
    let body = dense::<u64>(WORDS - 2);
    let pairs = windows.iter().flat_map(|data| windows.iter().map(move |flag| (data, flag)));
    for ((data, flag), round) in pairs.zip(1_u64..) {
        let values = vec![round; WORDS - 2];
        let sent = match round % 2 {
            0 => data.start_put(values.clone(), me.next(), 16, &body),
            _ => data.start_accumulate(values.clone(), me.next(), 16, &body, Op::Replace),
        };
        data.fence().unwrap();
        flag.put(&[round], me.next(), 0, &dense::<u64>(1)).unwrap();
        flag.local().wait_until(0, Comparison::Equal, round).unwrap();
        assert_same(&contents(data)[2..], &values, round);
        drop(sent);
        me.barrier().unwrap();
    }
    windows.into_iter().for_each(|window| window.free().unwrap());
}
