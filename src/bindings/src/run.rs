//! Running Rust work for Python: without the GIL, on our own threads, and open to Ctrl-C.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use leaktrace_codebook::work::Interrupt;
use leaktrace_codebook::{Error as CoreError, Result};
use numpy::{Element, PyReadonlyArray1};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

pyo3::import_exception!(leaktrace.errors, Error);
pyo3::import_exception!(leaktrace.errors, InputError);

pub fn to_python(error: CoreError) -> PyErr {
    match error {
        CoreError::Invalid(message) => InputError::new_err(message),
        CoreError::Interrupted => PyKeyboardInterrupt::new_err(()),
    }
}

/// A copy, so that no Python thread can change the values while the GIL is released.
pub fn owned<T: Element + Copy>(array: &PyReadonlyArray1<'_, T>) -> Vec<T> {
    array.as_array().to_vec()
}

/// Idle pools, each with the process that it belongs to. A call takes one for itself, so calls
/// from several Python threads run side by side. The list is locked only under the GIL, as forking
/// is, so a child never inherits it locked.
static IDLE: Mutex<Vec<(u32, ThreadPool)>> = Mutex::new(Vec::new());
const MOST_IDLE: usize = 8;

fn idle(_gil: Python<'_>) -> MutexGuard<'static, Vec<(u32, ThreadPool)>> {
    let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    // A forked child has none of its parent's threads, and must not signal them.
    idle.extract_if(.., |(owner, _)| *owner != std::process::id())
        .for_each(std::mem::forget);
    idle
}

fn take_pool(py: Python<'_>, threads: usize) -> PyResult<ThreadPool> {
    let fits = |(_, pool): &mut (u32, ThreadPool)| pool.current_num_threads() == threads;
    if let Some((_, pool)) = idle(py).extract_if(.., fits).next() {
        return Ok(pool);
    }
    let built = ThreadPoolBuilder::new().num_threads(threads).build();
    built.map_err(|why| Error::new_err(format!("cannot start threads: {why}")))
}

fn return_pool(py: Python<'_>, pool: ThreadPool) {
    let mut idle = idle(py);
    idle.insert(0, (std::process::id(), pool));
    idle.truncate(MOST_IDLE);
}

fn guarded<T>(job: impl FnOnce() -> Result<T>) -> PyResult<T> {
    match catch_unwind(AssertUnwindSafe(job)) {
        Ok(result) => result.map_err(to_python),
        Err(_) => Err(Error::new_err("a fault in leaktrace's native code")),
    }
}

/// Runs `job` on `threads` threads while the calling one watches for signals. With no threads it
/// runs on the calling one, which suits jobs that take less time than waking another.
pub fn run<T: Send>(
    py: Python<'_>,
    threads: usize,
    job: impl FnOnce(&Interrupt) -> Result<T> + Send,
) -> PyResult<T> {
    let interrupt = &Interrupt::default();
    if threads == 0 {
        return py.detach(|| guarded(|| job(interrupt)));
    }
    let pool = take_pool(py, threads)?;
    let result = py.detach(|| {
        pool.in_place_scope(|scope| {
            let (sender, receiver) = channel();
            // After an interrupt nobody is listening, which is fine.
            scope.spawn(move |_| drop(sender.send(guarded(|| job(interrupt)))));
            loop {
                match receiver.recv_timeout(Duration::from_millis(50)) {
                    Ok(result) => return result,
                    Err(RecvTimeoutError::Disconnected) => unreachable!("the job always reports"),
                    Err(RecvTimeoutError::Timeout) => {
                        // A daemon thread can still be here while the interpreter shuts down.
                        Python::try_attach(|py| py.check_signals())
                            .unwrap_or_else(|| Err(to_python(CoreError::Interrupted)))
                            .inspect_err(|_| interrupt.raise())?;
                    }
                }
            }
        })
    });
    return_pool(py, pool);
    result
}
