//! The specialisations of the one kernel source.
//!
//! Each costs a compilation, so only what a uniform branch cannot do cheaply is fixed here. The
//! type, the operation and the access width are arguments.

use std::fmt::Write;

use sateen_datatype::Op;

use crate::shape::Shape;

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

impl AddressingKind {
    pub const ALL: [AddressingKind; 4] =
        [Self::Contiguous, Self::Strided, Self::Offsets, Self::Ragged];
}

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
    /// The target's and the source's, or `None` to read them at run time.
    kinds: Option<(AddressingKind, AddressingKind)>,
    pub(crate) work: usize,
}

impl Variant {
    /// Windows and forests pack, unpack and accumulate packed data, so those are specialised.
    pub(crate) fn new(
        mode: Mode,
        target: AddressingKind,
        source: AddressingKind,
        work: usize,
    ) -> Self {
        let specialised = match mode {
            Mode::Move => {
                source == AddressingKind::Contiguous || target == AddressingKind::Contiguous
            }
            Mode::Combine => source == AddressingKind::Contiguous,
            Mode::Chain => return Self { mode, kinds: None, work: 1 },
        };
        Self { mode, kinds: specialised.then_some((target, source)), work }
    }

    /// Every variant that any transfer can need under any shape.
    pub fn all() -> Vec<Variant> {
        let mut all = Vec::new();
        for work in Shape::WORKS {
            for mode in [Mode::Move, Mode::Combine, Mode::Chain] {
                for (target, source) in
                    AddressingKind::ALL.iter().flat_map(|&a| AddressingKind::ALL.map(|b| (a, b)))
                {
                    let variant = Self::new(mode, target, source, work);
                    if !all.contains(&variant) {
                        all.push(variant);
                    }
                }
            }
        }
        all
    }

    /// Its source in the dialect. The kernel is called `transfer`.
    pub fn source(self) -> String {
        let mut source = String::new();
        let mut define = |name: &str, value: &dyn std::fmt::Display| {
            _ = writeln!(source, "#define {name} {value}");
        };
        match self.kinds {
            Some((target, from)) => {
                define("TARGET_KIND", &(target as u8));
                define("SOURCE_KIND", &(from as u8));
            }
            None => {
                define("TARGET_KIND", &"to.kind");
                define("SOURCE_KIND", &"from.kind");
            }
        }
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
