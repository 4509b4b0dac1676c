//! Models of what the colluders did, and how they are fitted.
//!
//! As in the MCMC paper (section IV-C), an attack treats each position alike, and sees only how
//! many colluders hold a 1 there. A `family` maps that count to an output, `noise` maps the output
//! to a soft value, and a `channel` is the two together. `em` fits one channel to a `histogram` of
//! the leak, and a `model_set` keeps the best fit of each family.

mod channel;
mod em;
mod family;
mod histogram;
mod model_set;
mod noise;

pub(crate) use em::Fit;
pub(crate) use family::Family;
pub(crate) use histogram::Histogram;
pub(crate) use model_set::ModelSet;
