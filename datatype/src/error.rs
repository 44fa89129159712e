//! The crate's one error type.

use std::fmt;

/// A result whose error is this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// The class of an [`Error`].
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ErrorKind {
    /// Arithmetic would overflow, an operation is meaningless, or arrays contradict each other.
    Argument,
    /// Two sides differ in built-in type or number of elements.
    Mismatch,
    /// A layout or a range reaches outside its buffer.
    Bounds,
    /// Bytes are not a wire form that this version reads.
    Format,
    /// `SATEEN_SIMD` has a value that cannot be honoured.
    Setting,
    /// Memory for a list could not be allocated.
    Memory,
}

/// Why a call was refused. A refused call has written nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Refusal>);

/// Behind a pointer, so that an error fits a register and a result need not pass through memory.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Refusal {
    kind: ErrorKind,
    message: String,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: fmt::Arguments<'_>) -> Self {
        Self(Box::new(Refusal { kind, message: message.to_string() }))
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }
}

/// An error of this crate or of one built on it, which a caller converts without knowing its type.
pub trait Failure: fmt::Display {
    /// What it comes down to.
    fn class(&self) -> Class;
}

/// The kinds of error that those crates have between them.
#[allow(missing_docs, reason = "each is the `ErrorKind` of that name")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Argument,
    Mismatch,
    Bounds,
    Setting,
    Memory,
    Unsupported,
    Device,
}

impl Failure for Error {
    fn class(&self) -> Class {
        match self.kind() {
            ErrorKind::Argument | ErrorKind::Format => Class::Argument,
            ErrorKind::Mismatch => Class::Mismatch,
            ErrorKind::Bounds => Class::Bounds,
            ErrorKind::Setting => Class::Setting,
            ErrorKind::Memory => Class::Memory,
        }
    }
}

/// `error!(Kind, "format", ..)` builds an [`Error`].
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+))
    };
}

/// Builds an error out of line, so that an inlined check stays a comparison and a branch.
#[inline(always)]
pub(crate) fn refuse<T>(error: impl FnOnce() -> Error) -> Result<T> {
    #[cold]
    #[inline(never)]
    fn build(error: impl FnOnce() -> Error) -> Error {
        error()
    }
    Err(build(error))
}

/// `refused!(Kind, "format", ..)` is the [`refuse`] of an [`error!`].
macro_rules! refused {
    ($($error:tt)+) => { $crate::error::refuse(move || $crate::error::error!($($error)+)) };
}
pub(crate) use {error, refused};

/// Finds the member of `all` that prints as `name`, or lists those that there are.
pub(crate) fn parse_name<T: Copy + fmt::Display>(what: &str, all: &[T], name: &str) -> Result<T> {
    all.iter().copied().find(|member| member.to_string() == name).ok_or_else(|| {
        let names: Vec<_> = all.iter().map(T::to_string).collect();
        error!(Argument, "unknown {what} {name:?}; use one of {}", names.join(", "))
    })
}
