//! Calling a library from Python: keywords in, exceptions out, and Ctrl-C in between.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;

const SIGNAL_POLL_INTERVAL: Duration = Duration::from_millis(50);

pub fn make_value_error(error: impl Display) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// What `gtd-core`'s messages call each input, and the keyword that holds it.
const LEARNER_KEYWORDS: [(&str, &str); 12] = [
    ("next_features", "next_phi"),
    ("in features", "in phi"),
    ("of features is", "of phi is"),
    ("target_probability", "target_prob"),
    ("behaviour_probability", "behaviour_prob"),
    ("the step size of theta", "alpha"),
    ("the step size of y", "eta * alpha"),
    ("the radius of theta", "radius"),
    ("the radius of y", "radius_y"),
    ("a schedule's", "decay's"),
    ("the initial theta", "initial_theta"),
    ("the feature count", "feature_count"),
];

pub fn convert_learner_error(error: impl Display) -> PyErr {
    make_value_error(
        LEARNER_KEYWORDS
            .iter()
            .fold(error.to_string(), |message, (name, keyword)| {
                message.replace(name, keyword)
            }),
    )
}

/// Reads a dict into a library's options. An error names the keyword.
pub fn parse_keywords<T: DeserializeOwned>(keywords: &Bound<'_, PyAny>) -> PyResult<T> {
    serde_path_to_error::deserialize(&mut pythonize::Depythonizer::from_object(keywords))
        .map_err(make_value_error)
}

/// Runs `work` without the GIL. A signal such as Ctrl-C sets its flag, and is raised once it has returned.
///
/// Each call has a pool of its own, since a global pool's threads would not survive a `fork`.
pub fn run_interruptibly<T: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    work: impl FnOnce(&AtomicBool) -> PyResult<T> + Send,
) -> PyResult<T> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads.unwrap_or(0))
        .stack_size(8 << 20)
        .build();
    let pool = pool
        .map_err(|error| PyRuntimeError::new_err(format!("cannot start the threads: {error}")))?;
    let (is_cancelled, (sender, receiver)) = (&AtomicBool::new(false), mpsc::channel());
    let receiver = Mutex::new(receiver);
    py.detach(|| {
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work(is_cancelled))));
            loop {
                match receiver
                    .lock()
                    .expect("expected no other user of the receiver")
                    .recv_timeout(SIGNAL_POLL_INTERVAL)
                {
                    Ok(result) => return result,
                    // The scope resumes the worker's panic.
                    Err(mpsc::RecvTimeoutError::Disconnected) => {
                        return Err(PyRuntimeError::new_err("the worker panicked"));
                    }
                    Err(mpsc::RecvTimeoutError::Timeout) => {
                        Python::attach(|py| py.check_signals())
                            .inspect_err(|_| is_cancelled.store(true, Ordering::Relaxed))?;
                    }
                }
            }
        })
    })
}
