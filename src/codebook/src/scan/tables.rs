//! Turning weights into byte tables.

use super::vectorised;

/// The tables for four lines of a block, which is 32 positions.
pub(super) type Quad = [[u8; 16]; 8];

/// Quads that share one scale. The kernel's sums are exact for no more than 21.
pub(super) const SEGMENT_QUADS: usize = 16;

/// A quad whose weights are so large that it is scanned by itself, at its own scale, rather than
/// flatten its neighbours' tables.
pub(super) struct HeavyQuad {
    pub index: usize,
    pub step: f32,
    pub tables: Quad,
}

/// One query's weights, ready for the scan.
#[derive(Default)]
pub struct Tables {
    pub(super) quads: Vec<Quad>,
    /// The weight of one table unit in each segment.
    pub(super) steps: Vec<f32>,
    pub(super) heavy: Vec<HeavyQuad>,
    /// The score of a user whose every look-up gives zero.
    pub(super) offset: f32,
}

type QuadWeights = [[f32; 4]; 8];

fn quads_of(weights: &[f32]) -> &[QuadWeights] {
    weights.as_chunks::<4>().0.as_chunks().0
}

impl Tables {
    /// `weights` must be finite and padded to a multiple of 32.
    pub fn new(weights: &[f32]) -> Self {
        let mut tables = Self::default();
        tables.rebuild(weights);
        tables
    }

    /// As [`Tables::new`], reusing the memory.
    pub fn rebuild(&mut self, weights: &[f32]) {
        assert!(weights.len().is_multiple_of(32), "weights are not padded");
        vectorised(
            #[inline(always)]
            || self.fill(quads_of(weights)),
        );
    }

    #[inline(always)]
    fn fill(&mut self, weights: &[QuadWeights]) {
        self.quads.resize(weights.len(), Quad::default());
        self.steps.clear();
        self.heavy.clear();
        let mut lowest = [0.0; 32];
        for (segment, weights) in weights.chunks(SEGMENT_QUADS).enumerate() {
            let mut spans = [0.0; SEGMENT_QUADS];
            for (span, quad) in spans.iter_mut().zip(weights) {
                *span = widest_span(quad);
                for (sum, &weight) in lowest.iter_mut().zip(quad.as_flattened()) {
                    *sum += negative_part(weight);
                }
            }
            let widest = widest_ordinary(spans);
            self.steps.push(step_for(widest));
            for (index, (quad, span)) in (segment * SEGMENT_QUADS..).zip(weights.iter().zip(spans))
            {
                if span <= widest {
                    quantise(quad, step_for(widest), &mut self.quads[index]);
                } else {
                    let (step, mut tables) = (step_for(span), Quad::default());
                    quantise(quad, step, &mut tables);
                    self.quads[index] = Quad::default();
                    self.heavy.push(HeavyQuad {
                        index,
                        step,
                        tables,
                    });
                }
            }
        }
        self.offset = lowest.iter().sum();
    }

    /// No scanned score is further than this from the exact one. `weights` are those of the tables.
    pub fn error_bound(&self, weights: &[f32]) -> f32 {
        let segments = self.steps.iter().zip(self.quads.chunks(SEGMENT_QUADS));
        let mut bound: f32 = segments
            .map(|(step, quads)| 0.5 * step * (8 * quads.len()) as f32)
            .sum();
        // Half a heavy step is far more than a lone huge weight really loses, so measure.
        for heavy in &self.heavy {
            for (group, table) in quads_of(weights)[heavy.index].iter().zip(&heavy.tables) {
                let errors = partial_sums(group).into_iter().zip(table);
                bound += errors
                    .map(|(sum, &entry)| (sum - f32::from(entry) * heavy.step).abs())
                    .fold(0.0, f32::max);
            }
        }
        // Each addition behind the offset or a score rounds a sum of no more than the total weight.
        let additions = 64 + 2 * self.quads.len() + self.steps.len();
        let total: f32 = quads_of(weights).iter().map(widest_span).sum::<f32>() * 8.0;
        bound * 1.01 + total * f32::EPSILON * additions as f32
    }
}

#[inline(always)]
fn negative_part(weight: f32) -> f32 {
    if weight < 0.0 { weight } else { 0.0 }
}

#[inline(always)]
fn widest_span(quad: &QuadWeights) -> f32 {
    // Floats that are not negative order as their bits do, and integer maxima vectorise.
    let span = |[a, b, c, d]: &[f32; 4]| ((a.abs() + b.abs()) + (c.abs() + d.abs())).to_bits();
    f32::from_bits(quad.iter().map(span).fold(0, u32::max))
}

/// The widest span that is not far above the median.
#[inline(always)]
fn widest_ordinary(spans: [f32; SEGMENT_QUADS]) -> f32 {
    let used = spans.iter().filter(|&&span| span > 0.0).count();
    let ordinary = |&span: &f32| 2 * spans.iter().filter(|&&s| 4.0 * s >= span).count() > used;
    spans.into_iter().filter(ordinary).fold(0.0, f32::max)
}

#[inline(always)]
fn step_for(span: f32) -> f32 {
    (span / 255.0).max(1e-30)
}

/// What each pattern of four symbols scores above the lowest of them.
#[inline(always)]
fn partial_sums(group: &[f32; 4]) -> [f32; 16] {
    const SYMBOLS: [[f32; 8]; 3] = [
        [0., 1., 0., 1., 0., 1., 0., 1.],
        [0., 0., 1., 1., 0., 0., 1., 1.],
        [0., 0., 0., 0., 1., 1., 1., 1.],
    ];
    let [a, b, c, d] = *group;
    let lowest = (negative_part(a) + negative_part(b)) + (negative_part(c) + negative_part(d));
    let mut sums = [0.0; 16];
    for pattern in 0..8 {
        let [first, second, third] = SYMBOLS.map(|symbols| symbols[pattern]);
        sums[pattern] = (a * first + b * second) + (c * third - lowest);
        sums[pattern + 8] = sums[pattern] + d;
    }
    sums
}

#[inline(always)]
fn quantise(weights: &QuadWeights, step: f32, tables: &mut Quad) {
    // Adding this leaves the nearest integer in the low bits, far faster than a saturating cast.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    let per_step = 1.0 / step;
    let mut sums = [[0.0; 16]; 8];
    for (sums, group) in sums.iter_mut().zip(weights) {
        *sums = partial_sums(group);
    }
    let entries = tables.as_flattened_mut().iter_mut();
    for (entry, sum) in entries.zip(sums.as_flattened()) {
        *entry = (sum * per_step + ROUNDER).to_bits() as u8;
    }
}
