//! The chance that a fresh random codeword reaches a score.

use leaktrace_codebook::scan::vectorised;
use leaktrace_codebook::work::Interrupt;
use leaktrace_codebook::{Result, require, symbol};
use libm::{exp, log};

/// Weights rounded to whole numbers, so that the distribution of a score is a finite table.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Weights(pub Vec<i32>);

const LARGEST_WEIGHT: i32 = 1 << 12;

impl Weights {
    /// Rounds to a tenth of the mean size. The root mean square would let a few decisive weights
    /// coarsen all the others.
    pub fn round(weights: &[f32], biases: &[f64]) -> Self {
        let (mut sizes, mut variances, mut largest) = (0.0, 0.0, 0.0_f64);
        for (&weight, bias) in weights.iter().zip(biases).filter(|(w, _)| **w != 0.0) {
            let (size, variance) = (f64::from(weight.abs()), bias * (1.0 - bias));
            sizes += size * variance;
            variances += variance;
            largest = largest.max(size);
        }
        let typical = sizes / f64::max(variances, 1e-300);
        let step = (0.1 * typical).max(largest / f64::from(LARGEST_WEIGHT));
        let round = |&weight| (f64::from(weight) / step.max(1e-300)).round() as i32;
        Self(weights.iter().map(round).collect())
    }

    pub fn score(&self, codeword: &[u8]) -> i64 {
        let term = |(position, &weight)| i64::from(weight) * i64::from(symbol(codeword, position));
        self.0.iter().enumerate().map(term).sum()
    }
}

/// The event that a score is reached, as a sum of positive weights that are each won or not.
pub struct Tail {
    /// Each weight and the chance of winning it, lightest first.
    stakes: Vec<(usize, f64)>,
    needed: i64,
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
        let (mut stakes, mut needed) = (Vec::new(), score.clamp(-1 << 60, 1 << 60));
        for (&weight, &bias) in weights.0.iter().zip(biases) {
            // A negative weight is a sure loss, won back by symbol 0.
            let chance = if weight < 0 { 1.0 - bias } else { bias };
            needed -= i64::from(weight.min(0));
            if chance == 1.0 {
                needed -= i64::from(weight.abs());
            } else if weight != 0 && chance > 0.0 {
                stakes.push((weight.unsigned_abs() as usize, chance));
            }
        }
        stakes.sort_by_key(|stake| stake.0);
        let mut tail = Self {
            stakes,
            needed,
            tilt: 0.0,
        };
        tail.tilt = tail.typical_tilt();
        Ok(tail)
    }

    /// For each stake: its weight, its tilted chance, and its moment generating function divided
    /// by `e^(tilt * weight)`.
    fn tilted(&self, tilt: f64) -> impl Iterator<Item = (usize, f64, f64)> {
        self.stakes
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
        self.stakes.iter().map(|stake| stake.0 as i64).sum()
    }

    /// Any tilt gives a true bound, so this need not be exact.
    fn typical_tilt(&self) -> f64 {
        let target = (self.needed as f64).min(self.most() as f64 - 0.25);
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
        let spare = self.most() - self.needed;
        if spare < 0 {
            return f64::NEG_INFINITY;
        }
        let moments: f64 = self.tilted(self.tilt).map(|each| log(each.2)).sum();
        moments + self.tilt * spare as f64 + ROUNDING_ALLOWANCE
    }

    /// The logarithm of an upper bound that exceeds the exact chance by about a millionth.
    pub fn ln_exact(&self, interrupt: &Interrupt) -> Result<f64> {
        if self.needed <= 0 {
            return Ok(0.0);
        }
        let mut window = Window::certain();
        for (weight, chance, _) in self.tilted(self.tilt) {
            interrupt.check()?;
            window.add(weight, chance);
        }
        // Wherever the dropped mass would have ended, undoing the tilt could only shrink it.
        let mut reached = window.dropped;
        for (total, &mass) in (window.lowest..).zip(window.masses()) {
            if total >= self.needed {
                reached += mass * exp(-self.tilt * (total - self.needed) as f64);
            }
        }
        Ok((self.ln_chernoff() + log(reached)).min(0.0))
    }
}

/// Covers the rounding of double precision over the longest code, in the logarithm.
const ROUNDING_ALLOWANCE: f64 = 1e-6;

/// The distribution of a running total, without its negligible ends.
struct Window {
    lowest: i64,
    buffer: Vec<f64>,
    start: usize,
    spare: Vec<f64>,
    dropped: f64,
}

impl Window {
    fn certain() -> Self {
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
