//! No path cuts a count or an offset to 32 bits.

use std::time::Instant;

use sateen::{Op, Path, WindowOptions};
use testkit::gauges::MIB;
use testkit::job;
use testkit::rank::{dense, fetched};
use testkit::settings::{NATIVE, PACKED, RINGS, Settings, TCP};

use crate::harm::measure;

const OFFSET: usize = (4 << 30) + 4099;
/// Of the data. It is a prime, so a shift by a power of two shows.
const PERIOD: usize = 100_003;

const PATHS: [(&str, Settings, Path); 4] = [
    ("direct", &[], Path::Direct),
    ("rings", RINGS, Path::Packed),
    ("packed over TCP", &[TCP[0], TCP[1], PACKED], Path::Packed),
    ("native over TCP", &[TCP[0], TCP[1], NATIVE], Path::Native),
];

/// Rank 0 moves `bytes` one-byte elements in each call, to and from [`OFFSET`] at rank 1.
fn moves((name, settings, path): (&str, Settings, Path), bytes: usize) {
    measure(job(2).with(settings), |me| {
        let options = WindowOptions::new().sparse(true);
        let window = options.allocate(me, me.rank() * (OFFSET + bytes + 1)).unwrap();
        let pattern: Vec<u8> = (0..PERIOD).map(|at| 1 + (at * at % 101) as u8).collect();
        let doubled: Vec<u8> = pattern.iter().map(|value| 2 * value).collect();
        let repeats = |piece: &[u8], period: &[u8]| piece == &period[..piece.len()];
        if me.rank() == 0 {
            let (mut data, all) = (vec![0; bytes], dense::<u8>(bytes));
            data.chunks_mut(PERIOD).for_each(|to| to.copy_from_slice(&pattern[..to.len()]));
            let began = Instant::now();
            window.put(&data, 1, OFFSET, &all).unwrap();
            window.accumulate(&data, 1, OFFSET, &all, Op::Sum).unwrap();
            window.get(&mut data, 1, OFFSET, &all).unwrap();
            println!("measured: 3 calls of {bytes} bytes, {name}: {:.1?}", began.elapsed());
            assert!(me.counters().bytes(path) >= 2 * bytes as u64, "{}", me.counters());
            assert!(data.chunks(PERIOD).all(|piece| repeats(piece, &doubled)));
            for untouched in [OFFSET % (1 << 32), OFFSET - 1, OFFSET + bytes] {
                assert_eq!(fetched::<u8>(&window, 1, untouched, 1), [0]);
            }
        }
        me.barrier().unwrap();
        if me.rank() == 1 {
            let mut piece = vec![0_u8; PERIOD];
            for first in (0..bytes).step_by(PERIOD) {
                piece.truncate(bytes - first);
                window.local().read(OFFSET + first, &mut piece).unwrap();
                assert!(repeats(&piece, &doubled), "at {first}");
            }
        }
    });
}

#[test]
fn data_arrive_at_offsets_beyond_4_gib() {
    PATHS.into_iter().for_each(|path| moves(path, 3 * MIB));
}

/// It needs a little over 8 GiB.
#[test]
#[ignore = "long; run by make soak"]
fn soak_one_call_moves_more_than_4_gib() {
    PATHS.into_iter().for_each(|path| moves(path, (4 << 30) + 3 * MIB));
}
