//! Fitting a channel by expectation-maximisation, given the colluders known so far.

use leaktrace_codebook::scan::vectorised;

use super::channel::{Channel, Densities};
use super::family::{Family, Kind};
use super::noise::Moments;
use super::tally::{ByReading, Tally, binomials};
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
    /// Improves `channel` until it settles, or until it plainly cannot reach `ambition`.
    pub fn new(
        mut channel: Channel,
        part: &Part,
        tally: &Tally,
        steps: usize,
        ambition: f64,
    ) -> Self {
        let unknown = binomials(part, channel.size() - tally.seats);
        let mut before = f64::NEG_INFINITY;
        for step in 0.. {
            let densities = channel.densities(part);
            let mut slopes = ByReading::zeros(part, channel.size());
            let now = tally.ln_likelihood(&densities.by_count, &unknown, Some(&mut slopes));
            let rise = now - before;
            if step == steps || rise < 0.1 || now + 15.0 * rise < ambition {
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

fn maximise(channel: &mut Channel, part: &Part, densities: &Densities, slopes: &ByReading) {
    let (readings, outputs) = (part.readings.len(), &densities.outputs);
    let mut credit = vec![0.0; densities.by_level.len()];
    // For each count of ones, the positions at which it gave -1 and +1, if the attack copies.
    let mut copied = vec![[0.0; 2]; channel.shape.len()];
    for &(ones, level, chance) in &outputs.chances {
        let row = credit[level * readings..].iter_mut();
        row.zip(slopes.column(ones))
            .for_each(|(out, slope)| *out += chance * slope);
        if channel.family.is_learned() && channel.family.kind() == Kind::Copy {
            let pairs = slopes
                .column(ones)
                .zip(&densities.by_level[level * readings..]);
            copied[ones][level] =
                chance * pairs.map(|(slope, density)| slope * density).sum::<f32>();
        }
    }
    // For each level of a blend: how firmly the leak places it, and that times where.
    let mut placed = vec![(0.0, 0.0); outputs.levels.len()];
    for (grade, noise) in part.grades.iter().zip(&mut channel.noise) {
        let mut moments = vec![Moments::default(); outputs.levels.len()];
        vectorised(
            #[inline(always)]
            || {
                for (index, out) in moments.iter_mut().enumerate() {
                    let credit = &credit[index * readings..][grade.readings.clone()];
                    let values = &part.readings[grade.readings.clone()];
                    *out = noise.moments(values, outputs.levels[index], credit);
                }
            },
        );
        let improved = noise.improved(&outputs.levels, &moments);
        for ((placed, moments), level) in placed.iter_mut().zip(&moments).zip(&outputs.levels) {
            let (firmness, pull) = noise.pull(moments);
            placed.0 += improved.gain * improved.gain * firmness;
            placed.1 += improved.gain * (pull + firmness * noise.gain * level);
        }
        *noise = improved;
    }
    if channel.family.is_learned() {
        if channel.family.kind() == Kind::Copy {
            let from_counts = |&[zeros, ones]: &[f32; 2]| (zeros + ones, ones - zeros);
            placed = copied.iter().map(from_counts).collect();
        }
        learn_shape(channel, &placed);
    }
}

/// Sets each free value of the shape to its posterior mean, and charges Occam's factor for it.
fn learn_shape(channel: &mut Channel, placed: &[(f32, f32)]) {
    let size = channel.size();
    let symmetric = channel.family != Family::LopsidedCopy;
    channel.penalty = 0.0;
    for ones in 1..size {
        let (mut firmness, mut total) = placed[ones];
        if symmetric {
            firmness += placed[size - ones].0;
            total -= placed[size - ones].1;
        }
        let linear = channel.family.shape(ones, size);
        let value = (total + SHAPE_PRECISION * linear) / (firmness + SHAPE_PRECISION);
        channel.shape[ones] = value.clamp(-1.0, 1.0);
        if !symmetric || 2 * ones < size {
            let strain = SHAPE_PRECISION * (value - linear) * (value - linear);
            channel.penalty += f64::from(0.5 * (ln(1.0 + firmness / SHAPE_PRECISION) + strain));
        }
    }
}
