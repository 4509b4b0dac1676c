//! Whole-number weights, for which the tail of a score can be computed exactly.

use leaktrace_codebook::symbol;

/// Weights rounded to whole numbers, so that the distribution of a score is a finite table.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Weights(pub Vec<i32>);

pub(super) const LARGEST_WEIGHT: i32 = 1 << 12;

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
