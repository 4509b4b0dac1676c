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
            let first = segment * SEGMENT_QUADS;
            quantise(weights, step_for(widest), &mut self.quads[first..]);
            for (index, (quad, span)) in (first..).zip(weights.chunks(1).zip(spans)) {
                if span > widest {
                    let step = step_for(span);
                    quantise(quad, step, &mut self.quads[index..]);
                    let tables = std::mem::take(&mut self.quads[index]);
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
    let [a, b, c, d] = *group;
    let lowest = (negative_part(a) + negative_part(b)) + (negative_part(c) + negative_part(d));
    let (first_two, third) = ([0.0, a, b, a + b], [-lowest, c - lowest]);
    let mut sums = [0.0; 16];
    for pattern in 0..8 {
        sums[pattern] = first_two[pattern % 4] + third[pattern / 4];
        sums[pattern + 8] = sums[pattern] + d;
    }
    sums
}

/// Entries are gathered into words, so that the loop vectorises across groups.
#[inline(always)]
fn quantise(weights: &[QuadWeights], step: f32, tables: &mut [Quad]) {
    // Adding this leaves the nearest integer in the low bits, far faster than a saturating cast.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    let per_step = 1.0 / step;
    for (table, group) in tables
        .as_flattened_mut()
        .iter_mut()
        .zip(weights.as_flattened())
    {
        let sums = partial_sums(group);
        for (index, entries) in table.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let mut word = 0;
            for byte in 0..4 {
                let rounded = sums[4 * index + byte] * per_step + ROUNDER;
                word |= (rounded.to_bits() & 0xFF) << (8 * byte);
            }
            *entries = word.to_le_bytes();
        }
    }
}
