//! Estimating the attack from the leak and the biases alone (section V).
//!
//! Soft values may have any scale here, so the gain is estimated too.

use leaktrace_codebook::scan::vectorised;
use leaktrace_codebook::work::{self, Interrupt};
use leaktrace_codebook::{Result, require};

use super::model::{Fusion, Model};
use crate::MAX_COLLUDERS;
use crate::numeric::{add_scaled, at_least, dot, exp, ln, ln_choose, sum, sum_pairs};

/// The paper gives no stopping rule. EM stops once a step gains less than this for each position.
const TOLERANCE: f64 = 1e-5;
const MOST_STEPS: usize = 200;
/// As a share of the root mean square of the soft values: without a floor σ can collapse.
const SIGMA_FLOOR: f64 = 0.03;
/// Positions handled together, so that their responsibilities stay in the cache.
const RUN: usize = 256;

pub struct Estimate {
    pub model: Model,
    /// The log-likelihood (8, 9) at the start and after each step.
    pub ln_likelihoods: Vec<f64>,
}

/// The better type of attack for every size from 1 to `max_colluders`.
pub fn estimate_all(
    soft: &[f64],
    biases: &[f64],
    max_colluders: usize,
    symmetric: bool,
    interrupt: &Interrupt,
) -> Result<Vec<Model>> {
    work::map(1..=max_colluders, |size| {
        let [blend, copy] = [Fusion::Blend, Fusion::Copy]
            .map(|fusion| estimate(soft, biases, fusion, size, symmetric, interrupt));
        let (blend, copy) = (blend?, copy?);
        let blend_wins = blend.ln_likelihoods.last() > copy.ln_likelihoods.last();
        Ok(if blend_wins { blend.model } else { copy.model })
    })
}

/// `symmetric` imposes that the attack treats 0 and 1 alike, as section IV-C states.
pub fn estimate(
    soft: &[f64],
    biases: &[f64],
    fusion: Fusion,
    size: usize,
    symmetric: bool,
    interrupt: &Interrupt,
) -> Result<Estimate> {
    require!(
        (1..=MAX_COLLUDERS).contains(&size),
        "the coalition size must be from 1 to {MAX_COLLUDERS}"
    );
    let data = Data::new(soft, biases, fusion, size)?;
    let linear = |ones: usize| match fusion {
        Fusion::Blend => 2.0 * ones as f64 / size as f64 - 1.0,
        Fusion::Copy => ones as f64 / size as f64,
    };
    let mut model = Model {
        fusion,
        shape: (0..=size).map(linear).collect(),
        gain: 0.9,
        sigma: 0.5,
    };
    let positions = data.values.len() as f64;
    let constant = -positions * libm::log(data.unit * (2.0 * std::f64::consts::PI).sqrt());
    let mut ln_likelihoods: Vec<f64> = Vec::new();
    loop {
        interrupt.check()?;
        let expected = vectorised(
            #[inline(always)]
            || data.expect(&model),
        );
        let now = expected.ln_likelihood - positions * libm::log(model.sigma) + constant;
        let settled = ln_likelihoods
            .last()
            .is_some_and(|before| now - before < TOLERANCE * positions);
        ln_likelihoods.push(now);
        if settled || ln_likelihoods.len() > MOST_STEPS {
            model.gain *= data.unit;
            model.sigma *= data.unit;
            return Ok(Estimate {
                model,
                ln_likelihoods,
            });
        }
        maximise(&mut model, &expected, positions, symmetric);
    }
}

struct Data {
    /// The soft values that were read, in units of their root mean square.
    values: Vec<f32>,
    unit: f64,
    /// For each run of positions and each count of ones, its prior at each; for a blend, its log.
    priors: Vec<f32>,
}

/// The E-step's sums. The latent variable is the count of ones (10), and for a copy also the
/// symbol copied (15).
struct Expected {
    ln_likelihood: f64,
    /// For each count of ones, the expected positions, and the expected sum of their soft values
    /// (a blend) or of the ones copied (a copy).
    counts: Vec<(f64, f64)>,
    /// For a copy, the expected sum of soft value times output.
    agreement: f64,
}

impl Data {
    fn new(soft: &[f64], biases: &[f64], fusion: Fusion, size: usize) -> Result<Self> {
        require!(
            soft.len() == biases.len(),
            "there must be one value for each position"
        );
        let read = soft.iter().zip(biases).filter(|(value, _)| !value.is_nan());
        let (values, biases): (Vec<f64>, Vec<f64>) = read.unzip();
        let largest = values
            .iter()
            .fold(0.0, |largest: f64, value| largest.max(value.abs()));
        require!(
            (1e-290..1e290).contains(&largest),
            "the attack cannot be estimated: the soft values are all zero or erased, or not finite"
        );
        let squares: f64 = values
            .iter()
            .map(|value| (value / largest) * (value / largest))
            .sum();
        let unit = largest * (squares / values.len() as f64).sqrt();
        let mut priors = Vec::with_capacity(values.len() * (size + 1));
        for run in biases.chunks(RUN) {
            let logs = |bias: &f64| [*bias, 1.0 - bias].map(|p| ln(p.max(1e-30) as f32));
            let logs: Vec<_> = run.iter().map(logs).collect();
            for ones in 0..=size {
                let ways = ln_choose(size, ones) as f32;
                priors.extend(logs.iter().map(|[one, zero]| {
                    let log = ways + ones as f32 * one + (size - ones) as f32 * zero;
                    if fusion == Fusion::Blend {
                        log
                    } else {
                        exp(log)
                    }
                }));
            }
        }
        let values = values.iter().map(|value| (value / unit) as f32).collect();
        Ok(Self {
            values,
            unit,
            priors,
        })
    }

    #[inline(always)]
    fn expect(&self, model: &Model) -> Expected {
        let mut expected = Expected {
            ln_likelihood: 0.0,
            counts: vec![(0.0, 0.0); model.shape.len()],
            agreement: 0.0,
        };
        let mut scratch = vec![0.0; RUN * model.shape.len()];
        for (values, priors) in self
            .values
            .chunks(RUN)
            .zip(self.priors.chunks(scratch.len()))
        {
            match model.fusion {
                Fusion::Blend => {
                    expected.add_blend(model, values, priors, &mut scratch[..priors.len()])
                }
                Fusion::Copy => expected.add_copy(model, values, priors),
            }
        }
        expected
    }
}

impl Expected {
    /// Equation 12, with the sum running to c.
    #[inline(always)]
    fn add_blend(&mut self, model: &Model, values: &[f32], ln_priors: &[f32], terms: &mut [f32]) {
        let run = values.len();
        let curvature = (0.5 / (model.sigma * model.sigma)) as f32;
        let (mut top, mut total) = ([f32::MIN; RUN], [0.0; RUN]);
        let (top, total) = (&mut top[..run], &mut total[..run]);
        for ((terms, ln_priors), mean) in terms
            .chunks_mut(run)
            .zip(ln_priors.chunks(run))
            .zip(&model.shape)
        {
            let (level, terms, ln_priors) = (
                (model.gain * mean) as f32,
                &mut terms[..run],
                &ln_priors[..run],
            );
            for i in 0..run {
                terms[i] = ln_priors[i] - curvature * (values[i] - level) * (values[i] - level);
                top[i] = at_least(top[i], terms[i]);
            }
        }
        for terms in terms.chunks_mut(run) {
            for ((term, top), total) in terms.iter_mut().zip(&*top).zip(&mut *total) {
                *term = exp(*term - top);
                *total += *term;
            }
        }
        self.ln_likelihood += sum_pairs(top, total, |top, total| top + ln(total));
        let (share, valued_share) = (total, top);
        for i in 0..run {
            share[i] = 1.0 / share[i];
            valued_share[i] = values[i] * share[i];
        }
        for (terms, counts) in terms.chunks(run).zip(&mut self.counts) {
            counts.0 += dot(terms, share);
            counts.1 += dot(terms, valued_share);
        }
    }

    /// Section V-C's E-step, with the pair of count and copied symbol as the latent variable.
    #[inline(always)]
    fn add_copy(&mut self, model: &Model, values: &[f32], priors: &[f32]) {
        let run = values.len();
        let (gain, curvature) = (
            model.gain as f32,
            (0.5 / (model.sigma * model.sigma)) as f32,
        );
        let [mut one, mut zero, mut likelihood, mut agreement] = [[0.0; RUN]; 4];
        let (one, zero) = (&mut one[..run], &mut zero[..run]);
        for (priors, &theta) in priors.chunks(run).zip(&model.shape) {
            add_scaled(one, theta as f32, priors);
            add_scaled(zero, (1.0 - theta) as f32, priors);
        }
        for i in 0..run {
            let miss = values[i].abs() - gain;
            let farther = exp(-4.0 * curvature * gain * values[i].abs());
            let (if_one, if_zero) = if values[i] > 0.0 {
                (1.0, farther)
            } else {
                (farther, 1.0)
            };
            let total = one[i] * if_one + zero[i] * if_zero;
            likelihood[i] = ln(total) - curvature * miss * miss;
            let per_total = 1.0 / total;
            agreement[i] = values[i] * (one[i] * if_one - zero[i] * if_zero) * per_total;
            (one[i], zero[i]) = (if_one * per_total, if_zero * per_total);
        }
        self.ln_likelihood += sum(&likelihood);
        self.agreement += sum(&agreement);
        for ((priors, theta), counts) in priors.chunks(run).zip(&model.shape).zip(&mut self.counts)
        {
            let ones = theta * dot(priors, one);
            counts.0 += ones + (1.0 - theta) * dot(priors, zero);
            counts.1 += ones;
        }
    }
}

/// Equations 13, 14 and 16. The soft values' squares sum to `positions`, by the choice of unit.
fn maximise(model: &mut Model, expected: &Expected, positions: f64, symmetric: bool) {
    let size = model.shape.len() - 1;
    for ones in 1..size {
        let (mut count, mut total) = expected.counts[ones];
        if symmetric {
            let (mirror_count, mirror_total) = expected.counts[size - ones];
            count += mirror_count;
            total += if model.fusion == Fusion::Copy {
                mirror_count
            } else {
                0.0
            } - mirror_total;
        }
        if count > 1e-9 {
            model.shape[ones] = match model.fusion {
                Fusion::Blend => (total / count / model.gain).clamp(-1.0, 1.0),
                Fusion::Copy => (total / count).clamp(0.0, 1.0),
            };
        }
    }
    let (mut agreement, mut energy) = (expected.agreement, positions);
    if model.fusion == Fusion::Blend {
        let levels = || model.shape.iter().zip(&expected.counts);
        agreement = levels().map(|(mean, counts)| mean * counts.1).sum();
        energy = levels().map(|(mean, counts)| mean * mean * counts.0).sum();
    }
    model.gain = (agreement / energy.max(1e-9)).clamp(1e-3, 1e3);
    let squares = positions - 2.0 * model.gain * agreement + model.gain * model.gain * energy;
    model.sigma = (squares / positions).max(SIGMA_FLOOR * SIGMA_FLOOR).sqrt();
}
