//! Testing a codeword against every coalition that a search sampled, instead of their average.
//!
//! Each sampled state tilts the biases towards the symbols that its missing member would hold.
//! The statistic L is the likelihood ratio of the mixture of these tilts, Q, to the biases, P. Its
//! tail cannot be convolved, so it is found by importance sampling in a form that is a valid
//! p-value at any number of draws: with decoys y drawn from Q, and the codeword x among them,
//!
//! ```text
//! p = mean over all y of [L(y) >= L(x)] / L(y).
//! ```
//!
//! `docs/guarantee.md` has the proof. It needs L to be the true ratio of Q to P, which is why the
//! tilts are whole numbers and everything else is in double precision.

use leaktrace_codebook::scan::vectorised;
use leaktrace_codebook::work::Interrupt;
use leaktrace_codebook::{Key, Result, symbol};
use libm::{exp, log};

use crate::numeric::ln_sum_exp;

const DECOYS: usize = 512;
/// Tilts are in these parts of a nat, and so small that no score overflows 32 bits.
const STEPS_A_NAT: f64 = 128.0;
const LARGEST_TILT: i16 = 1024;
/// A position is not tilted if its bias is this near 0 or 1, where a chance could round badly.
const EXTREME_BIAS: f64 = 1e-5;
/// Covers the rounding of the decoys' chances and of the sums, over the longest code.
const ROUNDING_ALLOWANCE: f64 = 1.001;

#[derive(Clone, PartialEq, Debug)]
struct Mode {
    count: usize,
    tilts: Vec<i16>,
    /// The log of the mode's share, less that of its normalising constant.
    offset: f64,
}

#[derive(Clone, PartialEq, Debug)]
pub struct Mixture {
    modes: Vec<Mode>,
    /// ln L of each decoy.
    decoys: Vec<f64>,
}

impl Mixture {
    /// Each of `modes` is a positive count and log-likelihood-ratio weights; there must be one at
    /// least. `randomness` must be independent of the codewords to be tested.
    pub fn new(
        modes: impl Iterator<Item = (usize, Vec<f32>)>,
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
            modes: Vec::new(),
            decoys: Vec::new(),
        };
        for (count, weights) in modes {
            interrupt.check()?;
            let tilts: Vec<i16> = weights.iter().zip(biases).map(whole_tilt).collect();
            let runs = tilts.chunks(32).zip(biases.chunks(32));
            let ln_moment: f64 = runs
                .map(|(tilts, biases)| {
                    log(tilts.iter().zip(biases).map(|at| tilted(at).1).product())
                })
                .sum();
            mixture.modes.push(Mode {
                count,
                tilts,
                offset: -ln_moment,
            });
        }
        let total: usize = mixture.modes.iter().map(|mode| mode.count).sum();
        for mode in &mut mixture.modes {
            mode.offset += log(mode.count as f64 / total as f64);
        }

        let mut stream = Uniforms {
            key: randomness,
            offset: 0,
            bytes: Vec::new(),
        };
        let tickets: Vec<usize> = stream
            .take(DECOYS)
            .map(|u| (u * total as f64) as usize)
            .collect();
        let (mut first, mut decoys) = (0, Vec::new());
        for mode in &mixture.modes {
            let owned = first..first + mode.count;
            first = owned.end;
            let chances = mode.tilts.iter().zip(biases).map(tilted);
            let chances: Vec<f64> = chances.map(|(one, either)| one / either).collect();
            for _ in tickets.iter().filter(|ticket| owned.contains(ticket)) {
                interrupt.check()?;
                let draws = stream.take(chances.len()).zip(&chances);
                let decoy: Vec<i16> = draws.map(|(u, &chance)| i16::from(u < chance)).collect();
                decoys.push(mixture.ln_ratio(&decoy));
            }
        }
        mixture.decoys = decoys;
        Ok(mixture)
    }

    fn ln_ratio(&self, symbols: &[i16]) -> f64 {
        let mut terms = Vec::with_capacity(self.modes.len());
        vectorised(
            #[inline(always)]
            || {
                for mode in &self.modes {
                    let mut score = 0;
                    for (&tilt, &symbol) in mode.tilts.iter().zip(symbols) {
                        score += i32::from(tilt) * i32::from(symbol);
                    }
                    terms.push(f64::from(score) / STEPS_A_NAT + mode.offset);
                }
            },
        );
        ln_sum_exp(&terms)
    }

    /// A p-value: for a random codeword, it is at most α with probability at most α.
    pub fn tail(&self, codeword: &[u8]) -> f64 {
        let positions = 0..self.modes[0].tilts.len();
        let symbols: Vec<i16> = positions.map(|at| symbol(codeword, at).into()).collect();
        let own = self.ln_ratio(&symbols);
        let rivals = self.decoys.iter().filter(|&&decoy| decoy >= own);
        let mass: f64 = rivals.map(|decoy| exp(-decoy)).sum::<f64>() + exp(-own);
        (ROUNDING_ALLOWANCE * mass / (self.decoys.len() + 1) as f64).min(1.0)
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
