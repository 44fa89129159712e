//! A stretch of a target's window that only this rank uses, beside a naive model of it.

use sateen::datatype::Combine;
use sateen::device::{Backend, Queue};
use sateen::{Element, MemoryKind, Primitive, Reduction, Result, Sink, Source, Window};
use testkit::Noise;
use testkit::model::arithmetic::{apply, randomize};
use testkit::model::recipe::{Recipe, Shape};
use testkit::rank::{Rank, assert_same, fetched};

/// Bytes on both sides of an origin's layout that must stay as they are.
const GUARD: i64 = 32;

#[derive(Clone, Copy, Debug)]
pub enum Verb {
    Put,
    Get,
    AtomicGet,
    Accumulate(Combine),
    Fetch(Combine),
}

pub struct Mirror<'a> {
    window: &'a Window,
    rank: usize,
    start: usize,
    model: Vec<u8>,
    /// If set, most origins lie on its device.
    queue: Option<&'a Queue>,
    pub noise: Noise,
}

/// An origin buffer around the elements of a recipe.
struct Side {
    bytes: Vec<u8>,
    base: i64,
    offsets: Vec<i64>,
}

impl Side {
    fn new(recipe: &Recipe) -> Self {
        let offsets = recipe.offsets();
        let (low, high) = bounds(&offsets, recipe.primitive);
        Self { bytes: vec![0xa5; (high - low + 2 * GUARD) as usize], base: GUARD - low, offsets }
    }

    fn element(&mut self, index: usize, size: usize) -> &mut [u8] {
        &mut self.bytes[(self.base + self.offsets[index]) as usize..][..size]
    }

    /// Runs `act` on a copy of this side on the device, or on the side itself.
    fn lend<R>(&mut self, queue: Option<&Queue>, size: usize, act: impl FnOnce(Lent) -> R) -> R {
        // A handle takes no arithmetic, so the base must be a whole number of elements into it.
        let padding = if self.base < 0 { -self.base } else { (-self.base).rem_euclid(size as i64) };
        let Some(queue) = queue.filter(|_| padding < 1 << 20) else {
            let start = self.bytes.as_mut_ptr().wrapping_offset(self.base as isize);
            return act((start, MemoryKind::Host, 0));
        };
        let buffer = queue.buffer::<u8>(padding as usize + self.bytes.len()).unwrap();
        buffer.upload(padding as usize, &self.bytes).unwrap();
        let kind = match queue.device().info().backend {
            Backend::Cuda => MemoryKind::Cuda,
            _ => MemoryKind::OpenCl,
        };
        let outcome = act((buffer.handle().cast(), kind, (self.base + padding) as usize / size));
        buffer.download(padding as usize, &mut self.bytes).unwrap();
        outcome
    }
}

/// A pointer or handle, its kind, and the element that a layout is relative to.
type Lent = (*mut u8, MemoryKind, usize);

impl<'a> Mirror<'a> {
    /// Over this rank's equal share of the zeroed piece of `rank`.
    pub fn new(me: &'a Rank, window: &'a Window, rank: usize, seed: u64) -> Self {
        let bytes = window.bytes(rank).unwrap() / window.team().size();
        let start = window.team().rank() * bytes;
        let (model, queue) = (vec![0; bytes], me.queue.as_ref());
        Self { window, rank, start, model, queue, noise: Noise(seed) }
    }

    /// Does one operation, at a random offset and with no flush, and checks what it fetches. After a
    /// refusal the model is unchanged, as the window must be.
    pub fn exercise(&mut self, verb: Verb, [source, result, target]: [&Recipe; 3]) -> Result<()> {
        let (size, offsets) = (target.primitive.size(), target.offsets());
        let (low, high) = bounds(&offsets, target.primitive);
        let slack = self.model.len() - (high - low) as usize;
        // Operations crowd at the start, so that they overlap, and some end with the stretch.
        let mut lowest = [slack, self.noise.below(slack.min(4096) + 1)][self.noise.below(8).min(1)];
        if !target.in_bytes {
            lowest -= lowest % size;
        }
        // If the layout starts further on than this stretch does, only a negative offset would fit.
        let offset = usize::try_from(self.start as i64 + lowest as i64 - low).unwrap_or(0);
        self.place(verb, [source, result, target], &offsets, offset)
    }

    fn place(
        &mut self,
        verb: Verb,
        recipes: [&Recipe; 3],
        offsets: &[i64],
        offset: usize,
    ) -> Result<()> {
        let (primitive, size) = (recipes[2].primitive, recipes[2].primitive.size());
        let (low, high) = bounds(offsets, primitive);
        let lowest = (offset as i64 + low) as usize - self.start;
        let span = lowest..lowest + (high - low) as usize;
        if span.end > self.model.len() {
            return Ok(());
        }
        let combines = matches!(verb, Verb::Accumulate(_) | Verb::Fetch(_));
        if combines && !primitive.is_integer() {
            // What other types left here would often be NaN.
            self.place(Verb::Put, recipes, offsets, offset)?;
        }

        let (mut source, mut expected) = (Side::new(recipes[0]), Side::new(recipes[1]));
        let (mut result, mut after) = (Side::new(recipes[1]), self.model[span.clone()].to_vec());
        if !matches!(verb, Verb::Get | Verb::AtomicGet) {
            (0..offsets.len()).for_each(|index| {
                randomize(primitive, source.element(index, size), &mut self.noise)
            });
        }
        for (index, at) in offsets.iter().enumerate() {
            let element = &mut after[(at - low) as usize..][..size];
            if !matches!(verb, Verb::Put | Verb::Accumulate(_)) {
                expected.element(index, size).copy_from_slice(element);
            }
            match verb {
                Verb::Put => element.copy_from_slice(source.element(index, size)),
                Verb::Accumulate(combine) | Verb::Fetch(combine) => {
                    if !apply(&combine, element, source.element(index, size)) {
                        // The bits of a NaN are not promised.
                        return Ok(());
                    }
                }
                Verb::Get | Verb::AtomicGet => {}
            }
        }

        let [from, to] = [(); 2].map(|()| self.queue.filter(|_| self.noise.below(4) != 0));
        source.lend(from, size, |source| {
            result.lend(to, size, |result| self.perform(verb, recipes, (source, result), offset))
        })?;
        // The call has returned, so nothing may read the source any more.
        source.bytes.fill(0xee);
        assert_same(&result.bytes, &expected.bytes, (verb, self.rank, offset, recipes));
        self.model[span].copy_from_slice(&after);
        Ok(())
    }

    fn perform(
        &mut self,
        verb: Verb,
        recipes: [&Recipe; 3],
        (source, result): (Lent, Lent),
        offset: usize,
    ) -> Result<()> {
        let ([from, to, layout], window, rank) =
            (recipes.map(Recipe::build), self.window, self.rank);
        // SAFETY: each buffer was made around its recipe, and outlives the operation.
        let source = unsafe { Source::from_raw(source.0, &from, source.1) }.at(source.2);
        // SAFETY: as above.
        let sink = unsafe { Sink::from_raw(result.0, &to, result.1) }.at(result.2);
        macro_rules! through {
            ($it:expr) => {
                match verb {
                    Verb::Put => $it.put(source, rank, offset, &layout),
                    Verb::Get => $it.get(sink, rank, offset, &layout),
                    Verb::AtomicGet => window.atomic_get(sink, rank, offset, &layout),
                    Verb::Accumulate(by) => {
                        $it.accumulate(source, rank, offset, &layout, reduction(by))
                    }
                    Verb::Fetch(by) => {
                        $it.fetch_accumulate(source, sink, rank, offset, &layout, reduction(by))
                    }
                }
            };
        }
        if self.noise.below(3) == 0 {
            window.scope(|scope| through!(scope))
        } else {
            through!(window)
        }
    }

    /// Compares the whole stretch with the model.
    #[track_caller]
    pub fn verify(&self, what: impl std::fmt::Debug) {
        let actual = fetched::<u8>(self.window, self.rank, self.start, self.model.len());
        assert_same(&actual, &self.model, (self.rank, what));
    }
}

/// From the lowest byte to just past the highest.
pub fn bounds(offsets: &[i64], primitive: Primitive) -> (i64, i64) {
    let high = offsets.iter().max().map_or(0, |last| last + primitive.size() as i64);
    (offsets.iter().min().copied().unwrap_or(0), high)
}

pub fn recipe(primitive: Primitive, shape: Shape) -> Recipe {
    Recipe { primitive, shape, in_bytes: false }
}

fn reduction(combine: Combine) -> Reduction {
    fn scaled<T: Element>(combine: &Combine) -> Option<Reduction> {
        let scale = combine.scale().filter(|_| combine.primitive() == T::PRIMITIVE)?;
        Some(Reduction::scaled_sum(bytemuck::pod_read_unaligned::<T>(scale)))
    }
    for_every_type!(scaled(&combine)).into_iter().flatten().next().unwrap_or(combine.op().into())
}
