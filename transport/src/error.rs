//! The one error type of the transport and of everything built on it.

use std::fmt::Display;

use sateen_datatype::raw::{Class, Failure};

/// The result of a Sateen call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of an [`Error`], for callers that react to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument is invalid in itself: a null pointer, an overflowing layout, a meaningless operation.
    Argument,
    /// The rank is not in the team.
    Rank,
    /// An access lies outside its window or buffer.
    Bounds,
    /// Two sides disagree: in type, in element count, or in a collective call.
    Mismatch,
    /// The provider, the atomicity mechanism or the device cannot do this exactly, or there is no such
    /// device.
    Unsupported,
    /// A `SATEEN_*` variable is misspelt or has a bad value.
    Setting,
    /// The launcher cannot be joined.
    Launcher,
    /// libfabric is missing or reported a failure.
    Fabric,
    /// A peer is dead or unreachable; [`Error::peer`] names it.
    PeerFailed,
    /// An earlier failure left the window, team or forest unusable.
    Poisoned,
    /// The system refused memory, a descriptor or a thread.
    System,
    /// A peer sent something that breaks the protocol.
    Protocol,
    /// The job, window or region is gone.
    Closed,
    /// A kernel does not compile, or a device's driver reported a failure.
    Device,
    /// A wait was given up: its deadline passed, or a front end interrupted it.
    TimedOut,
}

impl ErrorKind {
    const ALL: [Self; 15] = {
        use ErrorKind::*;
        [
            Argument,
            Rank,
            Bounds,
            Mismatch,
            Unsupported,
            Setting,
            Launcher,
            Fabric,
            PeerFailed,
            Poisoned,
            System,
            Protocol,
            Closed,
            Device,
            TimedOut,
        ]
    };

    /// The kind's number in messages and in C, from 1.
    #[doc(hidden)]
    pub fn code(self) -> u8 {
        self as u8 + 1
    }

    fn from_code(code: u8) -> Self {
        Self::ALL.get(usize::from(code).wrapping_sub(1)).copied().unwrap_or(Self::Protocol)
    }
}

/// Why a call failed. The message names the cause and, where there is one, the remedy.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Details>);

// Boxed so that a `Result<()>` fits a register on the fast paths.
#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    peer: Option<usize>,
    message: String,
}

impl Error {
    /// An error of `kind` with this message.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Box::new(Details { kind, peer: None, message: message.to_string() }))
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The world rank whose failure caused this error, if one did.
    pub fn peer(&self) -> Option<usize> {
        self.0.peer
    }

    #[doc(hidden)]
    #[cold]
    pub fn peer_failed(rank: usize, evidence: impl Display) -> Self {
        let mut error = Self::new(
            ErrorKind::PeerFailed,
            format_args!("rank {rank} is dead or unreachable: {evidence}"),
        );
        error.0.peer = Some(rank);
        error
    }

    #[doc(hidden)]
    #[cold]
    pub fn poisoned_by(rank: usize, what: impl Display) -> Self {
        let message =
            format!("rank {rank} died holding a lock of {what}; its contents are suspect");
        Self(Box::new(Details { kind: ErrorKind::Poisoned, peer: Some(rank), message }))
    }

    #[doc(hidden)]
    #[cold]
    pub fn system(doing: impl Display, cause: impl Into<std::io::Error>) -> Self {
        let cause = cause.into();
        let remedy = cause.raw_os_error().map_or("", remedy);
        Self::new(ErrorKind::System, format_args!("cannot {doing}: {cause}{remedy}"))
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_peer(mut self, peer: Option<usize>) -> Self {
        self.0.peer = peer;
        self
    }

    /// Its form in a message, cut to `most` bytes: the kind, the peer plus one, and the text.
    #[cold]
    pub(crate) fn encode(&self, most: usize) -> Vec<u8> {
        let peer = self.0.peer.map_or(0, |peer| peer as u32 + 1).to_le_bytes();
        let mut bytes = [&[self.0.kind.code()], &peer[..], self.0.message.as_bytes()].concat();
        bytes.truncate(most);
        bytes
    }

    /// The inverse of [`encode`](Self::encode). Any bytes give some error.
    #[cold]
    pub(crate) fn decode(bytes: &[u8]) -> Self {
        let ([kind, peer @ ..], text) = bytes.split_first_chunk().unwrap_or((&[0; 5], &[]));
        let peer = (u32::from_le_bytes(*peer) as usize).checked_sub(1);
        Self::new(ErrorKind::from_code(*kind), String::from_utf8_lossy(text)).with_peer(peer)
    }

    /// Prefixes the message with the call that failed.
    #[doc(hidden)]
    #[cold]
    #[must_use]
    pub fn during(mut self, call: impl Display) -> Self {
        self.0.message = format!("{call}: {}", self.0.message);
        self
    }
}

/// What to append to the system's words for error number `code`.
pub(crate) fn remedy(code: i32) -> &'static str {
    match code {
        libc::EMFILE => "; raise `ulimit -n`",
        libc::ENOMEM => "; check `ulimit -v` and the sysctl vm.max_map_count",
        _ => "",
    }
}

/// For the errors of layouts and of devices.
impl<E: Failure> From<E> for Error {
    #[cold]
    fn from(error: E) -> Self {
        let kind = match error.class() {
            Class::Argument => ErrorKind::Argument,
            Class::Mismatch => ErrorKind::Mismatch,
            Class::Bounds => ErrorKind::Bounds,
            Class::Setting => ErrorKind::Setting,
            Class::Memory => ErrorKind::System,
            Class::Unsupported => ErrorKind::Unsupported,
            Class::Device => ErrorKind::Device,
        };
        Self::new(kind, error)
    }
}

/// Returns early with an [`Error`] of the given kind and formatted message.
#[doc(hidden)]
#[macro_export]
macro_rules! refuse {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+)))
    };
}
