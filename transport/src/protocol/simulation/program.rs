//! Random operations, with what the model says that they must fetch.

use std::ops::Range;
use std::rc::Rc;

use sateen_datatype::{Combine, Layout, Op, Primitive::U64, raw};
use testkit::Noise;

use super::model::Model;
use super::rank::{CLOCK, COUNTERS, WINDOWS};
use crate::memory::Atomicity;
use crate::operation::Action;
use crate::planner::Path;

/// Fills the gaps of an origin's buffers, and all of one that is reported free. It is above
/// every value of the model.
pub(super) const SCRIBBLE: u64 = 0x5c5c_5c5c_5c5c_5c5c;

/// A target layout, and the word that each of its elements is.
pub(super) struct TargetPattern {
    pub(super) layout: Layout,
    places: Vec<usize>,
    extent: usize,
}

impl TargetPattern {
    /// A shape within `area` words.
    pub(super) fn draw(area: usize, rng: &mut Noise) -> Rc<Self> {
        let block = rng.size(area / 4);
        match rng.below(6) {
            0 => Self::row(1),
            1 | 2 => Self::row(1 + rng.below(area)),
            3 => {
                // A stride below the block repeats elements.
                let stride = block / 2 + rng.below(2 * block);
                let count = rng.size(((area - block) / stride.max(1)).min(40));
                let layout = Layout::vector(U64, count, block, stride as i64);
                Self::new(layout, (0..count).map(|index| (index * stride, block)))
            }
            4 => {
                let count = 1 + rng.below(area + area / 2);
                let starts: Vec<i64> = (0..count).map(|_| rng.below(area) as i64).collect();
                let layout = Layout::indexed_block(U64, 1, &starts);
                Self::new(layout, starts.iter().map(|&start| (start as usize, 1)))
            }
            _ => {
                let count = rng.size(area / 4);
                let pitch = area / count;
                let lengths: Vec<usize> = (0..count).map(|_| rng.size(pitch)).collect();
                let starts: Vec<i64> = (0..count).rev().map(|at| (at * pitch) as i64).collect();
                let blocks = starts.iter().zip(&lengths).map(|(&at, &words)| (at as usize, words));
                Self::new(Layout::indexed(U64, &lengths, &starts), blocks)
            }
        }
    }

    fn row(words: usize) -> Rc<Self> {
        Self::new(Layout::contiguous(U64, words), [(0, words)].into_iter())
    }

    fn new(
        layout: Result<Layout, sateen_datatype::Error>,
        blocks: impl Iterator<Item = (usize, usize)>,
    ) -> Rc<Self> {
        let mut places = Vec::new();
        blocks.for_each(|(start, words)| places.extend(start..start + words));
        let extent = places.iter().max().map_or(0, |last| last + 1);
        Rc::new(Self { layout: layout.expect("a drawn layout is valid"), places, extent })
    }
}

/// What an operation is for, which says how its result is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Data,
    Signal,
    /// Reads the clock, after so many barriers.
    Probe(usize),
    /// Adds one to each counter.
    Count,
    /// Names a region that the target does not have.
    Stale,
}

/// One operation, with buffers that stay in place until the schedule ends.
pub(super) struct SimulatedCall {
    pub(super) purpose: Purpose,
    pub(super) action: Action,
    pub(super) window: usize,
    /// The word of the window that the shape is relative to.
    pub(super) start: usize,
    pub(super) shape: Rc<TargetPattern>,
    pub(super) elements: Range<usize>,
    /// The words from one element of the buffers to the next.
    pub(super) pitch: usize,
    pub(super) source: Vec<u64>,
    pub(super) result: Vec<u64>,
    pub(super) expected: Vec<u64>,
}

impl SimulatedCall {
    pub(super) fn draw(shapes: &[Rc<TargetPattern>], model: &Model, rng: &mut Noise) -> Self {
        let combine = |op| Combine::new(U64, op).expect("words take every operation");
        let (sum, replace, area) = (combine(Op::Sum), combine(Op::Replace), &model.area);
        let (purpose, action, shape) = match rng.below(32) {
            0..24 => {
                let (add, fetch, swap) =
                    (Action::Accumulate(sum), Action::Fetch(sum), Action::Fetch(replace));
                let [put, get] = [Action::Put, Action::Get];
                let action = rng.pick(&[put, put, put, get, get, add, fetch, swap, Action::Read]);
                let shape = match shapes.len() {
                    0 => TargetPattern::draw(area.len(), rng),
                    count => Rc::clone(&shapes[rng.below(count)]),
                };
                (Purpose::Data, action, shape)
            }
            24 => (Purpose::Data, Action::CompareSwap([0; 16]), TargetPattern::row(1)),
            25 | 26 => (Purpose::Signal, Action::Accumulate(sum), TargetPattern::row(1)),
            27 | 28 => (Purpose::Probe(0), Action::Get, TargetPattern::row(1)),
            29 | 30 => {
                let action = rng.pick(&[Action::Fetch(sum), Action::Accumulate(sum)]);
                (Purpose::Count, action, TargetPattern::row(COUNTERS.len()))
            }
            _ => (Purpose::Stale, rng.pick(&[Action::Put, Action::Get]), TargetPattern::row(2)),
        };
        let start = match purpose {
            Purpose::Probe(_) => CLOCK,
            Purpose::Count => COUNTERS.start,
            _ => area.start + rng.below(area.len() - shape.extent + 1),
        };
        let count = shape.places.len();
        let mut elements = 0..count;
        if purpose == Purpose::Data && rng.one_in(8) {
            elements.start = rng.below(count);
            elements.end -= rng.below(elements.len());
        }
        let pitch = if rng.one_in(4 + count / 8) { 2 } else { 1 };
        let buffer = |used: bool| vec![SCRIBBLE; if used { count * pitch } else { 0 }];
        let (source, result) = (buffer(action.sends()), buffer(action.fetches()));
        let (window, expected) = (rng.pick(&[0, 0, 0, 0, 1, 1, 2]), result.clone());
        Self { purpose, action, window, start, shape, elements, pitch, source, result, expected }
    }

    /// The words of the window from its lowest to its highest.
    pub(super) fn words(&self) -> Range<usize> {
        self.start..self.start + self.shape.extent
    }

    /// Any path that the planner might choose.
    pub(super) fn draw_path(&self, rng: &mut Noise) -> Path {
        let native = self.purpose != Purpose::Stale && rng.one_in(2);
        match self.action {
            Action::Put | Action::Get if native && !raw::may_repeat(&self.shape.layout) => {
                Path::Native
            }
            Action::Put | Action::Get => Path::Packed,
            _ if WINDOWS[self.window] == Atomicity::Provider => Path::ProviderAtomic,
            _ => Path::Packed,
        }
    }

    /// Fills the source and runs on the model, as the channel's operation `number`.
    pub(super) fn enact(&mut self, number: usize, model: &mut Model, rng: &mut Noise) {
        match &mut self.purpose {
            Purpose::Data | Purpose::Signal => {}
            Purpose::Probe(barriers) => return *barriers = model.barriers(),
            Purpose::Count | Purpose::Stale => return self.source.fill(1),
        }
        let base = self.window * model.area.len() + self.start - model.area.start;
        let (sends, fetches) = (self.action.sends(), self.action.fetches());
        let adds =
            matches!(self.action, Action::Accumulate(c) | Action::Fetch(c) if c.op() == Op::Sum);
        let mut writes = sends;
        if let Action::CompareSwap(compared) = &mut self.action {
            writes = rng.one_in(2);
            compared[..8].copy_from_slice(&(model.words[base] + u64::from(!writes)).to_ne_bytes());
        }
        if self.purpose == Purpose::Signal {
            model.add_barrier(Some((base, model.words[base] + 1)));
        }
        for index in self.elements.clone() {
            let word = &mut model.words[base + self.shape.places[index]];
            // Sums stay far below the step from one operation's values to the next's.
            let value = 1 + index as u64 + if adds { 0 } else { (number as u64 + 1) << 40 };
            if fetches {
                self.expected[index * self.pitch] = *word;
            }
            if sends {
                self.source[index * self.pitch] = value;
            }
            if writes {
                *word = value + if adds { *word } else { 0 };
            }
        }
    }
}
