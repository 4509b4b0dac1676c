//! Quick estimates of how scores are distributed, for setting the search's thresholds.
//!
//! They are in single precision and use no codeword. They steer the search and enter no bound.

use leaktrace_codebook::Query;
use leaktrace_codebook::scan::vectorised;

use crate::leak::Leak;
use crate::numeric::{at_least, exp, ln, sum_pairs};

/// A score that about `share` of random codewords reach, and never over 20 times that; infinite
/// if even the highest score is commoner.
pub fn tail_threshold(weights: &[f32], biases: &[f32], share: f64) -> f32 {
    // Chernoff's bound overstates a Gaussian tail by about this factor.
    let nats = -libm::log(share) - libm::log(1.0 + 2.0 * (-2.0 * libm::log(share)).sqrt());
    let nats = nats.max(0.1);
    vectorised(
        #[inline(always)]
        || {
            let variance = sum_pairs(weights, biases, |w, p| w * w * p * (1.0 - p));
            let highest = |w: f32, p: f32| {
                if w > 0.0 {
                    p
                } else if w < 0.0 {
                    1.0 - p
                } else {
                    1.0
                }
            };
            let ln_highest = sum_pairs(weights, biases, |w, p| ln(highest(w, p) + 1e-30));
            if variance < 1e-12 || ln_highest > -nats {
                return f32::INFINITY;
            }
            let mut tilt = (2.0 * nats / variance).sqrt() as f32;
            let mut best = f64::INFINITY;
            // Each tilt gives a valid threshold, so a few rough steps towards the best will do.
            for _ in 0..3 {
                // Divided by the larger of its terms' exponentials, so that no tilt overflows it.
                let moment =
                    |w: f32, p: f32| highest(w, p) + (1.0 - highest(w, p)) * exp(-tilt * w.abs());
                let cumulant = sum_pairs(weights, biases, |w, p| {
                    tilt * at_least(w, 0.0) + ln(moment(w, p))
                });
                let mean = sum_pairs(weights, biases, |w, p| {
                    w.abs() * highest(w, p) / moment(w, p) - at_least(-w, 0.0)
                });
                best = best.min((cumulant + nats) / f64::from(tilt));
                let correction = nats / (f64::from(tilt) * mean - cumulant).max(1e-9);
                if (0.8..1.25).contains(&correction) {
                    break;
                }
                tilt *= correction.sqrt().clamp(0.25, 4.0) as f32;
            }
            best as f32
        },
    )
}

/// The chance that `query` misses a colluder whose likelihood ratio has these `weights`.
pub fn miss_chance(query: &Query, leak: &Leak, weights: &[f32]) -> f64 {
    let posterior = |(&weight, &p): (&f32, &f32)| p / (p + (1.0 - p) * exp(-weight));
    let ones: Vec<f32> = weights
        .iter()
        .zip(&leak.rough_biases)
        .map(posterior)
        .collect();
    let mean = sum_pairs(&query.weights, &ones, |w, one| w * one);
    let variance = sum_pairs(&query.weights, &ones, |w, one| w * w * one * (1.0 - one));
    0.5 * libm::erfc((mean - f64::from(query.threshold)) / (2.0 * variance + 1e-12).sqrt())
}
