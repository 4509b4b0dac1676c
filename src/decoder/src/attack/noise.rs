//! What happens to an output between the colluders and the detector: gain, a Gaussian core of
//! noise, a heavy-tailed share of it, and flipped signs.

use crate::numeric::{LANES, add_lanes, exp};

#[derive(Clone, Copy, Debug)]
pub struct Noise {
    pub gain: f32,
    pub sigma: f32,
    /// The share of noise that is Student's t with three degrees of freedom, and its scale.
    pub heavy_share: f32,
    pub heavy_scale: f32,
    pub flips: f32,
}

/// A noiseless leak would otherwise drive σ to zero, and one odd reading would outweigh the rest.
const SIGMA_FLOOR: f32 = 0.04;
const SHARE_FLOOR: f32 = 1e-4;

/// Expected sums over the positions that one level produced, with r the reading less the level.
#[derive(Clone, Copy, Default)]
pub struct Moments {
    /// Of 1, r and r², for the Gaussian core.
    core: [f32; 3],
    /// Likewise for the heavy share, weighted as EM for Student's t requires.
    heavy: [f32; 3],
    heavy_count: f32,
    flipped: f32,
}

/// The density of a reading, split by what produced it.
struct Density {
    residual: f32,
    core: f32,
    heavy: f32,
    heavy_weight: f32,
}

impl Noise {
    pub fn guess(gain: f32, sigma: f32) -> Self {
        Self {
            gain,
            sigma,
            heavy_share: 0.01,
            heavy_scale: 3.0 * sigma,
            flips: 0.01,
        }
    }

    #[inline(always)]
    fn density(&self, reading: f32, level: f32, flipped: bool) -> Density {
        const GAUSSIAN: f32 = 0.398_942_3;
        const STUDENT: f32 = 0.367_552_6;
        let share = if flipped {
            self.flips
        } else {
            1.0 - self.flips
        };
        let residual = if flipped { -reading } else { reading } - self.gain * level;
        let square = residual * residual;
        let core = share * (1.0 - self.heavy_share) * GAUSSIAN / self.sigma;
        let heavy = share * self.heavy_share * STUDENT / self.heavy_scale;
        let falloff = 1.0 / (1.0 + square * (1.0 / (3.0 * self.heavy_scale * self.heavy_scale)));
        Density {
            residual,
            core: core * exp(square * (-0.5 / (self.sigma * self.sigma))),
            heavy: heavy * falloff * falloff,
            heavy_weight: 4.0 / 3.0 * falloff,
        }
    }

    #[inline(always)]
    pub fn densities(&self, readings: &[f32], level: f32, out: &mut [f32]) {
        for (out, &reading) in out.iter_mut().zip(readings) {
            let kept = self.density(reading, level, false);
            let flipped = self.density(reading, level, true);
            *out = (kept.core + kept.heavy) + (flipped.core + flipped.heavy);
        }
    }

    /// `credit` times a reading's density is how many positions the level accounts for.
    #[inline(always)]
    pub fn moments(&self, readings: &[f32], level: f32, credit: &[f32]) -> Moments {
        let mut moments = Moments::default();
        for flipped in [false, true] {
            let mut sums = [[0.0; LANES]; 7];
            let credit = credit.as_chunks::<LANES>().0;
            for (readings, credit) in readings.as_chunks::<LANES>().0.iter().zip(credit) {
                for lane in 0..LANES {
                    let density = self.density(readings[lane], level, flipped);
                    let (r, core) = (density.residual, credit[lane] * density.core);
                    let count = credit[lane] * density.heavy;
                    let heavy = count * density.heavy_weight;
                    let terms = [
                        core,
                        core * r,
                        core * r * r,
                        heavy,
                        heavy * r,
                        heavy * r * r,
                        count,
                    ];
                    for (sum, term) in sums.iter_mut().zip(terms) {
                        sum[lane] += term;
                    }
                }
            }
            let sums = sums.map(add_lanes);
            for power in 0..3 {
                moments.core[power] += sums[power];
                moments.heavy[power] += sums[3 + power];
            }
            moments.heavy_count += sums[6];
            // The flipped pass comes last.
            moments.flipped = sums[0] + sums[6];
        }
        moments
    }

    /// How firmly the readings place a level, and that times how far they would move it.
    pub fn pull(&self, moments: &Moments) -> (f32, f32) {
        let (core, heavy) = (self.sigma * self.sigma, self.heavy_scale * self.heavy_scale);
        let weighted = |power: usize| moments.core[power] / core + moments.heavy[power] / heavy;
        (weighted(0), weighted(1))
    }

    /// The M-step, given the moments of each level.
    pub fn improved(&self, levels: &[f32], moments: &[Moments]) -> Self {
        let (mut firmness, mut pull) = (1e-3, 0.0);
        for (level, moments) in levels.iter().zip(moments) {
            let (weight, shift) = self.pull(moments);
            firmness += level * level * weight;
            pull += level * shift;
        }
        let gain = (self.gain + pull / firmness).clamp(0.02, 200.0);
        let [
            mut core,
            mut core_squares,
            mut heavy,
            mut heavy_squares,
            mut flipped,
        ] = [0.0; 5];
        for (level, moments) in levels.iter().zip(moments) {
            let shift = (gain - self.gain) * level;
            let squares =
                |[n, r, rr]: [f32; 3]| (rr - 2.0 * shift * r + shift * shift * n).max(0.0);
            core += moments.core[0];
            core_squares += squares(moments.core);
            heavy += moments.heavy_count;
            heavy_squares += squares(moments.heavy);
            flipped += moments.flipped;
        }
        let sigma = (core_squares / (core + 1e-6))
            .sqrt()
            .max(SIGMA_FLOOR * gain);
        // Each oddity forfeits a few positions, so those that the leak does not call for die out.
        let share = |count: f32| ((count - 4.0) / (core + heavy + 1.0)).clamp(SHARE_FLOOR, 0.45);
        Self {
            gain,
            sigma,
            heavy_share: share(heavy),
            heavy_scale: (heavy_squares / (heavy + 1e-6)).sqrt().max(2.0 * sigma),
            flips: share(flipped),
        }
    }
}
