//! The units of work that kernels take.
