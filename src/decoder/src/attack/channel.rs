//! One attack in full: the density of each bin, given the colluders' count of ones.

use leaktrace_codebook::scan::vectorised;

use super::family::{Family, Outputs};
use super::histogram::{ByBin, Histogram, LEAST_DENSITY, binomials};
use super::noise::Noise;
use crate::leak::Part;
use crate::numeric::{add_scaled, ln};

#[derive(Clone)]
pub struct Channel {
    pub family: Family,
    /// One number for each count of ones, from none to all.
    pub shape: Vec<f32>,
    /// One for each grade.
    pub noise: Vec<Noise>,
    /// What a learned shape pays in log-likelihood for its freedom.
    pub penalty: f64,
}

/// A channel's densities at the bins of one part.
pub struct Densities {
    pub outputs: Outputs,
    /// A row for each level.
    pub by_level: Vec<f32>,
    pub by_count: ByBin,
}

impl Channel {
    /// A start for EM, from the moments of the leak.
    pub fn guess(part: &Part, histogram: &Histogram, family: Family, size: usize) -> Self {
        let noise = part.grades.iter().map(|grade| {
            let [mut size, mut covariance, mut variance] = [0.0, 0.0, 1e-3];
            for (class, bin, count) in histogram.cells() {
                if grade.bins.contains(&bin) {
                    let (value, mean) = (part.bins[bin], 2.0 * part.classes[class] - 1.0);
                    // Where the bias is extreme the colluders agree, and the gain shows.
                    let weight = count * mean * (mean * mean) * (mean * mean);
                    size += count * value.abs().min(3.0) / grade.positions as f32;
                    covariance += weight * value;
                    variance += weight * mean;
                }
            }
            let gain = (covariance / variance).max(0.7 * size).clamp(0.1, 200.0);
            Noise::guess(gain, (0.7 * size).max(0.2 * gain))
        });
        Self {
            family,
            shape: (0..=size).map(|ones| family.shape(ones, size)).collect(),
            noise: noise.collect(),
            penalty: 0.0,
        }
    }

    pub fn size(&self) -> usize {
        self.shape.len() - 1
    }

    /// The same attack by another number of colluders.
    pub fn resized(&self, size: usize) -> Self {
        let shape = |ones: usize| {
            if !self.family.is_learned() || ones == 0 || ones == size {
                return self.family.shape(ones, size);
            }
            let at = (ones * self.size()) as f32 / size as f32;
            let (below, beyond) = (at as usize, at.fract());
            self.shape[below] * (1.0 - beyond) + self.shape[below + 1] * beyond
        };
        Self {
            shape: (0..=size).map(shape).collect(),
            ..self.clone()
        }
    }

    pub fn densities(&self, part: &Part) -> Densities {
        let outputs = self.family.kind().outputs(&self.shape);
        let bins = part.bins.len();
        let mut by_level = vec![0.0; outputs.levels.len() * bins];
        vectorised(
            #[inline(always)]
            || {
                for (row, &level) in by_level.chunks_mut(bins).zip(&outputs.levels) {
                    for (grade, noise) in part.grades.iter().zip(&self.noise) {
                        let range = || grade.bins.clone();
                        noise.densities(&part.bins[range()], level, &mut row[range()]);
                    }
                }
            },
        );
        let mut by_count = ByBin::zeros(part, self.size());
        for &(ones, level, chance) in &outputs.chances {
            for (out, density) in by_count.column_mut(ones).zip(&by_level[level * bins..]) {
                *out += chance * density;
            }
        }
        Densities {
            outputs,
            by_level,
            by_count,
        }
    }
}

impl Densities {
    /// The log density of every cell when `unknown` colluders' symbols are averaged out: a row
    /// for each count of ones among the rest, ending in a zero for the erased cell.
    pub fn ln_table(&self, part: &Part, unknown: usize) -> Vec<f32> {
        let (size, bins) = (self.by_count.size, part.bins.len());
        let rows: Vec<f32> = (0..=size).flat_map(|k| self.by_count.column(k)).collect();
        let binomials = binomials(part, unknown);
        let mut table = vec![0.0; (size - unknown + 1) * (part.cells() + 1)];
        vectorised(
            #[inline(always)]
            || {
                for (known, out) in table.chunks_mut(part.cells() + 1).enumerate() {
                    let out = &mut out[..part.cells()];
                    for (class, out) in out.chunks_mut(bins).enumerate() {
                        let rows = rows[known * bins..].chunks(bins);
                        for (&chance, row) in binomials.of(class).iter().zip(rows) {
                            if chance > 0.0 {
                                add_scaled(out, chance, row);
                            }
                        }
                    }
                    for density in out {
                        *density = ln(*density + LEAST_DENSITY);
                    }
                }
            },
        );
        table
    }
}
