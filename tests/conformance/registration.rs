//! What a provider that pins memory, and caches its registrations, must not get wrong.

use std::ptr::null_mut;

use sateen::{
    Atomicity, Layout, MemoryKind::Host, Op, Path, Primitive::U8, Sink, Source, Window,
    WindowOptions,
};
use testkit::rank::{Rank, assert_same, dense, provider_has_atomics, provider_pins, setting};

use crate::paths::takes;

/// Too long for the registered pool.
const LONG: usize = 256 << 10;

/// Anonymous memory that is mapped and unmapped as `malloc` does it.
struct Pages(*mut u8, usize);

impl Pages {
    fn filled(bytes: usize, value: u8) -> Self {
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new mapping replaces nothing, and is this long.
        unsafe {
            let start = libc::mmap(null_mut(), bytes, access, kind, -1, 0);
            assert_ne!(start, libc::MAP_FAILED);
            start.write_bytes(value, bytes);
            Self(start.cast(), bytes)
        }
    }

    fn protect(&self, offset: usize, bytes: usize, access: i32) {
        // SAFETY: the range is this mapping's, and the tests keep to what they allow.
        assert_eq!(unsafe { libc::mprotect(self.0.add(offset).cast(), bytes, access) }, 0);
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: it is used only while all pages are readable.
        unsafe { std::slice::from_raw_parts(self.0, self.1) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: nothing refers to the mapping any more.
        unsafe { libc::munmap(self.0.cast(), self.1) };
    }
}

/// Each window lands where the one before was.
pub fn windows_at_one_address(me: &Rank) {
    for round in 1..=3 {
        let window = Window::allocate(me, LONG).unwrap();
        window.put(&vec![round; LONG], me.next(), 0, &dense::<u8>(LONG)).unwrap();
        assert_same(&me.settled::<u8>(&window), &vec![round; LONG], round);
        window.free().unwrap();
    }
}

pub fn origins_at_one_address(me: &Rank) {
    let window = Window::allocate(me, LONG).unwrap();
    for round in 1..=3 {
        window.put(Pages::filled(LONG, round).bytes(), me.next(), 0, &dense::<u8>(LONG)).unwrap();
        assert_same(&me.settled::<u8>(&window), &vec![round; LONG], round);
    }
    window.free().unwrap();
}

pub fn read_only_source(me: &Rank) {
    let (window, source) = (Window::allocate(me, LONG).unwrap(), Pages::filled(LONG, 7));
    source.protect(0, LONG, libc::PROT_READ);
    window.put(source.bytes(), me.next(), 0, &dense::<u8>(LONG)).unwrap();
    assert_same(&me.settled::<u8>(&window), source.bytes(), "the window");
    window.free().unwrap();
}

/// A span that is dense, but cannot be pinned.
pub fn spans_with_holes(me: &Rank) {
    let (window, all) = (Window::allocate(me, 2 * LONG).unwrap(), dense::<u8>(2 * LONG));
    let ends = Layout::indexed_block(U8, LONG, &[0, 2 * LONG as i64]).unwrap();
    let [source, sink] = [5, 0].map(|value| Pages::filled(3 * LONG, value));
    [&source, &sink].iter().for_each(|pages| pages.protect(LONG, LONG, libc::PROT_NONE));
    // SAFETY: the layout's blocks are valid, and no kernel reads a page that holds none.
    unsafe {
        window.put(Source::from_raw(source.0, &ends, Host), me.next(), 0, &all).unwrap();
        window.get(Sink::from_raw(sink.0, &ends, Host), me.next(), 0, &all).unwrap();
    }
    sink.protect(LONG, LONG, libc::PROT_READ);
    assert_same(sink.bytes(), &[5, 0, 5].map(|value| vec![value; LONG]).concat(), "the sink");
    window.free().unwrap();
}

fn mechanism() -> Atomicity {
    if provider_has_atomics() { Atomicity::Provider } else { Atomicity::Locks }
}

pub fn origin_in_a_window(me: &Rank) {
    let window = me.allocate_with(mechanism(), 3 * LONG);
    window.local().write(LONG, &vec![9_u8; LONG]).unwrap();
    let (own, all) = (window.direct_pointer(me.rank()).unwrap().unwrap(), dense::<u8>(LONG));
    // SAFETY: these bytes are in the piece, and nobody writes to them.
    let source = unsafe { Source::from_raw(own.add(LONG), &all, Host) };
    window.put(source, me.next(), 2 * LONG, &all).unwrap();
    assert_same(&me.settled::<u8>(&window)[2 * LONG..], &vec![9; LONG], "the put");
    assert_eq!(window.fetch_op(1_u64, me.next(), 0, Op::Sum).unwrap(), 0);
    window.free().unwrap();
}

/// A cache gives both windows, and the origin beside them, the key of the first put's source.
pub fn windows_within_an_old_registration(me: &Rank) {
    let (other, memory) = (Window::allocate(me, 3 * LONG).unwrap(), Pages::filled(3 * LONG, 0));
    other.put(memory.bytes(), me.next(), 0, &dense::<u8>(3 * LONG)).unwrap();
    let options = WindowOptions::new().atomicity(mechanism());
    // SAFETY: the memory outlives both windows, and no reference to their parts is used again.
    let [first, second] =
        [0, LONG].map(|at| unsafe { options.over(me, memory.0.add(at), LONG) }.unwrap());
    let counts_to = |window: &Window, count: u64| {
        me.barrier().unwrap();
        assert_eq!(window.fetch_op(1_u64, me.next(), 8, Op::Sum).unwrap() + 1, count);
        me.barrier().unwrap();
    };
    [&first, &second].iter().for_each(|window| counts_to(window, 1));
    let all = dense::<u8>(LONG);
    // SAFETY: the last third is in no window.
    let beside = unsafe { Source::from_raw(memory.0.add(2 * LONG), &all, Host) };
    other.put(beside, me.next(), 0, &all).unwrap();
    [&first, &second].iter().for_each(|window| counts_to(window, 2));
    second.free().unwrap();
    counts_to(&first, 3);
    first.free().and(other.free()).unwrap();
}

pub fn small_transfers_take_rdma(me: &Rank) {
    let (window, rank) = (Window::allocate(me, 4096).unwrap(), me.next());
    let few = Layout::vector(U8, 4, 8, 1000).unwrap();
    let (data, mut back): (Vec<u8>, _) = ((1..=64).collect(), [0_u8; 64]);
    let every_other = Layout::vector(U8, 32, 1, 2).unwrap();
    for layout in [dense::<u8>(32), few].iter().filter(|_| me.has_small_rdma_to(rank)) {
        takes(me, Path::Native, 32, || {
            window.put(Source::new(&data, &every_other), rank, 0, layout).unwrap();
        });
        takes(me, Path::Native, 32, || {
            window.get(Sink::new(&mut back, &every_other), rank, 0, layout).unwrap();
        });
        assert!(back.iter().zip(&data).all(|(&got, &put)| got == put * (put % 2)), "{back:?}");
    }
    window.free().unwrap();
}

pub fn sparse_spans_travel_packed(me: &Rank) {
    let (window, rank) = (Window::allocate(me, 2 * LONG).unwrap(), me.next());
    let (source, all) = (Pages::filled(9 * LONG, 3), dense::<u8>(2 * LONG));
    if provider_pins() && !me.shares_memory_with(rank) && setting("SATEEN_PATH") != "packed" {
        for (stride, path) in [(2, Path::Native), (8, Path::Packed)] {
            let two = Layout::vector(U8, 2, LONG, stride * LONG as i64).unwrap();
            takes(me, path, 2 * LONG, || {
                window.put(Source::new(source.bytes(), &two), rank, 0, &all).unwrap();
            });
        }
    }
    window.free().unwrap();
}
