//! The decoder of Furon, Guyader and Cérou, "Decoding Fingerprints Using the Markov Chain Monte
//! Carlo Method". Equation numbers are theirs.

mod em;
mod gibbs;
mod model;

pub use em::{Estimate, estimate, estimate_all};
pub use gibbs::{NOBODY, Settings, sample};
pub use model::{Fusion, Model};
