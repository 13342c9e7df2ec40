//! Calling a library from Python: keywords in, exceptions out, and Ctrl-C in between.

use std::borrow::Borrow;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;

const SIGNAL_POLL_INTERVAL: Duration = Duration::from_millis(50);

pub fn make_value_error(error: impl Display) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// The keyword that holds the parameter which `gtd-core` calls `name`.
fn find_keyword(name: &'static str) -> &'static str {
    match name {
        "features" => "phi",
        "next_features" => "next_phi",
        "target_probability" => "target_prob",
        "behaviour_probability" => "behaviour_prob",
        "lambda" => "lambda_",
        "the step size of theta" => "alpha",
        "the step size of y" => "eta * alpha",
        "the radius of theta" => "radius",
        "the radius of y" => "radius_y",
        "a schedule's delay" => "decay[0]",
        "a schedule's power" => "decay[1]",
        "the initial theta" => "initial_theta",
        "the norm of the initial theta" => "the norm of initial_theta",
        "the feature count" => "feature_count",
        "a tile's width" => "each of tile_widths",
        "a tile count" => "each of tile_counts",
        "a range's end minus its start" => "the length of each of ranges",
        _ => name,
    }
}

/// `error` with the keyword in place of its parameter's name.
pub fn rename_parameter(mut error: gtd_core::Error) -> gtd_core::Error {
    use gtd_core::Error::{
        IndexOutOfRange, InvalidIndex, NotFinite, OutOfRange, WrongLength, WrongRowCount,
    };
    if let OutOfRange { name, .. }
    | WrongLength { name, .. }
    | NotFinite { name, .. }
    | IndexOutOfRange { name, .. }
    | WrongRowCount { name, .. }
    | InvalidIndex { name, .. } = &mut error
    {
        *name = find_keyword(name);
    }
    error
}

pub fn convert_learner_error(error: impl Borrow<gtd_core::Error>) -> PyErr {
    make_value_error(rename_parameter(*error.borrow()))
}

/// Reads a dict into a library's options. An error names the keyword.
pub fn parse_keywords<T: DeserializeOwned>(keywords: &Bound<'_, PyAny>) -> PyResult<T> {
    let mut deserializer = pythonize::Depythonizer::from_object(keywords);
    serde_path_to_error::deserialize(&mut deserializer).map_err(|error| {
        match error.path().to_string().as_str() {
            "lambda" => make_value_error(format!("lambda_: {}", error.inner())),
            _ => make_value_error(error),
        }
    })
}

/// Each call has a pool of its own, since a global pool's threads would not survive a `fork`.
fn build_pool(threads: Option<usize>) -> PyResult<rayon::ThreadPool> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads.unwrap_or(0))
        .stack_size(8 << 20)
        // Without a handler, a detached job's panic would abort the interpreter.
        .panic_handler(drop)
        .build()
        .map_err(|error| PyRuntimeError::new_err(format!("cannot start the threads: {error}")))
}

/// Waits without the GIL. A signal such as Ctrl-C sets `is_cancelled`, and is returned as the error.
fn wait_for_result<T>(
    receiver: mpsc::Receiver<PyResult<T>>,
    is_cancelled: &AtomicBool,
) -> PyResult<T> {
    loop {
        match receiver.recv_timeout(SIGNAL_POLL_INTERVAL) {
            Ok(result) => return result,
            Err(mpsc::RecvTimeoutError::Disconnected) => {
                return Err(PyRuntimeError::new_err("the worker panicked"));
            }
            Err(mpsc::RecvTimeoutError::Timeout) => {
                Python::attach(|py| py.check_signals())
                    .inspect_err(|_| is_cancelled.store(true, Ordering::Relaxed))?;
            }
        }
    }
}

/// Runs `work` without the GIL. A signal such as Ctrl-C sets its flag, and is raised once it has returned.
pub fn run_interruptibly<T: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    work: impl FnOnce(&AtomicBool) -> PyResult<T> + Send,
) -> PyResult<T> {
    let pool = build_pool(threads)?;
    let is_cancelled = &AtomicBool::new(false);
    let (sender, receiver) = mpsc::channel();
    py.detach(|| {
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work(is_cancelled))));
            wait_for_result(receiver, is_cancelled)
        })
    })
}

/// Like [`run_interruptibly`], but a signal is raised at once, even if `work` is blocked on a pipe. `work` then runs
/// in the background until it next polls its flag.
pub fn run_detached<T: Send + 'static>(
    py: Python<'_>,
    threads: Option<usize>,
    work: impl FnOnce(&AtomicBool) -> PyResult<T> + Send + 'static,
) -> PyResult<T> {
    let pool = build_pool(threads)?;
    let is_cancelled = Arc::new(AtomicBool::new(false));
    let worker_flag = is_cancelled.clone();
    let (sender, receiver) = mpsc::channel();
    pool.spawn(move || drop(sender.send(work(&worker_flag))));
    py.detach(|| wait_for_result(receiver, &is_cancelled))
}
