//! Ranks that flood each other, far beyond their credits, neither deadlock nor lose anything.

use sateen::Op;
use testkit::rank::{Rank, assert_same, dense};

pub fn everyone_floods_everyone(me: &Rank) {
    const BYTES: usize = 256 << 10;
    let (rounds, small) = (48 / me.size(), 2000 / me.size());
    let (window, all, one) = (me.allocate(2 * BYTES), dense::<u8>(BYTES), dense::<u8>(1));
    window.local().write(BYTES, &vec![5_u8; BYTES]).unwrap();
    me.barrier().unwrap();

    let (ones, ranks) = (vec![1_u8; BYTES], (0..me.size()).cycle().skip(me.next()));
    let mut replies = vec![0_u8; rounds * me.size() * BYTES];
    let flood = window.scope(|scope| {
        for (rank, reply) in ranks.clone().zip(replies.chunks_mut(BYTES)) {
            scope.accumulate(&ones, rank, 0, &all, Op::Sum)?;
            scope.get(reply, rank, BYTES, &all)?;
        }
        let mut turns = ranks.take(small * me.size()).enumerate();
        turns.try_for_each(|(turn, rank)| {
            scope.accumulate(&[1_u8], rank, turn / me.size(), &one, Op::Sum)
        })
    });
    flood.unwrap();
    assert_same(&replies, &vec![5; replies.len()], "the replies");
    let mut expected = vec![(rounds * me.size()) as u8; BYTES];
    expected[..small].fill(((rounds + 1) * me.size()) as u8);
    assert_same(&me.settled(&window)[..BYTES], &expected, "the sums");
    window.free().unwrap();
}
