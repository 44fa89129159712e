//! The limits of `docs/limits.md`: each can be reached, and past it the refusal is clear and needs
//! no memory to speak of.

use rustix::process::Resource;
use sateen::{
    Context, ErrorKind, Forest, Job, Layout, Op, Order, Primitive, Result, Root, Window,
    WindowOptions,
};
use testkit::gauges::{MIB, memory};
use testkit::rank::{Rank, dense, refused};
use testkit::settings::{PACKED, RINGS, TCP};
use testkit::{job, side_by_side};

use crate::harm::{limited, names, until_failure};

/// Runs `work` with `room` bytes of address space beyond those in use, if `capped`.
fn with_room<T>(capped: bool, room: usize, work: impl FnOnce() -> T) -> T {
    if capped { limited(Resource::As, memory("VmSize") + room, work) } else { work() }
}

/// More than the allocator can have reserved beforehand, and so more than a capped rank can get.
const TOO_MUCH: usize = 160 * MIB;
const ROOM: usize = 16 * MIB;

fn layout(made: Result<Layout, impl Into<sateen::Error>>) -> Result<Layout> {
    made.map_err(Into::into)
}

#[test]
fn layouts_past_their_limits_are_refused() {
    job(1).run(|| {
        // Zeros that are only read take address space and no memory.
        let places = vec![0_i64; TOO_MUCH / 4];
        let mut wire = vec![0; 24 + TOO_MUCH];
        let short = Layout::indexed_block(Primitive::U8, 1, &[0, 5, 2]).unwrap().to_bytes();
        wire[..24].copy_from_slice(&short[..24]);
        with_room(true, ROOM, || {
            let levels =
                |count| Layout::strided(Primitive::U8, 1, &vec![2; count], &vec![3; count]);
            assert_eq!(levels(62).unwrap().bytes(), 1 << 62);
            for count in [63, 100_000] {
                refused(layout(levels(count)), ErrorKind::Argument, &["overflow"]);
            }
            let (ones, zeros) = (vec![1; 100_000], vec![0; 100_000]);
            let point = Layout::subarray(Primitive::U8, &ones, &ones, &zeros, Order::C);
            assert_eq!(point.unwrap().bytes(), 1);
            assert_eq!(dense::<u8>(i64::MAX as usize).bytes(), i64::MAX as usize);
            let vast = Layout::contiguous(Primitive::U8, 1 << 63);
            refused(layout(vast), ErrorKind::Argument, &["overflow"]);

            let list = Layout::indexed_block(Primitive::U8, 1, &places);
            refused(layout(list), ErrorKind::System, &["memory", "blocks"]);
            refused(layout(Layout::from_bytes(&wire)), ErrorKind::System, &["memory", "blocks"]);
        });
    });
}

#[test]
fn too_many_ranks_are_refused() {
    job(1).run(|| {
        let start = |size| Job::from_all_gather(0, size, |_, _| Err("no other rank exists"));
        with_room(true, ROOM, || {
            refused(start((1 << 24) + 1), ErrorKind::Rank, &["at most 16777216"]);
            refused(start(1 << 24), ErrorKind::System, &["16777216 ranks", "memory"]);
        });
    });
}

#[test]
fn the_launcher_refuses_more_ranks_than_it_can_serve() {
    job(65_536).program("true", &[]).failure("65535");
    let script = r#"ulimit -n 100; exec "$0" run "$@""#;
    let few_files = |ranks| job(ranks).launcher(["sh", "-c", script, testkit::sateen_command()]);
    few_files(25).program("true", &[]).success();
    let outcome = few_files(40).program("echo", &["started"]).failure("ulimit -n");
    assert_eq!(outcome.stdout, "");
}

#[test]
fn a_window_too_large_for_one_rank_fails_on_every_rank() {
    side_by_side([job(2), job(2).with(&TCP[..1]).hosts(2)], |job| {
        job.run_as_rank(|me| {
            for poor in [0, 1] {
                let is_poor = me.rank() == poor;
                let of = |bytes| Window::allocate(me, if is_poor { bytes } else { 8 });
                refused(of(1 << 50), ErrorKind::System, &["memory of", "sparse"]);
                let capped = with_room(is_poor, ROOM, || of(TOO_MUCH));
                refused(capped, ErrorKind::System, &["shared memory", "ulimit -v"]);
            }
            let long = limited(Resource::Fsize, MIB, || Window::allocate(me, 2 * MIB));
            refused(long, ErrorKind::System, &["ulimit -f"]);
            Window::allocate(me, TOO_MUCH).unwrap().free().unwrap();
        });
    });
}

#[test]
fn collectives_and_forests_too_large_for_memory_are_refused() {
    job(2).run_as_rank(|me| {
        let (mut data, mut leaf) = (vec![0_u8; TOO_MUCH], vec![0; TOO_MUCH]);
        let global = vec![0_usize; TOO_MUCH / 8];
        let forest = Forest::new(me, 1, None, &[Root { rank: me.next(), index: 0 }]).unwrap();
        let (words, owned) = (&["ulimit -v"], me.rank()..me.rank() + 1);
        with_room(true, ROOM, || {
            // These work in place.
            me.broadcast(0, &mut data).and(me.all_reduce(&mut data, Op::Sum)).unwrap();
            refused(me.all_gather(&data), ErrorKind::System, words);
            refused(Forest::from_global(me, owned, None, &global), ErrorKind::System, words);
            let wide = forest.broadcast(TOO_MUCH, &data, &mut leaf, Op::Replace);
            refused(wide, ErrorKind::Argument, words);
        });
        forest.broadcast(1, &[7_u8], &mut leaf, Op::Replace).unwrap();
        assert_eq!(leaf[0], 7);
    });
}

/// Rank 1 cannot even hold what rank 0 sends it.
#[test]
fn a_message_too_large_for_one_rank_fails_on_every_rank() {
    job(2).run_as_rank(|me| {
        let team = me.split(Some(0), 0).unwrap().unwrap();
        let records = vec![[0_u8; 4096]; (1 - me.rank()) * 100 * MIB / 4096];
        let (owners, mut received) = (vec![1; records.len()], Vec::new());
        let outcome =
            with_room(me.rank() == 1, ROOM, || team.exchange(&records, &owners, &mut received));
        let kind = if me.rank() == 0 { ErrorKind::Poisoned } else { ErrorKind::System };
        refused(outcome.and_then(|()| team.barrier()), kind, &["ulimit -v"]);
    });
}

/// Chunks of 4 MiB, several of them in flight, meet a heap with less than one to give.
#[test]
fn a_want_of_staging_memory_is_an_error_at_either_end() {
    let settings = [PACKED, ("SATEEN_CHUNK_BYTES", "4M"), ("MALLOC_ARENA_MAX", "1")];
    side_by_side([0, 1], |poor| {
        job(2).over_tcp().with(&settings).run(|| {
            let me = Rank::join();
            let (window, all) = (Window::allocate(&me, 32 * MIB).unwrap(), dense::<u8>(32 * MIB));
            let (mut data, mut ballast) = (vec![0_u8; 32 * MIB], Vec::with_capacity(1000));
            let outcome = with_room(me.rank() == poor, 2 * MIB, || {
                while me.rank() == poor && ballast.len() < ballast.capacity() {
                    let mut piece = Vec::<u8>::new();
                    let Ok(()) = piece.try_reserve_exact(3 * MIB) else { break };
                    ballast.push(piece);
                }
                me.barrier()?;
                match (me.rank(), poor) {
                    (0, 0) => window.put(&data, 1, 0, &all),
                    (0, _) => window.get(&mut data, 1, 0, &all),
                    _ => me.barrier(),
                }
            });
            match me.rank() == poor {
                true => drop(refused(outcome, ErrorKind::System, &["no memory for a message"])),
                false => names(poor, outcome),
            }
        });
    });
}

#[test]
fn windows_and_contexts_are_refused_when_memory_ends() {
    job(2).with(RINGS).run(|| {
        let me = Rank::join();
        let (mut windows, mut handles) = (Vec::with_capacity(100), Vec::with_capacity(100));
        let more = || Window::allocate(&me, 2 * MIB).map(|window| windows.push(window));
        let outcome = with_room(me.rank() == 1, ROOM, || until_failure(more));
        refused(outcome, ErrorKind::System, &["shared memory"]);
        assert!(!windows.is_empty());

        let window = WindowOptions::new().adopt(&me, vec![0_u64]).unwrap();
        if me.rank() == 0 {
            let outcome = with_room(true, ROOM, || {
                until_failure(|| {
                    handles.push(window.on(&Context::new(&me)?)?);
                    handles[handles.len() - 1].fetch_op(1_u64, 1, 0, Op::Sum).map(drop)
                })
            });
            refused(outcome, ErrorKind::System, &["memory"]);
            assert_eq!(window.fetch::<u64>(1, 0).unwrap(), handles.len() as u64 - 1);
        }
        me.barrier().unwrap();
    });
}
