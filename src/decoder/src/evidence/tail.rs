//! The exact tail: the chance that a fresh random codeword reaches a score.
//!
//! A score is a sum of independent terms, so a Gaussian approximation is tempting. But a bound of
//! 10⁻⁶ among a million users needs the tail at 10⁻¹², and out there a few large weights at extreme
//! biases can make it far heavier than a Gaussian's. An innocent would be named too often.
//! Chernoff's bound is safe, but about 20 times too high, which loses colluders.
//!
//! With whole weights, the distribution can be convolved exactly, one position at a time. The full
//! table is as wide as the sum of all the weights, which is slow, and trimming its negligible ends
//! would cut off the very tail that is wanted. So the distribution is first tilted exponentially,
//! to put its mean at the score. The ends are then negligible for the answer too.
//!
//! ```text
//! write the score as a constant plus terms that are w > 0 with probability q, and otherwise 0
//! t = the score less that constant
//! θ = the tilt at which the terms' sum has mean t
//! table = {0: 1}
//! for each term:
//!     convolve the table with it, using the tilted probability q e^(θw) / (q e^(θw) + 1 - q)
//!     move entries under 10⁻¹⁶ from the table's ends into `dropped`
//! chernoff = e^(-θt) * product over the terms of (q e^(θw) + 1 - q)
//! tail = chernoff * (dropped + sum over s >= t of table[s] * e^(-θ(s - t)))
//! ```
//!
//! The dropped mass is counted in full, and an allowance covers rounding, so the result is never
//! too low. The identity holds for any θ of zero or more, so a rough one costs only tightness.

use leaktrace_codebook::scan::vectorised;
use leaktrace_codebook::work::Interrupt;
use leaktrace_codebook::{Result, require};
use libm::{exp, log};

use super::weights::{LARGEST_WEIGHT, Weights};

/// The event that a score is reached, as a sum of independent Bernoulli terms.
pub struct Tail {
    /// Each term's positive weight and the chance that it counts. The lightest come first, which
    /// keeps the table narrow for as long as possible.
    terms: Vec<(usize, f64)>,
    /// What the terms must add up to.
    threshold: i64,
    /// The exponential tilt under which the event is typical.
    tilt: f64,
}

impl Tail {
    pub fn new(weights: &Weights, biases: &[f64], score: i64) -> Result<Self> {
        require!(
            weights.0.len() == biases.len() && biases.iter().all(|p| (0.0..=1.0).contains(p)),
            "each weight needs a bias from 0 to 1"
        );
        require!(
            weights
                .0
                .iter()
                .all(|w| w.unsigned_abs() <= LARGEST_WEIGHT as u32),
            "whole weights must be at most {LARGEST_WEIGHT} in size"
        );
        let (mut terms, mut threshold) = (Vec::new(), score.clamp(-1 << 60, 1 << 60));
        for (&weight, &bias) in weights.0.iter().zip(biases) {
            // For a negative weight, w x = w + |w| (1 - x): a constant, and a term for symbol 0.
            let chance = if weight < 0 { 1.0 - bias } else { bias };
            threshold -= i64::from(weight.min(0));
            if chance == 1.0 {
                threshold -= i64::from(weight.abs());
            } else if weight != 0 && chance > 0.0 {
                terms.push((weight.unsigned_abs() as usize, chance));
            }
        }
        terms.sort_by_key(|term| term.0);
        let mut tail = Self {
            terms,
            threshold,
            tilt: 0.0,
        };
        tail.tilt = tail.typical_tilt();
        Ok(tail)
    }

    /// For each term: its weight, its tilted chance, and its moment generating function divided
    /// by `e^(tilt * weight)`.
    fn tilted(&self, tilt: f64) -> impl Iterator<Item = (usize, f64, f64)> {
        self.terms
            .chunk_by(|a, b| a.0 == b.0)
            .flat_map(move |equal| {
                let decay = exp(-tilt * equal[0].0 as f64);
                equal.iter().map(move |&(weight, chance)| {
                    let moment = chance + (1.0 - chance) * decay;
                    (weight, chance / moment, moment)
                })
            })
    }

    fn most(&self) -> i64 {
        self.terms.iter().map(|term| term.0 as i64).sum()
    }

    /// Any tilt gives a true bound, so this need not be exact.
    fn typical_tilt(&self) -> f64 {
        let target = (self.threshold as f64).min(self.most() as f64 - 0.25);
        let (mut low, mut high, mut tilt) = (0.0, 64.0, 0.0);
        for _ in 0..60 {
            let (mut mean, mut variance) = (0.0, 0.0);
            for (weight, chance, _) in self.tilted(tilt) {
                mean += weight as f64 * chance;
                variance += (weight * weight) as f64 * chance * (1.0 - chance);
            }
            let short = target - mean;
            if (tilt == 0.0 && short <= 0.0) || short * short <= 1e-4 * variance {
                break;
            }
            *(if short > 0.0 { &mut low } else { &mut high }) = tilt;
            let newton = tilt + short / variance;
            let inside = low < newton && newton < high;
            tilt = if inside { newton } else { 0.5 * (low + high) };
        }
        tilt
    }

    /// The logarithm of Chernoff's bound: quick, and about 3 too high.
    pub fn ln_chernoff(&self) -> f64 {
        let spare = self.most() - self.threshold;
        if spare < 0 {
            return f64::NEG_INFINITY;
        }
        let moments: f64 = self.tilted(self.tilt).map(|each| log(each.2)).sum();
        moments + self.tilt * spare as f64 + ROUNDING_ALLOWANCE
    }

    /// The logarithm of an upper bound that exceeds the exact chance by about a millionth.
    pub fn ln_exact(&self, interrupt: &Interrupt) -> Result<f64> {
        if self.threshold <= 0 {
            return Ok(0.0);
        }
        let mut distribution = TruncatedDistribution::point_mass();
        for (weight, chance, _) in self.tilted(self.tilt) {
            interrupt.check()?;
            distribution.add(weight, chance);
        }
        // Wherever the dropped mass would have ended, undoing the tilt could only shrink it.
        let mut reached = distribution.dropped;
        for (total, &mass) in (distribution.lowest..).zip(distribution.masses()) {
            if total >= self.threshold {
                reached += mass * exp(-self.tilt * (total - self.threshold) as f64);
            }
        }
        Ok((self.ln_chernoff() + log(reached)).min(0.0))
    }
}

/// Covers the rounding of double precision over the longest code, in the logarithm.
const ROUNDING_ALLOWANCE: f64 = 1e-6;

/// The distribution of a running total, without its negligible ends.
struct TruncatedDistribution {
    lowest: i64,
    buffer: Vec<f64>,
    start: usize,
    spare: Vec<f64>,
    dropped: f64,
}

impl TruncatedDistribution {
    fn point_mass() -> Self {
        Self {
            lowest: 0,
            buffer: vec![1.0],
            start: 0,
            spare: Vec::new(),
            dropped: 0.0,
        }
    }

    fn masses(&self) -> &[f64] {
        &self.buffer[self.start..]
    }

    fn add(&mut self, weight: usize, chance: f64) {
        const NEGLIGIBLE: f64 = 1e-16;
        let mut next = std::mem::take(&mut self.spare);
        let old = self.masses();
        next.clear();
        vectorised(
            #[inline(always)]
            || {
                let (shifted, lost) = (weight.min(old.len()), 1.0 - chance);
                next.extend(old[..shifted].iter().map(|mass| mass * lost));
                next.resize(weight, 0.0);
                let both = old[shifted..].iter().zip(old);
                next.extend(both.map(|(kept, raised)| kept * lost + raised * chance));
                next.extend(old[old.len() - shifted..].iter().map(|mass| mass * chance));
            },
        );
        while let Some(mass) = next.pop_if(|mass| *mass < NEGLIGIBLE) {
            self.dropped += mass;
        }
        self.start = next.iter().take_while(|&&mass| mass < NEGLIGIBLE).count();
        self.dropped += next[..self.start].iter().sum::<f64>();
        self.lowest += self.start as i64;
        self.spare = std::mem::replace(&mut self.buffer, next);
    }
}
