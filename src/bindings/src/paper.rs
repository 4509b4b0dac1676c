//! The paper's decoder.

use leaktrace_decoder::paper::{self, Fusion, Model, Settings};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::codebook::{Array, Codebook};
use crate::run::{owned, run};

/// Whether the attack copies, its shape, its gain and its noise.
type Parameters = (bool, Vec<f64>, f64, f64);

fn fusion(copies: bool) -> Fusion {
    if copies { Fusion::Copy } else { Fusion::Blend }
}

fn parameters(model: Model) -> Parameters {
    (
        model.fusion == Fusion::Copy,
        model.shape,
        model.gain,
        model.sigma,
    )
}

#[pyfunction]
pub fn estimate_attack(
    py: Python<'_>,
    soft: PyReadonlyArray1<'_, f64>,
    biases: PyReadonlyArray1<'_, f64>,
    copies: bool,
    size: usize,
    symmetric: bool,
) -> PyResult<(Parameters, Vec<f64>)> {
    let (soft, biases) = (owned(&soft), owned(&biases));
    let estimate = run(py, 1, |stop| {
        paper::estimate(&soft, &biases, fusion(copies), size, symmetric, stop)
    })?;
    Ok((parameters(estimate.model), estimate.ln_likelihoods))
}

#[pyfunction]
pub fn estimate_attacks(
    py: Python<'_>,
    soft: PyReadonlyArray1<'_, f64>,
    biases: PyReadonlyArray1<'_, f64>,
    max_colluders: usize,
    symmetric: bool,
    threads: usize,
) -> PyResult<Vec<Parameters>> {
    let (soft, biases) = (owned(&soft), owned(&biases));
    let models = run(py, threads, |stop| {
        paper::estimate_all(&soft, &biases, max_colluders, symmetric, stop)
    })?;
    Ok(models.into_iter().map(parameters).collect())
}

/// `schedule` is the burn-in, the samples and the chains. Empty slots come back as -1.
#[pyfunction]
#[pyo3(signature = (code, soft, models, schedule, seed, threads, empty_prior=0.0))]
pub fn sample_coalitions<'py>(
    code: &Bound<'py, Codebook>,
    soft: PyReadonlyArray1<'_, f64>,
    models: Vec<Parameters>,
    schedule: (u32, u32, u32),
    seed: u64,
    threads: usize,
    empty_prior: f64,
) -> PyResult<Array<'py, i32>> {
    let (py, code, soft) = (code.py(), &code.get().0, owned(&soft));
    let model = |(copies, shape, gain, sigma)| Model {
        fusion: fusion(copies),
        shape,
        gain,
        sigma,
    };
    let models: Vec<_> = models.into_iter().map(model).collect();
    let settings = Settings {
        burn_in: schedule.0 as usize,
        samples: schedule.1 as usize,
        chains: schedule.2 as usize,
        seed,
    };
    let slots = run(py, threads, |stop| {
        paper::sample(code, &soft, &models, empty_prior, settings, stop)
    })?;
    let signed: Vec<_> = slots.into_iter().map(u32::cast_signed).collect();
    Ok(signed.into_pyarray(py))
}
