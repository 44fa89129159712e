//! Waits that release the GIL and heed Ctrl-C, and Sateen's errors as exceptions.

use std::cell::{Cell, RefCell};
use std::time::Instant;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use sateen::raw::Stop;
use sateen::{Error, ErrorKind, Op};

thread_local! {
    static IS_WAITING: Cell<bool> = const { Cell::new(false) };
    /// What Python code raised inside this thread's wait.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

pub fn raise(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    Python::attach(|py| {
        let arguments = (format!("{:?}", error.kind()), error.to_string(), error.peer());
        match py.import("sateen._errors").and_then(|errors| errors.call_method1("make", arguments))
        {
            Ok(exception) => PyErr::from_value(exception),
            Err(failure) => failure,
        }
    })
}

/// An exception as an error that other ranks can be told.
pub fn refusal(exception: &PyErr) -> Error {
    Error::new(ErrorKind::Argument, exception)
}

/// Runs Python code from inside a wait, which an exception then ends.
pub fn call_back(act: impl FnOnce(Python<'_>) -> PyResult<()>) {
    if let Some(Err(exception)) = Python::try_attach(act) {
        RAISED.set(Some(exception));
    }
}

fn is_interrupted() -> bool {
    call_back(|py| py.check_signals());
    RAISED.with_borrow(Option::is_some)
}

/// Data that stay with their thread while it has released the GIL.
struct Unshared<T>(T);

// SAFETY: `detach` runs its closure on the calling thread, and `wait`'s callers use no Python object in it.
unsafe impl<T> Send for Unshared<T> {}

/// Runs `act`, which must not touch Python's objects, without the GIL.
pub fn wait<T>(
    py: Python<'_>,
    deadline: Option<Instant>,
    act: impl FnOnce() -> sateen::Result<T>,
) -> PyResult<T> {
    struct Waiting;
    impl Drop for Waiting {
        fn drop(&mut self) {
            IS_WAITING.set(false);
        }
    }
    // It would wait for a lock that its own thread holds.
    if IS_WAITING.replace(true) {
        return Err(PyRuntimeError::new_err(
            "a signal handler cannot wait in Sateen while the call that it interrupted does",
        ));
    }
    let (_waiting, act) = (Waiting, Unshared(act));
    let Unshared(outcome) = py.detach(|| {
        let act = act;
        Unshared(Stop { deadline, interrupt: Some(is_interrupted) }.during(act.0))
    });
    RAISED.take().map_or_else(|| outcome.map_err(raise), Err)
}

/// As [`wait`], for a call that other ranks wait in too. It is made even with bad `arguments`, so that they hear of it.
pub fn wait_together<A, T>(
    py: Python<'_>,
    arguments: PyResult<A>,
    act: impl FnOnce(sateen::Result<A>) -> sateen::Result<T>,
) -> PyResult<T> {
    match arguments {
        Ok(arguments) => wait(py, None, || act(Ok(arguments))),
        Err(exception) => {
            let refusal = refusal(&exception);
            drop(wait(py, None, || act(Err(refusal))));
            Err(exception)
        }
    }
}

pub fn op_named(name: &str) -> PyResult<Op> {
    Ok(match name {
        "sum" => Op::Sum,
        "replace" => Op::Replace,
        "prod" => Op::Product,
        "min" => Op::Min,
        "max" => Op::Max,
        "and" => Op::BitAnd,
        "or" => Op::BitOr,
        "xor" => Op::BitXor,
        _ => {
            return Err(PyValueError::new_err(format!(
                "the operation {name:?} is none of sum, prod, min, max, and, or, xor, replace"
            )));
        }
    })
}
