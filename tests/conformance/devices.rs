//! Device memory as origins and windows: the suite, and what only devices have.

use sateen::device::{self, Buffer, Queue};
use sateen::{
    Atomicity, Comparison, Counters, ErrorKind, Layout, Op, Path, Primitive, Reduction, Signal,
    Sink, Source, WindowOptions,
};
use testkit::rank::{Rank, assert_same, dense, refused};
use testkit::settings::{MANUAL, NATIVE, SHM, Settings, TCP};
use testkit::{Lack, device_queue, skip};

use crate::configurations::{TINY_CHUNKS, conforms};

const WINDOWS: (&str, &str) = ("TEST_ON_DEVICE", "windows");
/// The checks that vary their origins, on windows in host memory.
const ORIGINS: Settings =
    &[("TEST_ON_DEVICE", "origins"), ("TEST_CHECKS", "small_rows,random_layouts::")];

#[test]
fn suite_passes_on_device_windows() {
    conforms(&[2, 1], &[], &[WINDOWS]);
    conforms(&[3], TCP, &[WINDOWS, MANUAL, TINY_CHUNKS]);
}

#[test]
fn device_origins_take_every_path() {
    conforms(&[2], ORIGINS, &[]);
    conforms(&[2], ORIGINS, &[SHM, &[NATIVE]].concat());
}

fn on_every_path(check: fn(&Rank, &Queue)) {
    for settings in [&[][..], TCP, &[TCP, &[NATIVE]].concat()] {
        testkit::job(2).with(settings).run_as_rank(|me| check(me, &device_queue()));
    }
}

/// Several pinned chunks, whose cuts fall inside the blocks of every side.
#[test]
fn long_transfers_cross_in_chunks() {
    on_every_path(|me, queue| {
        const BLOCKS: usize = 7;
        const BLOCK: usize = 130_001;
        let origin = Layout::vector(Primitive::I32, BLOCK, BLOCKS, BLOCKS as i64 + 1).unwrap();
        let target = Layout::vector(Primitive::I32, BLOCKS, BLOCK, BLOCK as i64 + 3).unwrap();
        let values: Vec<i32> = (0..BLOCK * (BLOCKS + 1)).map(|index| index as i32).collect();
        let spread = |gap: i32, times: i32| -> Vec<i32> {
            let is_gap = |value: i32| value as usize % (BLOCKS + 1) == BLOCKS;
            values.iter().map(|&value| if is_gap(value) { gap } else { times * value }).collect()
        };
        let (length, source) = (BLOCKS * (BLOCK + 3), queue.buffer_from(&values).unwrap());
        let on_device = WindowOptions::new().on_device(me, &queue.buffer::<i32>(length).unwrap());
        for window in [me.allocate(4 * length), on_device.unwrap()] {
            let (next, from) = (me.next(), Source::on_device(&source, &origin));
            let back = queue.buffer_from(&spread(-1, 0)).unwrap();
            let moved =
                |counters: &Counters| Path::ALL.iter().map(|&path| counters.bytes(path)).sum();
            let bytes = me.spends(moved, || window.put(from, next, 0, &target).unwrap());
            assert_eq!(bytes, target.bytes() as u64);
            window.accumulate(from, next, 0, &target, Reduction::scaled_sum(2)).unwrap();
            let to = || Sink::on_device(&back, &origin);
            window.fetch_accumulate(from, to(), next, 0, &target, Op::Sum).unwrap();
            assert_same(&back.to_vec().unwrap(), &spread(-1, 3), "the fetched values");
            window.get(to(), next, 0, &target).unwrap();
            assert_same(&back.to_vec().unwrap(), &spread(-1, 4), "the get");
            let piece = me.settled::<i32>(&window);
            let mut rows = piece.chunks(BLOCK + 3);
            assert!(rows.all(|row| row[BLOCK - 1] != 0 && row[BLOCK..] == [0; 3]));
            window.free().unwrap();
        }
    });
}

/// Slow enough that an operation which did not wait for it would see the old values.
const SLOW_FILL: &str = "KERNEL void fill(GLOBAL u32 *x, u32 value, u32 turns) {
    if (ITEM >= 4) return;
    u32 noise = x[ITEM];
    for (u32 turn = 0; turn < turns; turn++) noise = noise * noise + turn;
    x[ITEM] = value + (noise == 0x12345678 ? 1 : 0);
}";

fn slow_fill(queue: &Queue) -> impl Fn(&Buffer<u32>, u32) {
    let kernel = queue.device().kernel(SLOW_FILL, "fill").unwrap();
    move |buffer, value| {
        assert!(buffer.len() >= 4);
        // SAFETY: the kernel writes four words.
        unsafe { buffer.queue().launch(&kernel, 4, &[buffer, &value, &3_000_000_u32]) }.unwrap();
    }
}

#[test]
fn operations_follow_the_kernels_in_their_queue() {
    on_every_path(|me, queue| {
        let fill = slow_fill(queue);
        let origin = queue.buffer::<u32>(4).unwrap();
        let piece = queue.device().queue().unwrap().buffer::<u32>(6).unwrap();
        let (window, four) = (WindowOptions::new().on_device(me, &piece).unwrap(), dense::<u32>(4));

        fill(&piece, 7);
        me.barrier().unwrap();
        fill(&origin, 1);
        window.get(&origin, me.next(), 0, &four).unwrap();
        assert_eq!(origin.to_vec().unwrap(), [7; 4]);

        fill(&origin, 9);
        window.put_signal(&origin, me.next(), 0, &four, Signal::set(16, 1)).unwrap();
        window.local().wait_until(16, Comparison::Equal, 1_u64).unwrap();
        assert_eq!(piece.to_vec().unwrap(), [9, 9, 9, 9, 1, 0]);
        window.free().unwrap();

        let elsewhere = piece.on(queue).unwrap();
        fill(&piece, 5);
        device::copy(Source::on_device(&piece, &four), &origin).unwrap();
        fill(&piece, 6);
        assert_eq!(origin.to_vec().unwrap(), [5; 4]);
        piece.queue().finish().unwrap();
        assert_eq!(elsewhere.to_vec().unwrap()[..4], [6; 4]);
    });
}

/// The put waits behind slow kernels, and the owner looks by a queue that waits for neither.
#[test]
fn a_flush_and_a_fence_wait_for_the_owners_kernel() {
    testkit::job(2).over_tcp().run_as_rank(|me| {
        let queue = device_queue();
        let piece = queue.device().queue().unwrap().buffer::<u32>(4).unwrap();
        let (elsewhere, fill) = (piece.on(&queue).unwrap(), slow_fill(&queue));
        let (window, flags) =
            (WindowOptions::new().on_device(me, &piece).unwrap(), me.allocate(16));
        let (one, four) = (dense::<u64>(1), dense::<u32>(4));
        for round in 1..=6 {
            if me.rank() == 1 {
                (0..10).for_each(|_| fill(&piece, 0));
            }
            me.barrier().unwrap();
            if me.rank() == 0 {
                // The first put leaves at once, so that the next two can share a message.
                flags.put(&[0_u64], 1, 8, &one).unwrap();
                window.put(&[round; 4], 1, 0, &four).unwrap();
                if round % 2 == 0 { window.flush(1) } else { window.fence() }.unwrap();
                flags.put(&[u64::from(round)], 1, 0, &one).unwrap();
            } else {
                me.watch(&flags, 0, round.into());
                assert_eq!(elsewhere.to_vec().unwrap(), [round; 4]);
            }
        }
    });
}

#[test]
fn a_window_mixes_hosts_and_devices_and_refusals_change_nothing() {
    on_every_path(|me, queue| {
        let (piece, options) = (queue.buffer_from(&[1_i32; 4]).unwrap(), WindowOptions::new());
        let words = options.atomicity(Atomicity::Words).on_device(me, &piece);
        refused(words, ErrorKind::Unsupported, &["device memory", "default atomicity"]);
        let window = match me.rank() {
            0 => options.on_device(me, &piece),
            _ => options.adopt(me, vec![1_i32; 4]),
        };
        let (window, next) = (window.unwrap(), me.next());
        assert_eq!(window.direct_pointer(0).unwrap(), None);

        let (origin, four) = (queue.buffer_from(&[5_i32; 4]).unwrap(), dense::<i32>(4));
        let past_the_end = Source::on_device(&origin, &four).at(1);
        refused(window.put(past_the_end, next, 0, &four), ErrorKind::Bounds, &["4..20", "16"]);
        refused(window.put(&origin, next, 4, &four), ErrorKind::Bounds, &["4..20", "window"]);
        refused(window.get(&origin, next, 4, &four), ErrorKind::Bounds, &["4..20", "window"]);
        refused(window.put(&origin, next, 0, &dense::<f32>(4)), ErrorKind::Mismatch, &["f32"]);
        let short = Sink::on_device(&origin, &four).at(1);
        let fetched = window.fetch_accumulate(&origin, short, next, 0, &four, Op::Sum);
        refused(fetched, ErrorKind::Bounds, &["4..20"]);
        assert_eq!(me.settled::<i32>(&window), [1; 4]);
        assert_eq!(origin.to_vec().unwrap(), [5; 4]);

        window.accumulate(&origin, next, 0, &four, Op::Sum).unwrap();
        assert_eq!(me.settled::<i32>(&window), [6; 4]);
        window.free().unwrap();
    });
}

#[test]
fn local_copies_go_between_any_two_places() {
    let queue = device_queue();
    let repeats = Layout::indexed_block(Primitive::I32, 1, &[2, 0, 2]).unwrap();
    let backwards = Layout::vector(Primitive::I32, 3, 1, -1).unwrap();
    let values = [1, 2, 3];
    let source = queue.buffer_from(&values).unwrap();
    for from in [Source::new(&values, &backwards), Source::on_device(&source, &backwards)] {
        let (mut on_host, on_device) = ([9; 3], queue.buffer_from(&[9; 3]).unwrap());
        device::copy(from.at(2), Sink::new(&mut on_host, &repeats)).unwrap();
        device::copy(from.at(2), Sink::on_device(&on_device, &repeats)).unwrap();
        assert_eq!((on_host, on_device.to_vec().unwrap()), ([2, 9, 1], vec![2, 9, 1]));
        device::accumulate(from.at(2), Sink::new(&mut on_host, &repeats), Op::Sum).unwrap();
        device::accumulate(from.at(2), Sink::on_device(&on_device, &repeats), Op::Sum).unwrap();
        assert_eq!((on_host, on_device.to_vec().unwrap()), ([4, 9, 5], vec![4, 9, 5]));
        refused(device::copy(from.at(1), &on_device), ErrorKind::Bounds, &["copy", "-4..8"]);
    }
}

/// Its caller has no way to wait for the queue that Sateen uses.
#[test]
fn a_copy_to_a_bare_handle_is_done_on_return() {
    const COUNT: usize = 1 << 18;
    let queue = device_queue();
    if queue.device().info().backend != device::Backend::OpenCl {
        return skip(Lack::Hardware, "only OpenCL has no default queue");
    }
    let buffer = queue.buffer::<i32>(2 * COUNT).unwrap();
    let spread = Layout::vector(Primitive::I32, COUNT, 1, 2).unwrap();
    // SAFETY: the buffer is live, and holds the layout.
    let sink =
        unsafe { Sink::from_raw(buffer.handle().cast(), &spread, sateen::MemoryKind::OpenCl) };
    device::copy(&vec![7; COUNT], sink).unwrap();
    let mut last = [0; 2];
    buffer.download(2 * COUNT - 2, &mut last).unwrap();
    assert_eq!(last, [7, 0]);
}
