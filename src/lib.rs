//! One-sided communication for scattered data.
