//! Scalar atomics and a short accumulate, under any atomicity.

use sateen::{
    Atomicity, ErrorKind, Job, Layout, MemoryKind, Op, Primitive::U64, Source, Window,
    WindowOptions,
};

use super::ring::{Ring, own_words};
use crate::report::Fallible;

/// A piece starts with the words for atomics. A block to put from and a block to put to follow.
const WORDS: usize = 8;
const BLOCK: usize = 8192;

/// Why this job has no provider atomics, if so. Collective.
pub fn why_unavailable(job: &Job) -> Fallible<Option<String>> {
    // A job that needs no provider may have none.
    let optional = job.provider().is_none();
    match WindowOptions::new().atomicity(Atomicity::Provider).allocate(job, size_of::<u64>()) {
        Ok(window) => Ok(window.free().map(|()| None)?),
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            Ok(Some(format!("{} has none", job.provider().unwrap_or("the provider"))))
        }
        Err(error) if optional && error.kind() == ErrorKind::Fabric => Ok(Some(error.to_string())),
        Err(error) => Err(error.into()),
    }
}

pub fn run(ring: Ring, window: &Window) -> Fallible<()> {
    let (ledger, words) = (ring.ledger, WORDS + 2 * BLOCK);
    let (old, operands) = (ledger.fresh_data(), ledger.fresh_data());
    ring.fill(window, &old.of(ring.me, words))?;

    // First, since it must leave the window's own registration as it was.
    let put = "a put from the origin's own piece";
    let put_paths = ring.act(put, || put_from_own_piece(ring, window))?;

    let (what, mut theirs) = ("atomics on words", old.of(ring.next, WORDS));
    let mine = operands.of(ring.me, WORDS);
    let (fetched, paths) =
        ledger.act(ring.outgoing(what), || Ok(apply(window, ring.next, &mine, theirs[2])?))?;
    ledger.compare(ring.outgoing(what), paths, &fetched, &predict(&mut theirs, &mine));

    let (put_paths, paths) = (ring.hand_over(put_paths)?, ring.hand_over(paths)?);
    let (found, mut expected) = (own_words(window, words)?, old.of(ring.me, WORDS));
    predict(&mut expected, &operands.of(ring.previous, WORDS));
    ledger.compare(ring.incoming(what), paths, &found[..WORDS], &expected);
    let sent = old.of(ring.previous, WORDS + BLOCK);
    ledger.compare(ring.incoming(put), put_paths, &found[WORDS + BLOCK..], &sent[WORDS..]);
    Ok(())
}

fn put_from_own_piece(ring: Ring, window: &Window) -> sateen::Result<()> {
    let (block, bytes) = (Layout::contiguous(U64, BLOCK)?, |words| words * size_of::<u64>());
    let start = window.local().as_ptr().wrapping_add(bytes(WORDS));
    // SAFETY: `fill` has found the block to lie in the piece, and no rank writes it now.
    let source = unsafe { Source::from_raw(start, &block, MemoryKind::Host) };
    window.put(source, ring.next, bytes(WORDS + BLOCK), &block)?;
    window.flush(ring.next)
}

/// Returns what was fetched. `third` is the target's third word.
fn apply(window: &Window, rank: usize, operands: &[u64], third: u64) -> sateen::Result<[u64; 5]> {
    window.accumulate(&operands[4..6], rank, 32, &Layout::vector(U64, 2, 1, 2)?, Op::Sum)?;
    let fetched = [
        window.fetch_op(operands[0], rank, 0, Op::Sum)?,
        window.swap(operands[1], rank, 8)?,
        window.compare_swap(third, operands[2], rank, 16)?,
        window.compare_swap(third, operands[3], rank, 24)?,
        window.fetch(rank, 32)?,
    ];
    window.flush(rank).map(|()| fetched)
}

/// What [`apply`] does to `words`, and what it returns.
fn predict(words: &mut [u64], operands: &[u64]) -> [u64; 5] {
    words[4] = words[4].wrapping_add(operands[4]);
    words[6] = words[6].wrapping_add(operands[5]);
    let fetched = std::array::from_fn(|index| words[index]);
    words[0] = words[0].wrapping_add(operands[0]);
    words[1..3].copy_from_slice(&operands[1..3]);
    fetched
}
