//! Memory that one rank attaches and detaches alone.

use sateen::{ErrorKind, LockMode, Op, Region, RegionHandle, Window};
use testkit::rank::{Rank, assert_same, dense, fetched, refused};

/// Every rank's handle.
fn publish(me: &Rank, region: &Region) -> Vec<RegionHandle> {
    let all = me.all_gather(&[region.handle().to_bytes()]).unwrap();
    all.into_iter().map(RegionHandle::from_bytes).collect()
}

pub fn reached_by_handle(me: &Rank) {
    let region = Region::attach(me, vec![10_i64; 4]).unwrap();
    for (rank, handle) in publish(me, &region).iter().enumerate() {
        let window = Window::open(me, handle).unwrap();
        assert_eq!((handle.world_rank(), window.bytes(rank).unwrap()), (rank, 32));
        window.put(&[5_i64], rank, 0, &dense::<i64>(1)).unwrap();
        window.accumulate(&[1_i64, 2], rank, 8, &dense::<i64>(2), Op::Sum).unwrap();
        assert_eq!(fetched::<i64>(&window, rank, 0, 1), [5]);
        refused(window.fetch::<i64>(rank, 25), ErrorKind::Bounds, &["25..33"]);
        refused(window.fetch::<i64>(rank + 1, 0), ErrorKind::Rank, &["belongs to"]);
        refused(window.lock(rank, LockMode::Shared), ErrorKind::Unsupported, &["region"]);
        window.free().unwrap();
    }
    me.barrier().unwrap();
    let (mut values, ranks) = ([0_i64; 4], me.size() as i64);
    region.local().read(0, &mut values).unwrap();
    assert_eq!(values, [5, 10 + ranks, 10 + 2 * ranks, 10]);
}

/// A new region over the same memory does not answer to the old handle.
pub fn stale_handles(me: &Rank) {
    const BYTES: usize = 300 << 10;
    let (mut memory, rank, all) = (vec![1_u8; BYTES], me.next(), dense::<u8>(BYTES));
    let start = memory.as_mut_ptr();
    // SAFETY: the vector is not used again until both regions are dropped.
    let attach = || unsafe { Region::over(me, start, BYTES) }.unwrap();
    let stale = Window::open(me, &publish(me, &attach())[rank]).unwrap();
    let region = attach();
    let fresh = Window::open(me, &publish(me, &region)[rank]).unwrap();

    let mut room = vec![0_u8; BYTES];
    refused(stale.get(&mut room, rank, 0, &all), ErrorKind::Closed, &["detached"]);
    refused(stale.start_get(vec![0_u8], rank, 0, &dense::<u8>(1)).wait(), ErrorKind::Closed, &[]);
    refused(stale.swap(2_u8, rank, 0), ErrorKind::Closed, &["detached"]);
    let dropped = stale.scope(|scope| {
        scope.get(&mut room, rank, 0, &all)?;
        // SAFETY: `room` is next used after the flush.
        drop(unsafe { scope.detach() });
        Ok(())
    });
    refused(dropped.and_then(|()| stale.flush(rank)), ErrorKind::Closed, &["detached"]);
    // The refusal is the request's until that is dropped, which may be after a flush.
    let late = stale.scope(|scope| {
        scope.get(&mut room, rank, 0, &all)?;
        // SAFETY: `room` is next used after the flushes.
        Ok(unsafe { scope.detach() })
    });
    let flushed = late.and_then(|_request| stale.flush_all());
    refused(flushed.and_then(|()| stale.flush_all()), ErrorKind::Closed, &["detached"]);
    assert_same(&room, &vec![0; BYTES], "a refused get");
    let put = stale.put(&room, rank, 0, &all).and_then(|()| stale.flush(rank));
    refused(put, ErrorKind::Closed, &["detached"]);
    fresh.flush(rank).expect("a refusal is told once");
    assert_eq!(fresh.fetch::<u8>(rank, 0).unwrap(), 1);
    me.barrier().unwrap();
    drop(region);
    assert_same(&memory, &vec![1; BYTES], "the memory");
}

/// A handle with one bit wrong could otherwise name another region, or bytes beyond this one.
pub fn garbage_handles(me: &Rank) {
    let region = Region::attach(me, vec![0_u8; 8]).unwrap();
    let sound = publish(me, &region)[me.next()].to_bytes();
    let damaged = (0..8 * RegionHandle::BYTES).map(|bit| {
        let mut bytes = sound;
        bytes[bit / 8] ^= 1 << (bit % 8);
        bytes
    });
    for bytes in damaged.chain([[0; RegionHandle::BYTES], [0xff; RegionHandle::BYTES]]) {
        let handle = RegionHandle::from_bytes(bytes);
        refused(Window::open(me, &handle), ErrorKind::Argument, &["handle"]);
    }
    let alone = me.split(Some(me.rank() as u64), 0).unwrap().unwrap();
    if me.size() > 1 {
        let foreign = Window::open(&alone, &RegionHandle::from_bytes(sound));
        refused(foreign, ErrorKind::Rank, &["not in the team"]);
    }
}
