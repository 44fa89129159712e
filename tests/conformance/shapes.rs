//! Calls that take their strides and lists directly.

use sateen::{Op, Reduction, Shape};
use testkit::Noise;
use testkit::rank::{Rank, assert_same};

pub fn iput_and_iget(me: &Rank) {
    for rank in me.targets() {
        let window = me.window_of(&[0_i16; 10]);
        window.iput(&[1_i16, -1, 2, -1, 3], 2, rank, 4, 3, 3).unwrap();
        window.iput::<i16>(&[], 1, rank, 0, 1, 0).unwrap();
        let mut back = [-1_i16; 9];
        window.iget(&mut back, 4, rank, 4, 3, 3).unwrap();
        assert_eq!(back, [1, -1, -1, -1, 2, -1, -1, -1, 3]);
        assert_eq!(me.settled::<i16>(&window), [0, 0, 1, 0, 0, 2, 0, 0, 3, 0]);
        window.free().unwrap();
    }
}

/// A dense 2 × 3 × 4 box goes into a 4 × 5 × 6 array, upside down.
pub fn strided_calls(me: &Rank) {
    let (window, rank) = (me.allocate(8 * 120), me.next());
    let (source, corner): (Vec<f64>, _) = ((1..=24).map(f64::from).collect(), 2 * 30 + 6 + 1);
    let shape = Shape::strided(4, &[3, 2], &[4 * 8, 12 * 8], &[6 * 8, -30 * 8]);
    window.put_shaped(&source, rank, 8 * corner, &shape).unwrap();
    window
        .accumulate_shaped(&source, rank, 8 * corner, &shape, Reduction::scaled_sum(0.5))
        .unwrap();
    let mut back = [0.0; 24];
    window.get_shaped(&mut back, rank, 8 * corner, &shape).unwrap();
    let mut expected = [0.0; 120];
    for index in 0..24 {
        assert_eq!(back[index], 1.5 * source[index]);
        expected[corner + index % 4 + index / 4 % 3 * 6 - index / 12 * 30] = back[index];
    }
    assert_eq!(me.settled::<f64>(&window), expected);
    window.free().unwrap();
}

/// The same arrays are rewritten for each call while earlier calls are in flight, so a list that the
/// target has cached must never pass for its successor.
pub fn iovec_calls(me: &Rank) {
    const BLOCKS: usize = 100;
    let (window, rank, mut noise) = (me.allocate(4 * 1000), me.next(), Noise(3));
    let (source, mut model): (Vec<i32>, _) = ((1..=1000).collect(), vec![0; 1000]);
    let (mut blocks, mut from, mut to) = ([0; BLOCKS], [0; BLOCKS], [0; BLOCKS]);
    let (mut back, mut expected) = (vec![0; 1000], vec![0; 1000]);
    let outcome = window.scope(|scope| {
        for call in 0..12 {
            let equal = call % 3 == 0;
            for index in 0..BLOCKS {
                blocks[index] = if equal { 2 } else { noise.below(4) };
                let [here, there] = [noise.below(997), 10 * index + noise.below(7)];
                (from[index], to[index]) = (4 * here as i64, 4 * there as i64);
                for element in 0..blocks[index] {
                    let kept = if call % 2 == 0 { 0 } else { model[there + element] };
                    model[there + element] = kept + source[here + element];
                }
            }
            let shape = Shape::iovec(if equal { &blocks[..1] } else { &blocks }, &from, &to);
            match call % 4 {
                0 => scope.put_shaped(&source, rank, 0, &shape),
                1 => scope.accumulate_shaped(&source, rank, 0, &shape, Op::Sum),
                2 => window.put_shaped(&source, rank, 0, &shape),
                _ => window.accumulate_shaped(&source, rank, 0, &shape, Op::Sum),
            }?;
        }
        scope.get_shaped(&mut back, rank, 0, &Shape::iovec(&blocks, &to, &to))
    });
    outcome.unwrap();
    for (at, block) in to.iter().map(|&at| at as usize / 4).zip(blocks) {
        expected[at..at + block].copy_from_slice(&model[at..at + block]);
    }
    assert_same(&back, &expected, "the get");
    assert_same(&me.settled(&window), &model, "the window");
    window.free().unwrap();
}
