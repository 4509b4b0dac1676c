//! The mixture test: a codeword against every coalition that a search sampled.
//!
//! When a search is torn between coalitions, each of them predicts different symbols for the
//! missing member. Weights averaged over them blur these predictions together, although a
//! colluder's codeword follows one of them throughout. The most powerful statistic is the
//! likelihood ratio L = Q / P. Here P draws a codeword from the biases, and Q is a mixture with one
//! component for each sampled state, which tilts the biases towards the symbols that its missing
//! member would hold.
//!
//! L is not a sum over positions, so its tail cannot be convolved. Plain Monte Carlo would need
//! over 10¹² random codewords to show a p-value of 10⁻¹². Importance sampling from Q needs few, but
//! its estimate is often too low, and so is not a p-value. It becomes one, for any number of draws,
//! if the suspect's codeword x is counted as one more draw:
//!
//! ```text
//! for k in 1..=512:
//!     pick a component in proportion to its count, and draw y[k] from its tilted biases
//! y[0] = x
//! p = (1 / 513) * sum of 1 / L(y[k]), over the k in 0..=512 for which L(y[k]) >= L(x)
//! ```
//!
//! `docs/guarantee.md` has the proof. It needs L to be the true ratio of Q to P, which is why the
//! tilts are whole numbers and everything else is in double precision.

use leaktrace_codebook::scan::vectorised;
use leaktrace_codebook::work::Interrupt;
use leaktrace_codebook::{Key, Result, symbol};
use libm::{exp, log};

use crate::numeric::ln_sum_exp;

const DRAWS: usize = 512;
/// Tilts are in these parts of a nat, and so small that no score overflows 32 bits.
const STEPS_A_NAT: f64 = 128.0;
const LARGEST_TILT: i16 = 1024;
/// A position is not tilted if its bias is this near 0 or 1, where a chance could round badly.
const EXTREME_BIAS: f64 = 1e-5;
/// Covers the rounding of the draws' chances and of the sums, over the longest code.
const ROUNDING_ALLOWANCE: f64 = 1.001;

#[derive(Clone, PartialEq, Debug)]
struct Component {
    count: usize,
    tilts: Vec<i16>,
    /// The log of the component's share, less that of its normalising constant.
    offset: f64,
}

#[derive(Clone, PartialEq, Debug)]
pub struct Mixture {
    components: Vec<Component>,
    /// ln L of each draw.
    draws: Vec<f64>,
}

impl Mixture {
    /// Each of `components` is a positive count and log-likelihood-ratio weights; there must be one
    /// at least. `randomness` must be independent of the codewords to be tested.
    pub fn new(
        components: impl Iterator<Item = (usize, Vec<f32>)>,
        biases: &[f64],
        randomness: &Key,
        interrupt: &Interrupt,
    ) -> Result<Self> {
        let odds: Vec<f64> = (-LARGEST_TILT..=LARGEST_TILT)
            .map(|tilt| exp(f64::from(tilt) / STEPS_A_NAT))
            .collect();
        // The unnormalised chances of a 1, and of either symbol.
        let tilted = |(&tilt, &bias): (&i16, &f64)| {
            let one = bias * odds[(tilt + LARGEST_TILT) as usize];
            (one, one + (1.0 - bias))
        };
        let mut mixture = Self {
            components: Vec::new(),
            draws: Vec::new(),
        };
        for (count, weights) in components {
            interrupt.check()?;
            let tilts: Vec<i16> = weights.iter().zip(biases).map(whole_tilt).collect();
            let runs = tilts.chunks(32).zip(biases.chunks(32));
            let ln_moment: f64 = runs
                .map(|(tilts, biases)| {
                    log(tilts.iter().zip(biases).map(|at| tilted(at).1).product())
                })
                .sum();
            mixture.components.push(Component {
                count,
                tilts,
                offset: -ln_moment,
            });
        }
        let total: usize = mixture
            .components
            .iter()
            .map(|component| component.count)
            .sum();
        for component in &mut mixture.components {
            component.offset += log(component.count as f64 / total as f64);
        }

        let mut stream = Uniforms {
            key: randomness,
            offset: 0,
            bytes: Vec::new(),
        };
        let picks: Vec<usize> = stream
            .take(DRAWS)
            .map(|u| (u * total as f64) as usize)
            .collect();
        let (mut first, mut draws) = (0, Vec::new());
        for component in &mixture.components {
            let owned = first..first + component.count;
            first = owned.end;
            let chances = component.tilts.iter().zip(biases).map(tilted);
            let chances: Vec<f64> = chances.map(|(one, either)| one / either).collect();
            for _ in picks.iter().filter(|pick| owned.contains(pick)) {
                interrupt.check()?;
                let uniforms = stream.take(chances.len()).zip(&chances);
                let draw: Vec<i16> = uniforms.map(|(u, &chance)| i16::from(u < chance)).collect();
                draws.push(mixture.ln_ratio(&draw));
            }
        }
        mixture.draws = draws;
        Ok(mixture)
    }

    fn ln_ratio(&self, symbols: &[i16]) -> f64 {
        let mut terms = Vec::with_capacity(self.components.len());
        vectorised(
            #[inline(always)]
            || {
                for component in &self.components {
                    let mut score = 0;
                    for (&tilt, &symbol) in component.tilts.iter().zip(symbols) {
                        score += i32::from(tilt) * i32::from(symbol);
                    }
                    terms.push(f64::from(score) / STEPS_A_NAT + component.offset);
                }
            },
        );
        ln_sum_exp(&terms)
    }

    /// A p-value: for a random codeword, it is at most α with probability at most α.
    pub fn tail(&self, codeword: &[u8]) -> f64 {
        let positions = 0..self.components[0].tilts.len();
        let symbols: Vec<i16> = positions.map(|at| symbol(codeword, at).into()).collect();
        let own = self.ln_ratio(&symbols);
        let as_extreme = self.draws.iter().filter(|&&draw| draw >= own);
        let mass: f64 = as_extreme.map(|draw| exp(-draw)).sum::<f64>() + exp(-own);
        (ROUNDING_ALLOWANCE * mass / (self.draws.len() + 1) as f64).min(1.0)
    }
}

fn whole_tilt((&weight, &bias): (&f32, &f64)) -> i16 {
    if bias.min(1.0 - bias) < EXTREME_BIAS {
        return 0;
    }
    let steps = weight * STEPS_A_NAT as f32 + 0.5_f32.copysign(weight);
    (steps as i16).clamp(-LARGEST_TILT, LARGEST_TILT)
}

/// Uniform numbers in `0..1` from the same cipher as the codewords.
struct Uniforms<'a> {
    key: &'a Key,
    offset: u64,
    bytes: Vec<u8>,
}

impl Uniforms<'_> {
    fn take(&mut self, count: usize) -> impl Iterator<Item = f64> {
        self.bytes.resize(8 * count, 0);
        self.key.stream(self.offset, &mut self.bytes);
        self.offset += self.bytes.len() as u64;
        let one_to_two =
            |bytes: &[u8; 8]| f64::from_bits(1.0_f64.to_bits() | u64::from_le_bytes(*bytes) >> 12);
        self.bytes
            .as_chunks()
            .0
            .iter()
            .map(move |bytes| one_to_two(bytes) - 1.0)
    }
}
