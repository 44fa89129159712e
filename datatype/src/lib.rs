//! Layouts of scattered data, and kernels that pack, copy and accumulate them.
//!
//! A [`Layout`] is an ordered list of blocks of one [`Primitive`]. It is compiled once, to the
//! cheapest descriptor that keeps its order, and run by kernels chosen for this CPU.
//!
//! ```
//! use sateen_datatype::{Combine, Layout, Op, Primitive};
//!
//! // The first column of a 3 × 3 matrix.
//! let column = Layout::vector(Primitive::F64, 3, 1, 3)?;
//! let mut matrix = [1., 2., 3., 4., 5., 6., 7., 8., 9.];
//!
//! let mut packed = [0.; 3];
//! column.pack(&matrix, &mut packed)?;
//! assert_eq!(packed, [1., 4., 7.]);
//!
//! // Add it to the last column, which is the same layout from element 2.
//! let sum = Combine::new(Primitive::F64, Op::Sum)?;
//! column.view_mut(&mut matrix, 2)?.accumulate_packed(0, &packed, &sum)?;
//! assert_eq!(matrix, [1., 2., 4., 4., 5., 10., 7., 8., 16.]);
//! # Ok::<(), sateen_datatype::Error>(())
//! ```
//!
//! In a debug build the kernels are tens of times slower, unless your `Cargo.toml` has these lines:
//!
//! ```toml
//! [profile.dev.package]
//! sateen-datatype = { opt-level = 3, debug = false, debug-assertions = false }
//! ```

#[doc(hidden)]
pub mod descriptor;
mod error;
mod kernel;
mod layout;
mod op;
mod primitive;
mod profile;
#[doc(hidden)]
pub mod raw;
mod simd;
mod view;

pub use error::{Error, ErrorKind, Result};
pub use layout::{Block, Layout, Order};
pub use num_complex::Complex;
pub use op::{Combine, Op};
pub use primitive::{Element, Primitive};
pub use profile::CpuProfile;
pub use simd::SimdLevel;
pub use view::{View, ViewMut};
