//! Sliding templates over a pyramid of one-bit pictures. `media/imaging/sketch.py` says why.
//!
//! ```text
//! for each level of the pyramid:
//!     score each coarse template at every place
//!     for each of the few best places:
//!         score its fine templates around that place, an octave further down
//!     for each of the very best of those:
//!         add the score of each of its patches, each at its own best place, another octave down
//! ```
//!
//! A level is unpacked to a byte a cell, row after row. One cell of a template then adds a run of
//! neighbouring bytes to the scores of as many places, which compilers turn into vector additions.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The places scored at once.
const COARSE_LANES: usize = 128;
const FINE_LANES: usize = 8;
/// The side of the square of places at which a fine template, and a patch, are tried.
const FINE_SPAN: usize = 5;
const PATCH_SPAN: usize = 7;
const FITS_A_LEVEL: usize = 2;
/// The cells by which each level extends past the picture, on every side.
pub const MARGIN: usize = 2;
/// Cells double in size every so many levels.
pub const LEVELS_AN_OCTAVE: usize = 2;

/// The cells of a small picture that are clearly lighter, or darker, than their surroundings.
pub struct Template {
    rows: usize,
    columns: usize,
    light: Vec<(usize, usize)>,
    dark: Vec<(usize, usize)>,
}

impl Template {
    /// `signs` has equally many cells of 1 and of -1, from 1 to 255, so that a flat part scores 0.
    pub fn new(signs: &[i8], columns: usize) -> Option<Self> {
        let cells = |sign| -> Vec<_> {
            let places = (0..signs.len()).filter(|&place| signs[place] == sign);
            places
                .map(|place| (place / columns, place % columns))
                .collect()
        };
        let (rows, light, dark) = (signs.len().checked_div(columns)?, cells(1), cells(-1));
        let is_valid = light.len() == dark.len() && (1..=255).contains(&light.len());
        is_valid.then_some(Self {
            rows,
            columns,
            light,
            dark,
        })
    }

    /// Its light and its dark cells, as offsets into a level.
    fn offsets(&self, level: &Level) -> [Vec<usize>; 2] {
        let offset = |(row, column): &(usize, usize)| row * level.stride + column;
        [&self.light, &self.dark].map(|cells| cells.iter().map(offset).collect())
    }
}

/// At the first places of some `doubled` cells.
fn coarse_scores(doubled: &[u8], [light, dark]: &[Vec<usize>; 2]) -> [u8; COARSE_LANES] {
    differences(doubled_sums(doubled, light), doubled_sums(doubled, dark))
}

/// A score is half of (the cells that agree − those that do not), or 0.
fn differences<const N: usize>(light: [u8; N], dark: [u8; N]) -> [u8; N] {
    std::array::from_fn(|lane| light[lane].saturating_sub(dark[lane]))
}

/// Each cell, with one further on in the upper half of its byte: one addition serves two places.
fn doubled(cells: &[u8]) -> Vec<u8> {
    let pairs = cells.iter().zip(&cells[COARSE_LANES / 2..]);
    pairs.map(|(near, far)| near | far << 4).collect()
}

fn doubled_sums(doubled: &[u8], offsets: &[usize]) -> [u8; COARSE_LANES] {
    let mut totals = [0_u8; COARSE_LANES];
    let (near, far) = totals.split_at_mut(COARSE_LANES / 2);
    // Half a byte counts to 15.
    for offsets in offsets.chunks(15) {
        let sums = sums::<{ COARSE_LANES / 2 }>(doubled, offsets);
        for ((near, far), sum) in near.iter_mut().zip(far.iter_mut()).zip(sums) {
            *near += sum & 15;
            *far += sum >> 4;
        }
    }
    totals
}

#[inline(never)] // By itself, the loop keeps its sums in vector registers.
fn sums<const N: usize>(cells: &[u8], offsets: &[usize]) -> [u8; N] {
    let mut sums = [0_u8; N];
    for &offset in offsets {
        for (sum, cell) in sums.iter_mut().zip(&cells[offset..offset + N]) {
            *sum = sum.wrapping_add(*cell);
        }
    }
    sums
}

/// One picture at one size: a template to slide, and some of about twice its sides to confirm it.
pub struct Query {
    pub coarse: Template,
    pub fine: Vec<Fine>,
    /// The finest level over which the coarse one is slid.
    pub first_level: usize,
}

pub struct Fine {
    pub whole: Template,
    /// Pieces of it at twice its sides, if any, each with its first row and column. They move
    /// apart, because so fine a template would not fit whole if it were a little turned.
    pub patches: Vec<(Template, usize, usize)>,
}

/// A level as it is stored: each row in whole bytes, with its first cell in the lowest bit.
pub struct PackedLevel<'a> {
    pub bits: &'a [u8],
    pub columns: usize,
}

struct Level {
    cells: Vec<u8>,
    rows: usize,
    columns: usize,
    stride: usize,
}

const UNPACKED: [[u8; 8]; 256] = {
    let (mut table, mut bit) = ([[0; 8]; 256], 0);
    while bit < 8 * 256 {
        table[bit / 8][bit % 8] = (((bit / 8) >> (bit % 8)) & 1) as u8;
        bit += 1;
    }
    table
};

impl Level {
    fn unpack(packed: &PackedLevel) -> Self {
        let stride = packed.columns.next_multiple_of(8).max(8);
        // Lanes and rows that are scored only to be ignored lie past the end.
        let padding = std::iter::repeat_n(&0, (PATCH_SPAN * stride + COARSE_LANES) / 8);
        let bytes = packed.bits.iter().chain(padding);
        let cells: Vec<_> = bytes.map(|&byte| UNPACKED[usize::from(byte)]).collect();
        let rows = 8 * packed.bits.len() / stride;
        Self {
            cells: cells.into_flattened(),
            rows,
            columns: packed.columns,
            stride,
        }
    }

    /// The last row and column at which a template's first cell can lie.
    fn room(&self, template: &Template) -> Option<(usize, usize)> {
        let row = self.rows.checked_sub(template.rows)?;
        Some((row, self.columns.checked_sub(template.columns)?))
    }
}

/// Where a coarse template fits well.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Peak {
    /// The correlation, in thousandths.
    fit: usize,
    score: u8,
    query: usize,
    row: usize,
    column: usize,
}

/// Which peaks of a level are confirmed.
pub struct Effort {
    /// The least correlation, in thousandths, with which a place is looked at more closely.
    pub least_fit: usize,
    /// So many of the best, and one more for each `cells_a_peak` in the level.
    pub peaks: usize,
    pub cells_a_peak: usize,
}

/// The best fit of any query, as (cells that agree − cells that do not) ÷ √cells.
/// `pyramid` begins with the level whose number is `finest`.
pub fn best_score(
    queries: &[Query],
    pyramid: &[PackedLevel],
    finest: usize,
    effort: &Effort,
) -> f32 {
    let levels: Vec<_> = pyramid.iter().map(Level::unpack).collect();
    let mut best = 0.0_f32;
    for (index, level) in levels.iter().enumerate().skip(LEVELS_AN_OCTAVE) {
        let mut fits = Vec::new();
        for peak in peaks(queries, finest + index, level, effort) {
            let Query { coarse, fine, .. } = &queries[peak.query];
            for fine in fine {
                // The two templates have about the same centre.
                let start = |at: usize, coarse: usize, fine: usize| {
                    (2 * at + coarse).saturating_sub(MARGIN + fine / 2)
                };
                let row = start(peak.row, coarse.rows, fine.whole.rows);
                let column = start(peak.column, coarse.columns, fine.whole.columns);
                let (score, row, column) = best_near::<FINE_SPAN>(
                    &fine.whole,
                    &levels[index - LEVELS_AN_OCTAVE],
                    row,
                    column,
                );
                let tally = Tally::default()
                    .with(peak.score, coarse)
                    .with(score, &fine.whole);
                if 1000 * tally.0 > effort.least_fit * tally.1 {
                    fits.push((tally, fine, row, column));
                }
            }
        }
        fits.sort_by(|one, other| other.0.score().total_cmp(&one.0.score()));
        let finer = index
            .checked_sub(2 * LEVELS_AN_OCTAVE)
            .map(|index| &levels[index]);
        for (mut tally, fine, row, column) in fits.into_iter().take(FITS_A_LEVEL) {
            for ((patch, down, across), level) in fine.patches.iter().zip(finer.iter().cycle()) {
                let start = |at: usize, offset: usize| (2 * at + offset).saturating_sub(MARGIN);
                let found = best_near::<PATCH_SPAN>(
                    patch,
                    level,
                    start(row, *down),
                    start(column, *across),
                );
                tally = tally.with(found.0, patch);
            }
            best = best.max(tally.score());
        }
    }
    best
}

/// The sum of some templates' scores, and of their pairs of cells.
#[derive(Default, Clone, Copy)]
struct Tally(usize, usize);

impl Tally {
    fn with(self, score: u8, template: &Template) -> Self {
        Self(self.0 + usize::from(score), self.1 + template.light.len())
    }

    fn score(self) -> f32 {
        self.0 as f32 * (2.0 / self.1 as f32).sqrt()
    }
}

fn peaks(queries: &[Query], number: usize, level: &Level, effort: &Effort) -> Vec<Peak> {
    let most = effort.peaks + level.cells.len() / effort.cells_a_peak;
    let doubled = doubled(&level.cells);
    let (mut kept, mut least_fit) = (BinaryHeap::new(), effort.least_fit);
    for (
        query,
        Query {
            coarse,
            first_level,
            ..
        },
    ) in queries.iter().enumerate()
    {
        let Some((last_row, last_column)) = level.room(coarse).filter(|_| number >= *first_level)
        else {
            continue;
        };
        let (offsets, pairs) = (coarse.offsets(level), coarse.light.len());
        for first in (0..=last_row * level.stride + last_column).step_by(COARSE_LANES) {
            let scores = coarse_scores(&doubled[first..], &offsets);
            let least = least_fit * pairs;
            let passes = |score: u8| 1000 * usize::from(score) > least;
            if !passes(scores.into_iter().fold(0, u8::max)) {
                continue;
            }
            for (place, score) in (first..).zip(scores).filter(|&(_, score)| passes(score)) {
                let (row, column) = (place / level.stride, place % level.stride);
                if row <= last_row && column <= last_column {
                    let fit = 1000 * usize::from(score) / pairs;
                    kept.push(Reverse(Peak {
                        fit,
                        score,
                        query,
                        row,
                        column,
                    }));
                    if kept.len() > most {
                        least_fit = kept.pop().map_or(least_fit, |Reverse(worst)| worst.fit);
                    }
                }
            }
        }
    }
    kept.into_iter().map(|Reverse(peak)| peak).collect()
}

/// The best score in a square around a place, and its row and column.
fn best_near<const SPAN: usize>(
    template: &Template,
    level: &Level,
    row: usize,
    column: usize,
) -> (u8, usize, usize) {
    let mut best = (0, row, column);
    let Some((last_row, last_column)) = level.room(template) else {
        return best;
    };
    let around =
        |at: usize, last: usize| at.min(last).saturating_sub(SPAN / 2)..=(at + SPAN / 2).min(last);
    let (rows, columns) = (around(row, last_row), around(column, last_column));
    let cells = &level.cells[rows.start() * level.stride + columns.start()..];
    let [light, dark] = [&template.light, &template.dark]
        .map(|places| square_sums::<SPAN>(cells, level.stride, places));
    for ((row, light), dark) in rows.zip(light).zip(dark) {
        for (column, score) in columns.clone().zip(differences(light, dark)) {
            best = best.max((score, row, column));
        }
    }
    best
}

/// A row of sums is one word, whose bytes cannot carry as there are 255 places at most.
fn square_sums<const SPAN: usize>(
    cells: &[u8],
    stride: usize,
    places: &[(usize, usize)],
) -> [[u8; FINE_LANES]; SPAN] {
    let mut sums = [0_u64; SPAN];
    for (row, column) in places {
        let square = &cells[row * stride + column..][..SPAN * stride];
        for (number, sum) in sums.iter_mut().enumerate() {
            let run = square[number * stride..]
                .first_chunk()
                .expect("a stride has eight cells or more");
            *sum += u64::from_le_bytes(*run);
        }
    }
    sums.map(u64::to_le_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_scores_in_full_only_where_it_lies() {
        let bits = [0, 0, 0b0110_0000, 0b1, 0b1000_0000, 0b10, 0, 0];
        let level = Level::unpack(&PackedLevel {
            bits: &bits,
            columns: 12,
        });
        let template = Template::new(&[1, 1, -1, 1, -1, -1, -1, 1, -1, 1], 5).unwrap();
        assert_eq!(best_near::<5>(&template, &level, 0, 3), (5, 1, 5));
        assert!(best_near::<5>(&template, &level, 0, 2).0 < 5);
    }

    #[test]
    fn coarse_and_fine_scores_agree() {
        let bits: Vec<u8> = (0..400_u32).map(|n| (n * n * 37 % 251) as u8).collect();
        let level = Level::unpack(&PackedLevel {
            bits: &bits,
            columns: 160,
        });
        let signs: Vec<i8> = (0..90).map(|n| [1, 1, -1, 0, -1][n % 5]).collect();
        let template = Template::new(&signs, 9).unwrap();
        let coarse = coarse_scores(&doubled(&level.cells)[7..], &template.offsets(&level));
        let fine = (7..).map(|column| best_near::<1>(&template, &level, 0, column).0);
        assert!(coarse.iter().any(|&score| score > 0));
        assert!(fine.take(COARSE_LANES).eq(coarse));
    }

    #[test]
    fn an_unbalanced_template_is_refused() {
        assert!(Template::new(&[1, 1, -1, 0], 2).is_none());
        assert!(Template::new(&[0; 4], 2).is_none());
    }
}
