//! Faults that users have reported against other one-sided libraries, and their families.

use sateen::datatype::Combine;
use sateen::{
    ErrorKind, Layout, MemoryKind, Op, Order, Primitive, Primitive::I32, Sink, Source,
    WindowOptions,
};
use testkit::model::recipe::Shape;
use testkit::rank::{Rank, assert_same, dense, fetched, refused, setting};

use crate::mirror::{Mirror, Verb, recipe};

pub fn small_rows(me: &Rank) {
    let a = [10, 11, 12, 13, 14, 15];
    let vector = |count, block, stride| Layout::vector(I32, count, block, stride).unwrap();
    let block_at = |at| Layout::indexed_block(I32, 3, &[at]).unwrap();
    for rank in me.targets() {
        // Each row has ten elements of the window to itself.
        let (window, row) = (me.window_of(&[0; 60]), |row: usize| row * 40);
        let backwards = vector(3, 2, -2);
        window.put(Source::new(&a, &backwards).at(4), rank, row(0), &dense::<i32>(6)).unwrap();
        window.put(&[1, 2, 3, 4, 5, 6], rank, row(1), &vector(3, 2, 0)).unwrap();
        window.accumulate(&[1, 2, 3, 4, 5, 6], rank, row(2), &vector(3, 2, 0), Op::Sum).unwrap();
        window.put(Source::new(&a, &block_at(2)), rank, row(3) + 8, &block_at(4)).unwrap();

        let mut gapped = [-1; 7];
        window.put(&[7, 8, 9], rank, row(4), &dense::<i32>(3)).unwrap();
        window
            .get(Sink::new(&mut gapped, &vector(3, 1, 3)), rank, row(4), &dense::<i32>(3))
            .unwrap();
        assert_eq!(gapped, [7, -1, -1, 8, -1, -1, 9]);

        let wild_but_empty = Layout::indexed(I32, &[0, 2, 0], &[-900, 1, 1 << 62]).unwrap();
        window.put(&[5, 6], rank, row(5) + 24, &wild_but_empty).unwrap();
        let expected = [
            [14, 15, 12, 13, 10, 11, 0, 0, 0, 0],
            [5, 6, 0, 0, 0, 0, 0, 0, 0, 0],
            [9, 12, 0, 0, 0, 0, 0, 0, 0, 0],
            [0, 0, 0, 0, 0, 0, 12, 13, 14, 0],
            [7, 8, 9, 0, 0, 0, 0, 0, 0, 0],
            [0, 0, 0, 0, 0, 0, 0, 5, 6, 0],
        ];
        assert_eq!(me.settled::<i32>(&window), expected.as_flattened());
        window.free().unwrap();
    }
}

/// Layouts of twelve elements that look contiguous, start late, have gaps or have empty blocks: on
/// each side of each operation, with the types in turn.
pub fn families_of_small_rows(me: &Rank) {
    let subarray = |order| Shape::Subarray {
        sizes: vec![5, 6],
        subsizes: vec![3, 4],
        starts: vec![2, 1],
        order,
    };
    let shapes = [
        Shape::Vector { count: 4, block: 3, stride: -3 },
        Shape::Strided { block: 1, counts: vec![3, 4], strides: vec![4, 1] },
        Shape::IndexedBlock { block: 4, displacements: vec![4, 8, 0] },
        Shape::Vector { count: 6, block: 2, stride: 0 },
        Shape::Indexed { blocks: vec![5, 5, 2], displacements: vec![0, 3, 10] },
        Shape::IndexedBlock { block: 12, displacements: vec![7] },
        subarray(Order::C),
        subarray(Order::Fortran),
        Shape::Vector { count: 12, block: 1, stride: 3 },
        Shape::Indexed { blocks: vec![0, 7, 0, 5, 0], displacements: vec![-900, 1, 1 << 40, 9, 3] },
    ];
    let window = me.allocate(1024 * me.size());
    let mut types = Primitive::ALL.iter().cycle().skip(me.rank() + me.size());
    for rank in me.targets() {
        let mut mirror = Mirror::new(me, &window, rank, 7);
        for shape in &shapes {
            let primitive = *types.next().unwrap();
            let odd = recipe(primitive, shape.clone());
            let plain = recipe(primitive, Shape::Contiguous { count: 12 });
            let sum = Combine::new(primitive, Op::Sum).unwrap();
            for verb in [Verb::Put, Verb::Accumulate(sum), Verb::Get] {
                mirror.exercise(verb, [&plain, &plain, &odd]).unwrap();
                mirror.exercise(verb, [&odd, &odd, &plain]).unwrap();
            }
            mirror.exercise(Verb::Fetch(sum), [&odd; 3]).unwrap();
            mirror.verify(&odd);
        }
    }
    window.free().unwrap();
}

pub fn empty_layouts(me: &Rank) {
    let window = me.allocate(0);
    let layouts = [
        Layout::indexed(I32, &[], &[]),
        Layout::indexed(I32, &[0, 0], &[-5, 1 << 50]),
        Layout::indexed_block(I32, 0, &[1, 2]),
        Layout::contiguous(I32, 0),
        Layout::vector(I32, 0, 3, 5),
        Layout::vector_bytes(I32, 3, 0, -5),
        Layout::strided(I32, 2, &[4, 0], &[3, 100]),
        Layout::subarray(I32, &[4, 4], &[2, 0], &[1, 1], Order::C),
    ];
    for layout in layouts.map(Result::unwrap) {
        // SAFETY: the layout has no elements.
        let (source, sink) = unsafe {
            let sink = || Sink::from_raw(std::ptr::null_mut(), &layout, MemoryKind::Host);
            (Source::from_raw(std::ptr::null(), &layout, MemoryKind::Host), [sink(), sink()])
        };
        let ([first, second], rank) = (sink, me.next());
        window.put(source, rank, 0, &layout).unwrap();
        window.get(first, rank, 0, &layout).unwrap();
        window.accumulate(source, rank, 4096, &layout, Op::Sum).unwrap();
        window.fetch_accumulate(source, second, me.rank(), 0, &layout, Op::Max).unwrap();
        window.flush(rank).unwrap();
    }
    assert!(me.settled::<u8>(&window).is_empty());
    window.free().unwrap();
}

pub fn offsets_beyond_32_bits(me: &Rank) {
    let window = WindowOptions::new().sparse(true).allocate(me, 5 << 30).unwrap();
    let far = Layout::vector(Primitive::I64, 3, 1, 300_000_000).unwrap();
    let listed = Layout::indexed_block(Primitive::I64, 1, &[600_000_000, 0, 300_000_000]).unwrap();
    window.put(&[1_i64, 2, 3], me.next(), 16, &far).unwrap();
    window.accumulate(&[30_i64, 10, 20], me.next(), 16, &listed, Op::Sum).unwrap();
    assert_eq!(window.fetch_op(100_i64, me.next(), 4_800_000_016, Op::Sum).unwrap(), 33);
    assert_eq!(fetched::<i64>(&window, me.next(), 4_800_000_008, 3), [0, 133, 0]);
    let too_many = window.put(&[1_u8, 2, 3], me.next(), 0, &dense::<u8>((1 << 32) + 3));
    refused(too_many, ErrorKind::Mismatch, &["4294967299"]);
    window.flush(me.next()).unwrap();
    me.barrier().unwrap();
    for (offset, expected) in
        [(0, 0), (16, 11), (2_400_000_016, 22), (4_800_000_016, 133), (505_032_720, 0)]
    {
        let mut value = [-1_i64];
        window.local().read(offset, &mut value).unwrap();
        assert_eq!(value, [expected], "at byte {offset}");
    }
    window.free().unwrap();
}

pub fn long_descriptor(me: &Rank) {
    let places: Vec<i64> = (0..30_000).map(|i| 4 * i + i * i % 7 % 3).collect();
    let layout = Layout::indexed_block(I32, 1, &places).unwrap();
    let (window, ones) = (me.allocate(4 * 120_000), vec![1; 30_000]);
    window.accumulate(&ones, me.next(), 0, &layout, Op::Sum).unwrap();
    // Forced to be native, the get needs no descriptor there, but thousands of provider operations.
    let layout = match &*setting("SATEEN_PATH") {
        "native" => Layout::indexed_block(I32, 1, &places[..1000]).unwrap(),
        _ => layout,
    };
    let mut back = vec![0; layout.elements()];
    window.get(&mut back, me.next(), 0, &layout).unwrap();
    assert_same(&back, &ones[..back.len()], "the get");
    let mut expected = vec![0; 120_000];
    places.iter().for_each(|&place| expected[place as usize] = 1);
    assert_same(&me.settled::<i32>(&window), &expected, "the window");
    window.free().unwrap();
}

pub fn layouts_freed_in_flight(me: &Rank) {
    let window = me.allocate(4 * 3000);
    let (mut places, mut values, mut requests) = ([0; 2], [0; 2], Vec::new());
    for k in 0..1000 {
        (places[0], places[1], values[0], values[1]) = (3 * k + 2, 3 * k, k as i32, -k as i32);
        let layout = Layout::indexed_block(I32, 1, &places).unwrap();
        if k % 10 == 0 {
            window.put(&values, me.next(), 0, &layout).unwrap();
        } else {
            requests.push(window.start_put(values.to_vec(), me.next(), 0, &layout));
        }
    }
    let expected: Vec<i32> = (0..1000).flat_map(|k| [-k, 0, k]).collect();
    assert_same(&me.settled::<i32>(&window), &expected, "the window");
    window.free().unwrap();
}

pub fn scalar_atomics_against_bulk(me: &Rank) {
    let rounds = if me.all_are_direct() { 500 } else { 60 };
    let (window, ones) = (me.allocate(8 * 2000), vec![1_i64; 2000]);
    let round = |_| {
        window.accumulate(&ones, 0, 0, &dense::<i64>(2000), Op::Sum).unwrap();
        window.fetch_op(1_i64, 0, 8 * 17, Op::Sum).unwrap()
    };
    let mut seen = me.all_gather(&(0..rounds).map(round).collect::<Vec<_>>()).unwrap();
    let total = seen.len();
    seen.sort_unstable();
    seen.dedup();
    assert_eq!(seen.len(), total, "two calls fetched the same value");
    let mut expected = vec![total as i64; 2000];
    expected[17] *= 2;
    assert_same(&fetched(&window, 0, 0, 2000), &expected, "the sums");
    window.free().unwrap();
}

pub fn small_write_after_large(me: &Rank) {
    const BYTES: usize = 4 << 20;
    let mut expected = vec![1_u8; BYTES];
    expected[BYTES - 1] = 2;
    for rank in me.targets() {
        let window = me.allocate(BYTES);
        let large = window.start_put(vec![1_u8; BYTES], rank, 0, &dense::<u8>(BYTES));
        window.put(&[2_u8], rank, BYTES - 1, &dense::<u8>(1)).unwrap();
        assert_eq!(fetched::<u8>(&window, rank, BYTES - 1, 1), [2]);
        assert_same(&me.settled(&window), &expected, rank);
        drop(large);
        window.free().unwrap();
    }
}

pub fn bounds_by_the_true_span(me: &Rank) {
    // Only rank 0 has the 40 bytes. The last rank, whose own piece is larger, acts on them.
    let window = me.allocate(if me.rank() == 0 { 40 } else { 4096 });
    if me.rank() == me.size() - 1 {
        let cases = [
            (Layout::vector(I32, 2, 1, 10), ErrorKind::Bounds, "0..44"),
            (Layout::vector(I32, 2, 1, -1), ErrorKind::Bounds, "-4..4"),
            (Layout::indexed_block_bytes(I32, 1, &[37, 0]), ErrorKind::Bounds, "0..41"),
            (Layout::contiguous(I32, 3), ErrorKind::Mismatch, "3"),
            (Layout::contiguous(Primitive::F32, 2), ErrorKind::Mismatch, "f32"),
        ];
        for (layout, kind, word) in cases {
            let (layout, mut room) = (layout.unwrap(), [-1; 2]);
            refused(window.put(&[1, 2], 0, 0, &layout), kind, &[word]);
            refused(window.accumulate(&[1, 2], 0, 0, &layout, Op::Sum), kind, &[word]);
            refused(window.get(&mut room, 0, 0, &layout), kind, &[word]);
            assert_eq!(room, [-1; 2]);
        }
        window.put(&[1, 2], 0, 40, &Layout::indexed_block(I32, 1, &[-1, -10]).unwrap()).unwrap();
    }
    let piece = me.settled::<i32>(&window);
    assert!(me.rank() != 0 || piece == [2, 0, 0, 0, 0, 0, 0, 0, 0, 1], "{piece:?}");
    window.free().unwrap();
}
