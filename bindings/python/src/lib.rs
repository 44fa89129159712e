//! The native part of the Python package `sateen`. All that memory safety rests on is checked here, and
//! not in the package's Python.

mod array;
mod forest;
mod index;
mod team;
mod view;
mod waiting;
mod window;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::forest::{Exchange, Forest, Patch};
    #[pymodule_export]
    use crate::team::Team;
    #[pymodule_export]
    use crate::view::View;
    #[pymodule_export]
    use crate::window::Window;
}
