//! From the soft symbols of a leak to the users who made it.
//!
//! [`decode`] is the default decoder: a [`search`] proposes suspects, and each is then tested
//! against weights found without them, with a proven bound on the [`evidence`]. [`paper`] is the decoder of
//! Furon, Guyader and Cérou, which gives posterior probabilities and no guarantee.

#![forbid(unsafe_code)]

mod accusation;
mod attack;
pub mod evidence;
mod leak;
mod numeric;
pub mod paper;
mod population;
mod search;
mod verdict;

pub use accusation::{BOUND_FLOOR, decode, tests_without};
pub use leak::{Leak, Symbols};
pub use population::{Identity, Local, Named, Population};
pub use verdict::{AttackEstimate, Suspect, Verdict};

/// The largest coalition that is modelled. Larger ones are decoded as if they had this size.
pub const MAX_COLLUDERS: usize = 100;
