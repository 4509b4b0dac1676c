//! Models of what the colluders did, and how they are fitted.

mod catalogue;
mod channel;
mod em;
mod family;
mod noise;
mod tally;

pub(crate) use catalogue::Catalogue;
pub(crate) use em::Fit;
pub(crate) use family::Family;
pub(crate) use tally::Tally;
