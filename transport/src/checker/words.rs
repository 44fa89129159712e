//! Atomics and a futex that are the real ones, except on a thread where a model runs.
//!
//! Shared memory starts as zeroes that no constructor has seen, and is mapped at several addresses.
//! So in a model, a word holds the number of the loom atomic that stands for it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::Ordering::{self, Relaxed};

use loom::sync::{Condvar, Mutex};

use super::is_sabotaged;

const WORDS: usize = 48;
/// What a word holds for the first loom atomic.
const FIRST: u64 = 0x5a7e_e400;

struct Model {
    /// All made at the start, since loom counts making one as a plain write.
    words: Vec<loom::sync::atomic::AtomicU64>,
    used: Cell<usize>,
    /// How often each word's sleepers have been woken.
    wakes: Mutex<[usize; WORDS]>,
    woken: Condvar,
}

thread_local! {
    static MODEL: RefCell<Option<Rc<Model>>> = const { RefCell::new(None) };
}

pub(super) fn take_over() {
    let words = (0..WORDS).map(|_| Default::default()).collect();
    let (used, wakes, woken) = (Cell::new(0), Mutex::new([0; WORDS]), Condvar::new());
    MODEL.set(Some(Rc::new(Model { words, used, wakes, woken })));
}

pub(super) fn hand_back() {
    MODEL.set(None);
}

/// None while a failed model unwinds, when loom may not be called.
fn model() -> Option<Rc<Model>> {
    MODEL.with_borrow(Clone::clone).filter(|_| !std::thread::panicking())
}

#[track_caller]
fn weakened(order: Ordering) -> Ordering {
    if order != Relaxed && is_sabotaged() { Relaxed } else { order }
}

#[track_caller]
pub(crate) fn fence(order: Ordering) {
    match model() {
        None => std::sync::atomic::fence(order),
        Some(_) if is_sabotaged() => {}
        Some(_) => loom::sync::atomic::fence(order),
    }
}

macro_rules! atomic {
    ($name:ident, $integer:ty, $($update:ident),+) => {
        #[derive(Default)]
        #[repr(transparent)]
        pub(crate) struct $name(std::sync::atomic::$name);

        #[allow(dead_code, clippy::unnecessary_cast, reason = "both widths get the same methods")]
        impl $name {
            fn modelled(&self) -> Option<(Rc<Model>, usize)> {
                let model = model()?;
                let mut index = (self.0.load(Relaxed) as u64).wrapping_sub(FIRST) as usize;
                if index >= model.used.get() {
                    index = model.used.replace(model.used.get() + 1);
                    self.0.store((FIRST + index as u64) as $integer, Relaxed);
                }
                Some((model, index))
            }

            #[track_caller]
            pub(crate) fn load(&self, order: Ordering) -> $integer {
                let held = self.0.load(order);
                let Some((model, index)) = self.modelled() else { return held };
                assert!(held == 0 || held == self.0.load(Relaxed), "plain data were read as a word");
                model.words[index].load(weakened(order)) as $integer
            }

            #[track_caller]
            pub(crate) fn store(&self, value: $integer, order: Ordering) {
                let Some((model, index)) = self.modelled() else { return self.0.store(value, order) };
                // Loom lets a store slip between the halves of another thread's swap, which no
                // machine does. Only the narrow words have several writers.
                match size_of::<$integer>() {
                    4 => _ = model.words[index].swap(value as u64, weakened(order)),
                    _ => model.words[index].store(value as u64, weakened(order)),
                }
            }

            #[track_caller]
            pub(crate) fn compare_exchange(
                &self,
                old: $integer,
                new: $integer,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$integer, $integer> {
                let Some((model, index)) = self.modelled() else {
                    return self.0.compare_exchange(old, new, success, failure);
                };
                let word = &model.words[index];
                let seen = word.compare_exchange(old as u64, new as u64, weakened(success), failure);
                seen.map(|seen| seen as $integer).map_err(|seen| seen as $integer)
            }

            $(#[track_caller]
            pub(crate) fn $update(&self, value: $integer, order: Ordering) -> $integer {
                let Some((model, index)) = self.modelled() else { return self.0.$update(value, order) };
                model.words[index].$update(value as u64, weakened(order)) as $integer
            })+
        }
    };
}

atomic!(AtomicU32, u32, swap, fetch_add, fetch_sub);
atomic!(AtomicU64, u64, swap, fetch_add, fetch_sub, fetch_and, fetch_or);

impl AtomicU32 {
    /// Sleeps with no time-out, so that a lost wake is a deadlock. Outside a model, gives the word.
    pub(crate) fn sleep_in_model(&self, expected: u32) -> Option<&std::sync::atomic::AtomicU32> {
        let Some((model, index)) = self.modelled() else { return Some(&self.0) };
        let mut wakes = model.wakes.lock().unwrap();
        let (before, sleeps) = (wakes[index], self.load(Relaxed) == expected);
        while sleeps && wakes[index] == before {
            wakes = model.woken.wait(wakes).unwrap();
        }
        None
    }

    /// Lets the other threads run. Outside a model, gives the word.
    pub(crate) fn nap_in_model(&self) -> Option<&std::sync::atomic::AtomicU32> {
        let Some(_) = self.modelled() else { return Some(&self.0) };
        loom::thread::yield_now();
        None
    }

    /// Wakes the word's sleepers. Outside a model, gives the word.
    #[track_caller]
    pub(crate) fn wake_in_model(&self) -> Option<&std::sync::atomic::AtomicU32> {
        let Some((model, index)) = self.modelled() else { return Some(&self.0) };
        if !is_sabotaged() {
            model.wakes.lock().unwrap()[index] += 1;
            model.woken.notify_all();
        }
        None
    }
}
