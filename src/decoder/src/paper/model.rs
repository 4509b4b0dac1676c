//! The two types of attack (section IV-C).

use leaktrace_codebook::{Result, require};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Fusion {
    /// Type I: with k ones, the output is μ(k).
    Blend,
    /// Type II: with k ones, the output is +1 with probability θ(k), and otherwise -1.
    Copy,
}

/// An attack by one size of coalition. A soft value is `gain` times the output, plus noise.
#[derive(Clone, PartialEq, Debug)]
pub struct Model {
    pub fusion: Fusion,
    /// μ or θ, for each count of ones from none to all.
    pub shape: Vec<f64>,
    pub gain: f64,
    pub sigma: f64,
}

impl Model {
    pub(super) fn check(&self, size: usize) -> Result<()> {
        require!(
            self.shape.len() == size + 1,
            "the model for {size} colluders needs {} shape values, not {}",
            size + 1,
            self.shape.len()
        );
        let lowest = if self.fusion == Fusion::Copy {
            0.0
        } else {
            -1.0
        };
        require!(
            self.shape
                .iter()
                .all(|value| (lowest..=1.0).contains(value)),
            "the model's shape values must be from {lowest} to 1"
        );
        require!(
            [self.gain, self.sigma]
                .iter()
                .all(|value| value.is_normal() && *value > 0.0),
            "the model's gain and noise must be positive and finite"
        );
        Ok(())
    }

    /// Appends the log density of each soft value (17, 18), for no ones, then one, and so on.
    /// Erasures get zero.
    pub(super) fn ln_densities(&self, soft: &[f64], out: &mut Vec<f32>) {
        let constant = -libm::log(self.sigma);
        // The limit keeps an absurd value from making every coalition impossible.
        let ln_normal = |value: f64, level: f64| {
            let distance = (value - self.gain * level) / self.sigma;
            -0.5 * (distance * distance).min(1e12)
        };
        for &shape in &self.shape {
            let (ln_one, ln_zero) = (libm::log(shape), libm::log1p(-shape));
            out.extend(soft.iter().map(|&value| match self.fusion {
                _ if value.is_nan() => 0.0,
                Fusion::Blend => (constant + ln_normal(value, shape)) as f32,
                Fusion::Copy => {
                    let one = ln_one + ln_normal(value, 1.0);
                    let zero = ln_zero + ln_normal(value, -1.0);
                    let lesser = crate::numeric::exp(-(one - zero).abs() as f32);
                    (constant + one.max(zero)) as f32 + crate::numeric::ln(1.0 + lesser)
                }
            }));
        }
    }
}
