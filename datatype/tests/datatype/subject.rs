//! A layout in an arena, and each kind of kernel on it against the model.

use std::ops::Range;

use sateen_datatype::raw::{self, Way};
use sateen_datatype::{Combine, Layout, Op, Primitive};
use testkit::Noise;
use testkit::model::{arena::Arena, arithmetic::combines, recipe::Recipe};

/// Half the time a sum or a copy, which have the most kernels.
pub fn any_combine(primitive: Primitive, noise: &mut Noise) -> Combine {
    let all = combines(primitive, noise);
    let among = if noise.below(2) == 0 { 2 } else { all.len() };
    all[noise.below(among)]
}

pub struct Subject {
    pub layout: Layout,
    pub spread: Arena,
    pub count: usize,
}

impl Subject {
    pub fn new(recipe: &Recipe, noise: &mut Noise) -> Self {
        let offsets = recipe.offsets();
        let spread = Arena::new(recipe.primitive, &offsets, noise);
        Self { layout: recipe.build(), spread, count: offsets.len() }
    }

    pub fn packed(&self, noise: &mut Noise) -> Arena {
        Arena::packed(self.layout.primitive(), self.count, noise)
    }

    /// In random chunks, or whole by the layout's shortcut.
    pub fn pack(&mut self, noise: &mut Noise) {
        let (layout, mut packed) = (&self.layout, self.packed(noise));
        // Backwards, so that a chunk that wrote past its end would spoil the next.
        for range in noise.chunks(self.count).into_iter().rev() {
            let (to, from) = (packed.start_of(&range), self.spread.base());
            match raw::shortcut(layout, Way::Pack).filter(|_| range.len() == self.count) {
                // SAFETY: the arenas hold the layout and the packed data.
                Some(pack) => assert_eq!(unsafe { pack(from, layout, to) }, 0),
                // SAFETY: as above.
                None => unsafe { raw::pack(to, from, layout, range) },
            }
        }
        packed.copy(&mut self.spread, 0..self.count);
        packed.check("pack");
        self.spread.check("pack's source");
    }

    /// Likewise, for one chunk.
    pub fn unpack(&mut self, packed: &mut Arena, range: Range<usize>) {
        let (layout, to, from) = (&self.layout, self.spread.base(), packed.start_of(&range));
        match raw::shortcut(layout, Way::Unpack).filter(|_| range.len() == self.count) {
            // SAFETY: the arenas hold the layout and the packed data.
            Some(unpack) => assert_eq!(unsafe { unpack(from, layout, to) }, 0),
            // SAFETY: as above.
            None => unsafe { raw::unpack(to, layout, from, range.clone()) },
        }
        self.spread.copy(packed, range);
        self.spread.check("unpack");
    }

    /// Any operation, in random chunks. False if a NaN arose, after which the model does not hold.
    pub fn accumulate(&mut self, noise: &mut Noise) -> bool {
        let (how, mut packed) = (any_combine(self.layout.primitive(), noise), self.packed(noise));
        for range in noise.chunks(self.count) {
            let (to, from) = (self.spread.base(), packed.start_of(&range));
            // SAFETY: the arenas hold the layout and the packed data.
            unsafe { raw::accumulate_packed(to, &self.layout, from, range, &how) };
        }
        let no_nan = self.spread.combine(&mut packed, 0..self.count, &how);
        if no_nan {
            self.spread.check(&format!("{how:?}"));
        }
        no_nan
    }

    /// Any operation from another layout, on the elements that both have.
    pub fn transfer(mut self, mut source: Subject, chunks: &[Range<usize>], noise: &mut Noise) {
        let how = any_combine(self.layout.primitive(), noise);
        let (to, from) = (self.spread.base(), source.spread.base());
        for range in chunks.iter().cloned() {
            // SAFETY: the arenas hold the layouts, and the range is within both.
            unsafe {
                if how.op() == Op::Replace && !noise.one_in(4) {
                    raw::copy(to, &self.layout, from, &source.layout, range);
                } else {
                    raw::accumulate(to, &self.layout, from, &source.layout, range, &how);
                }
            }
        }
        if self.spread.combine(&mut source.spread, 0..self.count.min(source.count), &how) {
            self.spread.check(&format!("{how:?} from {}", source.layout));
        }
        source.spread.check("the source");
    }

    /// Other memory under a clone of the layout, which shares its list.
    pub fn twin(&self, recipe: &Recipe, noise: &mut Noise) -> Self {
        Self { layout: self.layout.clone(), ..Self::new(recipe, noise) }
    }
}
