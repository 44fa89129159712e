//! The crate's one error type.

use std::fmt;

use sateen_datatype::raw::{Class, Failure};

/// A result whose error is this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// The class of an [`Error`].
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ErrorKind {
    /// A driver, or CUDA's compiler, is not installed.
    NoDriver,
    /// The driver has no such device.
    NoDevice,
    /// The device or queue lacks something, such as double precision.
    Unsupported,
    /// A name, handle or number makes no sense.
    Argument,
    /// Two sides differ in built-in type or in device.
    Mismatch,
    /// A layout or a range reaches outside its buffer.
    Bounds,
    /// Device, pinned or host memory is exhausted.
    Memory,
    /// A kernel does not compile. The message holds the compiler's log.
    Compile,
    /// The driver reported some other failure.
    Driver,
}

/// Why a call on a device failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: Box<str>,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: fmt::Arguments<'_>) -> Self {
        Self { kind, message: message.to_string().into() }
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl Failure for Error {
    fn class(&self) -> Class {
        use ErrorKind::*;
        match self.kind {
            NoDriver | NoDevice | Unsupported => Class::Unsupported,
            Argument => Class::Argument,
            Mismatch => Class::Mismatch,
            Bounds => Class::Bounds,
            Memory => Class::Memory,
            Compile | Driver => Class::Device,
        }
    }
}

impl From<sateen_datatype::Error> for Error {
    fn from(error: sateen_datatype::Error) -> Self {
        let kind = match error.kind() {
            sateen_datatype::ErrorKind::Memory => ErrorKind::Memory,
            _ => ErrorKind::Argument,
        };
        Self::new(kind, format_args!("{error}"))
    }
}

/// `error!(Kind, "format", ..)` builds an [`Error`].
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+))
    };
}
pub(crate) use error;

/// An empty vector with room for `count` items, so that too many is an error and not an abort.
pub(crate) fn with_room<T>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    match items.try_reserve_exact(count) {
        Ok(()) => Ok(items),
        Err(_) => Err(error!(Memory, "out of host memory for {count} values; use fewer at a time")),
    }
}

/// `count` zeros, likewise.
pub(crate) fn zeros<T: bytemuck::Pod>(count: usize) -> Result<Vec<T>> {
    let mut items = with_room(count)?;
    items.resize(count, T::zeroed());
    Ok(items)
}
