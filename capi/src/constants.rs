//! Each family of constants has a range of its own, so that swapped arguments are refused.
//!
//! A choice is its family's base plus a code from 1. A flag is a pair of bits, so that no likely size
//! passes for one, and `|` and `&` still work. All fit an `int`.

use sateen::{Error, ErrorKind, Result};

/// The constants that one argument takes.
pub(crate) struct Family {
    /// The bits that are the same in every member.
    base: u64,
    /// The bits that vary.
    varying: u64,
    noun: &'static str,
    example: &'static str,
}

const fn choices(base: u64, noun: &'static str, example: &'static str) -> Family {
    Family { base, varying: 0xff, noun, example }
}

const fn flags(varying: u64, noun: &'static str, example: &'static str) -> Family {
    Family { base: 0, varying, noun, example }
}

pub(crate) const PRIMITIVE: Family = choices(0x11_5a00, "a primitive", "SATEEN_F64 or the like");
pub(crate) const OPERATION: Family = choices(0x12_5a00, "an operation", "SATEEN_SUM or the like");
pub(crate) const COMPARISON: Family =
    choices(0x13_5a00, "a comparison", "SATEEN_EQUAL or the like");
pub(crate) const LOCK_MODE: Family = choices(0x14_5a00, "a lock mode", "SATEEN_LOCK_*");
pub(crate) const LEVEL: Family = choices(0x15_5a00, "a level", "SATEEN_LEVEL_*");
pub(crate) const COUNTER: Family = choices(0x16_5a00, "a counter", "SATEEN_COUNTER_*");
pub(crate) const IDLE_THREADS: Family = choices(0x17_5a00, "a choice of threads", "SATEEN_IDLE_*");
pub(crate) const REDUCTION: Family = choices(0x18_5a00, "a reduction", "SATEEN_REDUCTION_*");
pub(crate) const EXCHANGE: Family = choices(0x19_5a00, "a kind of exchange", "SATEEN_EXCHANGE_*");
pub(crate) const START_FLAGS: Family =
    flags(0x20_0400, "a set of flags of a start", "SATEEN_START_* or 0");
pub(crate) const HALO_FLAGS: Family =
    flags(0xf << 22 | 1 << 20 | 0x1f << 5, "a set of halo flags", "SATEEN_HALO_* or 0");
pub(crate) const WINDOW_FLAGS: Family =
    flags(0x1f << 26 | 0x1f, "a set of window flags", "SATEEN_WINDOW_* or 0");

const ALL: [Family; 12] = [
    REDUCTION,
    EXCHANGE,
    START_FLAGS,
    PRIMITIVE,
    OPERATION,
    COMPARISON,
    LOCK_MODE,
    LEVEL,
    COUNTER,
    IDLE_THREADS,
    HALO_FLAGS,
    WINDOW_FLAGS,
];

impl Family {
    /// The choice that has this code.
    #[inline(always)]
    pub(crate) fn constant(&self, code: u8) -> u32 {
        self.base as u32 + u32::from(code)
    }

    /// The code of the choice `value`, if it is in this family's range.
    #[inline(always)]
    pub(crate) fn code(&self, value: u32) -> Option<u8> {
        u8::try_from(value.wrapping_sub(self.base as u32)).ok()
    }

    /// What `decode` makes of the code of the choice `value`.
    #[inline(always)]
    pub(crate) fn decode<T>(&self, value: u32, decode: impl FnOnce(u8) -> Option<T>) -> Result<T> {
        self.code(value).and_then(decode).ok_or_else(|| self.refusal(value))
    }

    /// Which of the `known` flags `value` joins.
    pub(crate) fn split<const N: usize>(&self, value: u64, known: [u64; N]) -> Result<[bool; N]> {
        let joined =
            known.iter().filter(|&&flag| value & flag == flag).fold(0, |all, flag| all | flag);
        if joined == value {
            Ok(known.map(|flag| value & flag != 0))
        } else {
            Err(self.refusal(value))
        }
    }

    fn holds(&self, value: u64) -> bool {
        value & !self.varying == self.base && value > u64::from(u16::MAX) && value.count_ones() > 1
    }

    /// Says that `value` is none of this family, and what it more likely is.
    #[cold]
    pub(crate) fn refusal(&self, value: impl Into<u64>) -> Error {
        let (value, Self { noun, example, .. }) = (value.into(), self);
        let cause = match ALL.iter().find(|family| family.holds(value)) {
            Some(family) if family.noun == *noun => String::new(),
            Some(family) => format!(". It is {}, so two arguments may be swapped", family.noun),
            None => {
                ". If it is a count, a width, a size or a rank, two arguments are swapped; if the \
                     program was compiled with an older sateen.h, rebuild it"
                    .to_owned()
            }
        };
        Error::new(ErrorKind::Argument, format_args!("{value} is not {noun}; use {example}{cause}"))
    }
}
