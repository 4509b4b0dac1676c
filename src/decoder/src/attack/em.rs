//! Fitting a channel by expectation-maximisation, given the colluders known so far.
//!
//! This extends section V of the MCMC paper. The latent variable is the count of ones among the
//! unknown colluders only, so the fit sharpens as members are found.

use leaktrace_codebook::scan::vectorised;

use super::channel::{Channel, Densities};
use super::family::{Family, OutputKind};
use super::histogram::{ByBin, Histogram, binomials};
use super::noise::Moments;
use crate::leak::Part;
use crate::numeric::ln;

/// A learned shape is drawn towards the linear attack's, with this precision on each value.
const SHAPE_PRECISION: f32 = 6.0;

pub struct Fit {
    pub channel: Channel,
    pub densities: Densities,
    pub ln_likelihood: f64,
}

impl Fit {
    /// Improves `channel` until it settles, or until it plainly cannot reach `target`.
    pub fn new(
        mut channel: Channel,
        part: &Part,
        histogram: &Histogram,
        steps: usize,
        target: f64,
    ) -> Self {
        let unknown = binomials(part, channel.size() - histogram.slots);
        let mut before = f64::NEG_INFINITY;
        for step in 0.. {
            let densities = channel.densities(part);
            let mut slopes = ByBin::zeros(part, channel.size());
            let now = histogram.ln_likelihood(&densities.by_count, &unknown, Some(&mut slopes));
            let rise = now - before;
            if step == steps || rise < 0.1 || now + 15.0 * rise < target {
                return Self {
                    channel,
                    densities,
                    ln_likelihood: now,
                };
            }
            before = now;
            maximise(&mut channel, part, &densities, &slopes);
        }
        unreachable!("the loop returns at the last step")
    }

    /// What the fit's log-likelihood gains or loses before any evidence.
    pub fn ln_prior(&self) -> f64 {
        self.channel.family.ln_prior() - self.channel.penalty
    }
}

/// The M-step. `slopes` times a density is the expected number of positions that it accounts for.
fn maximise(channel: &mut Channel, part: &Part, densities: &Densities, slopes: &ByBin) {
    let (bins, outputs) = (part.bins.len(), &densities.outputs);
    let mut level_slopes = vec![0.0; densities.by_level.len()];
    // For each count of ones, the positions at which it gave -1 and +1, if the attack copies.
    let mut copied = vec![[0.0; 2]; channel.shape.len()];
    for &(ones, level, chance) in &outputs.chances {
        let row = level_slopes[level * bins..].iter_mut();
        row.zip(slopes.column(ones))
            .for_each(|(out, slope)| *out += chance * slope);
        if channel.family.is_learned() && channel.family.kind() == OutputKind::Copy {
            let pairs = slopes.column(ones).zip(&densities.by_level[level * bins..]);
            copied[ones][level] =
                chance * pairs.map(|(slope, density)| slope * density).sum::<f32>();
        }
    }
    // For each level of a blend: the precision of its estimate, and that times the estimate.
    let mut estimates = vec![(0.0, 0.0); outputs.levels.len()];
    for (grade, noise) in part.grades.iter().zip(&mut channel.noise) {
        let mut moments = vec![Moments::default(); outputs.levels.len()];
        vectorised(
            #[inline(always)]
            || {
                for (index, out) in moments.iter_mut().enumerate() {
                    let level_slopes = &level_slopes[index * bins..][grade.bins.clone()];
                    let values = &part.bins[grade.bins.clone()];
                    *out = noise.moments(values, outputs.levels[index], level_slopes);
                }
            },
        );
        let improved = noise.improved(&outputs.levels, &moments);
        for ((estimates, moments), level) in estimates.iter_mut().zip(&moments).zip(&outputs.levels)
        {
            let (precision, gradient) = noise.precision_and_gradient(moments);
            estimates.0 += improved.gain * improved.gain * precision;
            estimates.1 += improved.gain * (gradient + precision * noise.gain * level);
        }
        *noise = improved;
    }
    if channel.family.is_learned() {
        if channel.family.kind() == OutputKind::Copy {
            let from_counts = |&[zeros, ones]: &[f32; 2]| (zeros + ones, ones - zeros);
            estimates = copied.iter().map(from_counts).collect();
        }
        learn_shape(channel, &estimates);
    }
}

/// Sets each free value of the shape to its posterior mean, and charges Occam's factor for it.
fn learn_shape(channel: &mut Channel, estimates: &[(f32, f32)]) {
    let size = channel.size();
    let symmetric = channel.family != Family::AsymmetricCopy;
    channel.penalty = 0.0;
    for ones in 1..size {
        let (mut precision, mut total) = estimates[ones];
        if symmetric {
            precision += estimates[size - ones].0;
            total -= estimates[size - ones].1;
        }
        let linear = channel.family.shape(ones, size);
        let value = (total + SHAPE_PRECISION * linear) / (precision + SHAPE_PRECISION);
        channel.shape[ones] = value.clamp(-1.0, 1.0);
        if !symmetric || 2 * ones < size {
            let prior_cost = SHAPE_PRECISION * (value - linear) * (value - linear);
            channel.penalty +=
                f64::from(0.5 * (ln(1.0 + precision / SHAPE_PRECISION) + prior_cost));
        }
    }
}
