//! The specialisations of the one kernel source.
//!
//! Each costs a compilation, so only what a uniform branch cannot do cheaply is fixed here. The
//! type, the operation and the access width are arguments.

use std::{collections::HashSet, fmt::Display};

use sateen_datatype::Op;

use crate::shape::Shape;
use AddressingKind::{Contiguous, Offsets, Ragged, Strided};

const SOURCE: &str = concat!(
    include_str!("simt/place.h"),
    include_str!("simt/unit.h"),
    include_str!("simt/combine.h"),
    include_str!("simt/transfer.h"),
);

/// The code of a scaled sum, which no [`Op`] has.
pub(crate) const SCALED_SUM: u8 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum AddressingKind {
    Contiguous,
    Strided,
    Offsets,
    Ragged,
}

/// The target's and the source's.
type Kinds = (AddressingKind, AddressingKind);

/// What a kernel does at its target, from the cheapest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Mode {
    Move,
    Combine,
    /// Either, where the target repeats.
    Chain,
}

/// One compiled form of the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    mode: Mode,
    /// `None` to read them at run time.
    kinds: Option<Kinds>,
    pub(crate) work: usize,
}

impl Variant {
    /// Windows and forests pack, unpack and accumulate packed data, so those are specialised.
    pub(crate) fn new(mode: Mode, (target, source): Kinds, work: usize) -> Self {
        let specialised = match mode {
            Mode::Move => source == Contiguous || target == Contiguous,
            Mode::Combine => source == Contiguous,
            Mode::Chain => return Self { mode, kinds: None, work: 1 },
        };
        Self { mode, kinds: specialised.then_some((target, source)), work }
    }

    /// Every variant that any transfer can need under any shape.
    pub fn all() -> HashSet<Variant> {
        const KINDS: [AddressingKind; 4] = [Contiguous, Strided, Offsets, Ragged];
        let mut all = HashSet::new();
        for kinds in KINDS.iter().flat_map(|&target| KINDS.map(|source| (target, source))) {
            for mode in [Mode::Move, Mode::Combine, Mode::Chain] {
                all.extend(Shape::WORKS.map(|work| Self::new(mode, kinds, work)));
            }
        }
        all
    }

    /// Its source in the dialect. The kernel is called `transfer`.
    pub fn source(self) -> String {
        let mut source = String::new();
        let mut define =
            |name: &str, value: &dyn Display| source += &format!("#define {name} {value}\n");
        let [target, from] = match self.kinds {
            Some((target, from)) => [target, from].map(|kind| (kind as u8).to_string()),
            None => ["to.kind", "from.kind"].map(String::from),
        };
        define("TARGET_KIND", &target);
        define("SOURCE_KIND", &from);
        define("COMBINES", &u8::from(self.mode != Mode::Move));
        define("REPEATS", &u8::from(self.mode == Mode::Chain));
        define("WORK", &self.work);
        define("OP_SCALED_SUM", &SCALED_SUM);
        for op in Op::ALL {
            define(&format!("OP_{op}").to_uppercase().replace('-', "_"), &op.code());
        }
        source + SOURCE
    }
}
