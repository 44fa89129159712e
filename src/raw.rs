//! The untyped layer, for front ends: runtimes and bindings whose types are known only at run time,
//! and whose callers keep their own buffers alive. The typed calls, the C interface and ARMCI are
//! thin callers of it, and it is as stable as they are.
//!
//! | Need | Calls |
//! |---|---|
//! | Any operation on a window | [`Window::submit`], [`Window::submit_signalled`], [`Window::scalar_atomic`] |
//! | The least cost for a small call on a mapped piece | [`Window::try_short`], [`Window::try_flush`], [`Window::try_flush_all`] |
//! | To wait for it | [`Handle`], or a flush |
//! | A lock with no guard | [`Window::acquire`], [`Window::try_acquire`], [`Window::release`] |
//! | Loads and stores in place of operations | [`Window::mapped_piece`], [`LocalMemory::wait_for`](crate::LocalMemory::wait_for) |
//! | Exclusive locks in words of a window | [`Window::acquire_word`], [`Window::try_acquire_word`], [`Window::release_word`] |
//! | An exchange | [`Forest::run`], [`Forest::start`], [`Forest::wait`], [`Forest::begin`], [`Forest::end`], and the same on a [`Neighbourhood`](crate::Neighbourhood) |
//! | Any collective | [`Team::run`], [`Team::start`], [`Team::exchange_bytes`] |
//! | To fail a collective call on every member | [`Team::together`] |
//! | A copy within the process | [`transfer`] |
//! | A team for another runtime's group | [`Team::from_ranks`], [`Team::rank_of`] |
//! | Settings that are not the environment's | [`JobOptions`](crate::JobOptions) |
//! | To keep another runtime moving in a wait | [`Team::set_idle_hook`] |
//! | To give up a wait | [`Stop`], [`Handle::wait_unless_stopped`] |
//!
//! ```
//! use sateen::raw::{Action, Buffer, Combine, Completion, Target};
//! use sateen::{Job, Layout, Op, Primitive, Window};
//!
//! let job = Job::init()?;
//! let window = Window::allocate(&job, 16)?;
//! let layout = &Layout::contiguous(Primitive::I32, 2)?;
//! let target = Target { rank: job.rank(), offset: 8, layout };
//! let add = Action::Accumulate(Combine::new(Primitive::I32, Op::Sum)?);
//! let (operands, mut sums) = ([3, 4], [0, 0]);
//! // SAFETY: both arrays hold two `i32`, and are left alone until the wait.
//! unsafe {
//!     let (operands, sums) = (Buffer::new(&operands), Buffer::new(&raw mut sums));
//!     let mut both = window.submit(add, operands, None, target, Completion::Tracked)?;
//!     both.merge(window.submit(Action::Get, sums, None, target, Completion::Tracked)?);
//!     both.wait()?;
//! }
//! assert_eq!(sums, [3, 4]);
//! job.finalize()?;
//! # Ok::<(), sateen::Error>(())
//! ```

pub use sateen_datatype::Combine;
/// Returns early with an [`Error`](crate::Error) of the named kind and the formatted message.
pub use sateen_transport::refuse;
pub use sateen_transport::{Action, Completion, Footprint, Stop};

pub use crate::buffer::Buffer;
pub use crate::buffer::local::transfer;
pub use crate::buffer::locate::Location;
pub use crate::forest::{Arrays, ExchangeKind, Side, Values};
pub use crate::handle::Handle;
pub use crate::idle::IdleThreads;
#[doc(hidden)]
pub use crate::import::import_layout;
pub use crate::team::{Collective, CombineFn, Combiner, Parts};
pub use crate::window::{MappedPiece, Target, interleaved};
#[cfg(doc)]
use crate::{Forest, Team, Window};
