//! `leaktrace._native`: conversions between Python and the Rust crates.

#![forbid(unsafe_code)]

mod codebook;
mod keys;
mod run;

use pyo3::prelude::*;

#[pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::codebook::{Codebook, backend, backends, force_backend, identify};
    #[pymodule_export]
    use crate::keys::{arcsine_thresholds, derive_key, key_stream};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const MAX_USERS: usize = leaktrace_codebook::MAX_USERS;
    #[pymodule_export]
    const MAX_LENGTH: usize = leaktrace_codebook::MAX_LENGTH;
}
