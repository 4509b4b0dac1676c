//! The prior on the coalition's size.
//!
//! The MCMC paper's prior is uniform up to a given limit (its equation 2). Ours needs no limit from
//! the caller. It is a Student's t in the log of the size, centred on the largest coalition that a
//! code of this length can trace, which grows as the square root of the positions read.

use crate::MAX_COLLUDERS;
use crate::leak::Leak;
use crate::numeric::ln_factorial;

#[derive(Clone, Copy)]
pub struct SizePrior {
    /// About the largest coalition that the code can trace. Smaller ones are caught with any
    /// weights and larger ones with none, so this is where a right guess pays.
    pub critical: f64,
    /// A short code cannot tell larger coalitions apart, and modelling them would only be slow.
    pub largest: usize,
    /// Slots kept unknown, for the suspect.
    pub reserved: usize,
}

impl SizePrior {
    pub fn new(leak: &Leak, users: usize) -> Self {
        let read: usize = leak.parts.iter().map(|part| part.read).sum();
        let critical = (read as f64 / (2.0 * libm::log(users as f64) + 14.0)).sqrt();
        Self {
            critical: critical.clamp(1.0, MAX_COLLUDERS as f64 / 2.0),
            largest: (read / 16).clamp(6, MAX_COLLUDERS),
            reserved: 0,
        }
    }

    pub fn smallest(&self, known: usize) -> usize {
        (known + self.reserved).max(1)
    }

    /// The log prior of `size`, times the ways of placing `known` members in its slots.
    pub fn ln_prior(&self, size: usize, known: usize) -> f64 {
        if !(self.smallest(known)..=self.largest).contains(&size) {
            return f64::NEG_INFINITY;
        }
        let distance = libm::log(size as f64 / self.critical) / 0.7;
        let free = size - self.reserved;
        -2.5 * libm::log1p(distance * distance / 4.0) - libm::log(size as f64) + ln_factorial(free)
            - ln_factorial(free - known)
    }
}
