//! Subkeys, keyed streams and keyed biases.

use leaktrace_codebook::{Key, biases};
use numpy::{IntoPyArray, PyArray1, PyReadwriteArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::run::run;

#[pyfunction]
pub fn derive_key(secret: [u8; 32], labels: Vec<PyBackedBytes>) -> [u8; 32] {
    let labels: Vec<&[u8]> = labels.iter().map(|label| &**label).collect();
    Key(secret).derive(&labels).0
}

#[pyfunction]
pub fn key_stream(
    py: Python<'_>,
    secret: [u8; 32],
    offset: u64,
    mut out: PyReadwriteArray1<'_, u8>,
) -> PyResult<()> {
    let out = out.as_slice_mut()?;
    py.detach(|| Key(secret).stream(offset, out));
    Ok(())
}

#[pyfunction]
pub fn arcsine_thresholds(
    py: Python<'_>,
    secret: [u8; 32],
    length: usize,
    cutoff: u16,
    step: u16,
) -> PyResult<Bound<'_, PyArray1<u16>>> {
    let thresholds = run(py, 0, |_| {
        biases::arcsine(&Key(secret), length, cutoff, step)
    })?;
    Ok(thresholds.into_pyarray(py))
}
