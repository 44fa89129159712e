//! The core of an OpenSHMEM runtime: a symmetric heap in one window, with `iput` and signals.
//!
//! Run it with `sateen run -n RANKS`.

use std::marker::PhantomData;

use sateen::{Comparison, Element, Job, Layout, Result, Signal, Window, WindowOptions};

/// All ranks allocate the same sizes in the same order, so one offset names an object on each.
struct Heap {
    window: Window,
    used: usize,
}

/// An array that every rank has.
#[derive(Clone, Copy)]
struct Symmetric<T> {
    offset: usize,
    elements: PhantomData<T>,
}

impl<T> Symmetric<T> {
    /// The array from element `index` on.
    fn at(self, index: usize) -> Self {
        Self { offset: self.offset + index * size_of::<T>(), ..self }
    }
}

impl Heap {
    /// `shmem_init`. OpenSHMEM promises no order without a fence, so the window need keep none.
    fn new(job: &Job, bytes: usize) -> Result<Self> {
        Ok(Self { window: WindowOptions::new().relaxed_order(true).allocate(job, bytes)?, used: 0 })
    }

    /// `shmem_calloc`: `None` if the heap is full. Nothing is reused, so it needs no barrier.
    fn allocate<T: Element>(&mut self, count: usize) -> Option<Symmetric<T>> {
        let offset = self.used.next_multiple_of(size_of::<T>());
        let end = count.checked_mul(size_of::<T>())?.checked_add(offset)?;
        self.used = (end <= self.window.local().bytes()).then_some(end)?;
        Some(Symmetric { offset, elements: PhantomData })
    }

    /// `shmem_iput`, from a dense source.
    fn iput<T: Element>(
        &self,
        to: Symmetric<T>,
        data: &[T],
        stride: usize,
        rank: usize,
    ) -> Result<()> {
        self.window.iput(data, 1, rank, to.offset, stride, data.len())
    }

    /// `shmem_put_signal`, adding 1. The signal follows this rank's earlier puts to `rank` too.
    fn put_signal<T: Element>(
        &self,
        to: Symmetric<T>,
        data: &[T],
        signal: Symmetric<u64>,
        rank: usize,
    ) -> Result<()> {
        let layout = Layout::contiguous(T::PRIMITIVE, data.len())?;
        self.window.put_signal(data, rank, to.offset, &layout, Signal::add(signal.offset, 1))
    }

    /// `shmem_signal_wait_until`, for at least `count`.
    fn wait_for(&self, signal: Symmetric<u64>, count: u64) -> Result<u64> {
        self.window.local().wait_until(signal.offset, Comparison::AtLeast, count)
    }

    /// This rank's own copy.
    fn read<T: Element>(&self, from: Symmetric<T>, count: usize) -> Result<Vec<T>> {
        let mut data = vec![T::zeroed(); count];
        self.window.local().read(from.offset, &mut data).map(|()| data)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const ROWS: usize = 8;
    let job = Job::init()?;
    let (me, ranks) = (job.rank(), job.size());
    let mut heap = Heap::new(&job, 1 << 20)?;
    let table = heap.allocate::<i32>(ROWS * ranks).ok_or("the heap is full")?;
    let sums = heap.allocate::<i32>(ranks).ok_or("the heap is full")?;
    let arrivals = heap.allocate::<u64>(1).ok_or("the heap is full")?;

    // Each rank fills its own column of every rank's table, then signals with that column's sum.
    let column = |from: usize, to: usize| -> [i32; ROWS] {
        std::array::from_fn(|row| ((from * ranks + to) * ROWS + row) as i32)
    };
    for rank in 0..ranks {
        heap.iput(table.at(me), &column(me, rank), ranks, rank)?;
        heap.put_signal(sums.at(me), &[column(me, rank).iter().sum()], arrivals, rank)?;
    }

    // No barrier: the signals say that the data are here.
    heap.wait_for(arrivals, ranks as u64)?;
    let (table, sums) = (heap.read(table, ROWS * ranks)?, heap.read(sums, ranks)?);
    for (rank, &sum) in sums.iter().enumerate() {
        let found: Vec<i32> = table[rank..].iter().step_by(ranks).copied().collect();
        assert_eq!(found, column(rank, me));
        assert_eq!(sum, found.iter().sum());
    }
    println!("rank {me} has the right column from each of {ranks} ranks");
    heap.window.free()?;
    Ok(job.finalize()?)
}
