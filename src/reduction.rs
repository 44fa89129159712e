//! How an accumulate combines.

use sateen_datatype::{Combine, Element, Op, Primitive};
use sateen_transport::{Result, refuse};

/// How an accumulate combines: an [`Op`], which converts into one, or a sum with a scale factor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reduction(Form);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Plain(Op),
    Typed(Combine),
}

impl Reduction {
    /// `target += scale * origin`, with the product rounded before the sum.
    pub fn scaled_sum<T: Element>(scale: T) -> Self {
        Combine::scaled_sum(scale).into()
    }

    #[inline(always)]
    pub(crate) fn on(self, primitive: Primitive) -> Result<Combine> {
        match self.0 {
            Form::Plain(op) => Ok(Combine::new(primitive, op)?),
            Form::Typed(combine) if combine.primitive() == primitive => Ok(combine),
            Form::Typed(combine) => refuse!(
                Mismatch,
                "the scale is {} but the target is of {primitive}",
                combine.primitive()
            ),
        }
    }
}

impl From<Op> for Reduction {
    #[inline]
    fn from(op: Op) -> Self {
        Self(Form::Plain(op))
    }
}

impl From<Combine> for Reduction {
    #[inline]
    fn from(combine: Combine) -> Self {
        Self(Form::Typed(combine))
    }
}
