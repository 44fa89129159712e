//! Layouts of scattered data.
