//! Puts, gets, accumulates and signals on layouts of each kind. Both sides use the layout, and
//! the owner checks its piece with plain loads, gaps included.

use std::ops::Range;
use std::time::Duration;

use sateen::{Comparison, Layout, Op, Primitive::U64, Signal, Sink, Source, Window};

use super::ring::{Ring, own_words};
use crate::report::Fallible;

/// A large layout has more than a packed chunk, in blocks that pay on the native path.
const BLOCK: usize = 4096;
const BLOCKS: usize = 10;
const STRIDE: usize = BLOCK + 24;

/// The signal's word lies past every layout.
const SIGNAL_OFFSET: usize = (BLOCKS * STRIDE + MARGIN) * size_of::<u64>();
pub const WINDOW_WORDS: usize = BLOCKS * STRIDE + MARGIN + 1;

/// The words past a layout that must not change.
const MARGIN: usize = 8;

/// How long an owner stays out of the library.
const AWAY: Duration = Duration::from_millis(60);

#[derive(Clone)]
pub struct Shape {
    name: &'static str,
    layout: Layout,
    blocks: Vec<Range<usize>>,
    /// The words that are compared.
    words: usize,
}

impl Shape {
    pub fn small() -> Fallible<Vec<Self>> {
        Ok(vec![
            Self::contiguous("one word", 1)?,
            Self::contiguous("a small block", 100)?,
            Self::strided("a small strided layout", 3, 2, 5)?,
            Self::strided("a finely strided layout", 100, 1, 3)?,
            Self::listed("a small list", &[40..43, 0..1, 17..25, 5..7])?,
        ])
    }

    pub fn large() -> Fallible<Vec<Self>> {
        let shuffled =
            |block| block * 7 % BLOCKS * STRIDE..block * 7 % BLOCKS * STRIDE + BLOCK - block;
        Ok(vec![
            Self::contiguous("a large block", BLOCKS * BLOCK)?,
            Self::strided("a large strided layout", BLOCKS, BLOCK, STRIDE)?,
            Self::listed("a large list", &Vec::from_iter((0..BLOCKS).map(shuffled)))?,
        ])
    }

    fn contiguous(name: &'static str, words: usize) -> Fallible<Self> {
        Ok(Self::new(name, Layout::contiguous(U64, words)?, std::iter::once(0..words).collect()))
    }

    fn strided(name: &'static str, count: usize, block: usize, stride: usize) -> Fallible<Self> {
        let blocks = (0..count).map(|index| index * stride..index * stride + block).collect();
        Ok(Self::new(name, Layout::vector(U64, count, block, stride as i64)?, blocks))
    }

    fn listed(name: &'static str, blocks: &[Range<usize>]) -> Fallible<Self> {
        let (lengths, starts): (Vec<_>, Vec<_>) =
            blocks.iter().map(|block| (block.len(), block.start as i64)).unzip();
        Ok(Self::new(name, Layout::indexed(U64, &lengths, &starts)?, blocks.to_vec()))
    }

    fn new(name: &'static str, layout: Layout, blocks: Vec<Range<usize>>) -> Self {
        let words = blocks.iter().map(|block| block.end).max().unwrap_or(0) + MARGIN;
        Self { name, layout, blocks, words }
    }

    /// What a copy of `source` leaves in `target`.
    fn copied(&self, source: &[u64], mut target: Vec<u64>) -> Vec<u64> {
        for block in &self.blocks {
            target[block.clone()].copy_from_slice(&source[block.clone()]);
        }
        target
    }

    /// What a sum of `source` leaves in `target`.
    fn added(&self, source: &[u64], mut target: Vec<u64>) -> Vec<u64> {
        for index in self.blocks.iter().cloned().flatten() {
            target[index] = target[index].wrapping_add(source[index]);
        }
        target
    }
}

/// The words of one transfer, as this rank and its partners start it.
struct Round {
    /// In this rank's piece, and in the next rank's.
    old: Vec<u64>,
    next_old: Vec<u64>,
    /// What this rank sends, and what the previous one does.
    sent: Vec<u64>,
    previous_sent: Vec<u64>,
}

impl Round {
    /// Collective.
    fn begin(ring: Ring, window: &Window, shape: &Shape) -> Fallible<Self> {
        let (old, sent) = (ring.ledger.fresh_data(), ring.ledger.fresh_data());
        let round = Self {
            old: old.of(ring.me, shape.words),
            next_old: old.of(ring.next, shape.words),
            sent: sent.of(ring.me, shape.words),
            previous_sent: sent.of(ring.previous, shape.words),
        };
        ring.fill(window, &round.old).map(|()| round)
    }
}

/// After a `pause`, gets from the next rank and puts to it. Checks the get, and the previous rank's put.
fn copy(ring: Ring, window: &Window, shape: &Shape, pause: Duration) -> Fallible<()> {
    let round = Round::begin(ring, window, shape)?;
    std::thread::sleep(pause);
    let (layout, mut got) = (&shape.layout, round.sent.clone());
    let (get, put) = (format!("a get of {}", shape.name), format!("a put of {}", shape.name));
    let paths = ring.act(&get, || window.get(Sink::new(&mut got, layout), ring.next, 0, layout))?;
    let expected = shape.copied(&round.next_old, round.sent.clone());
    ring.ledger.compare(ring.outgoing(&get), paths, &got, &expected);
    let paths = ring.act(&put, || {
        window.put(Source::new(&round.sent, layout), ring.next, 0, layout)?;
        window.flush(ring.next)
    })?;

    let (paths, expected) = (ring.hand_over(paths)?, shape.copied(&round.previous_sent, round.old));
    ring.ledger.compare(ring.incoming(&put), paths, &own_words(window, shape.words)?, &expected);
    Ok(())
}

pub fn copies(ring: Ring, window: &Window, shapes: &[Shape]) -> Fallible<()> {
    shapes.iter().try_for_each(|shape| copy(ring, window, shape, Duration::ZERO))
}

/// Within a host, the kernel copies only while the owner is out of the library. So the ranks take
/// turns: each host's first acts on its sleeping target, and the others act later.
pub fn copies_while_away(ring: Ring, window: &Window, shape: &Shape) -> Fallible<()> {
    let first = ring.previous >= ring.me;
    copy(ring, window, shape, if first { AWAY / 4 } else { AWAY })
}

/// An accumulate, and then one that also fetches.
pub fn sums(ring: Ring, window: &Window, shapes: &[Shape]) -> Fallible<()> {
    for shape @ Shape { layout, .. } in shapes {
        let round = Round::begin(ring, window, shape)?;
        let (what, mut fetched) = (format!("sums into {}", shape.name), round.old.clone());
        let paths = ring.act(&what, || {
            let (source, sink) =
                (|| Source::new(&round.sent, layout), Sink::new(&mut fetched, layout));
            window.accumulate(source(), ring.next, 0, layout, Op::Sum)?;
            window.fetch_accumulate(source(), sink, ring.next, 0, layout, Op::Sum)?;
            window.flush(ring.next)
        })?;
        let expected = shape.copied(&shape.added(&round.sent, round.next_old), round.old.clone());
        ring.ledger.compare(ring.outgoing(&what), paths, &fetched, &expected);

        let (paths, theirs) = (ring.hand_over(paths)?, &round.previous_sent);
        let expected = shape.added(theirs, shape.added(theirs, round.old));
        let found = own_words(window, shape.words)?;
        ring.ledger.compare(ring.incoming(&what), paths, &found, &expected);
    }
    Ok(())
}

/// Only the signal tells the owner when to look.
pub fn signals(ring: Ring, window: &Window, shapes: &[Shape]) -> Fallible<()> {
    for shape @ Shape { layout, .. } in shapes {
        window.local().write(SIGNAL_OFFSET, &[0_u64])?;
        let (round, what) =
            (Round::begin(ring, window, shape)?, format!("a put of {}", shape.name));
        let paths = ring.act(&what, || {
            let source = Source::new(&round.sent, layout);
            window.put_signal(source, ring.next, 0, layout, Signal::add(SIGNAL_OFFSET, 1))
        })?;
        let (found, _) = ring.ledger.act(ring.incoming("the signal"), || {
            window.local().wait_until(SIGNAL_OFFSET, Comparison::NotEqual, 0_u64)?;
            own_words(window, shape.words)
        })?;
        ring.act("a flush", || window.flush(ring.next))?;
        let expected = shape.copied(&round.previous_sent, round.old);
        ring.ledger.compare(ring.incoming(&what), ring.hand_over(paths)?, &found, &expected);
    }
    Ok(())
}
