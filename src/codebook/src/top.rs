//! Exact scores, and the exact best users: the scan screens, and those within its error of the
//! lead are scored again.

use std::ops::Range;

use crate::packed::{read_lane, visit_blocks};
use crate::scan::{Backend, Scores, Tables, lanes_reaching, vectorised};
use crate::work::Interrupt;
use crate::{BLOCK_USERS, Blocks, Result, padded_length, require};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ranked {
    pub user: u32,
    pub score: f64,
}

/// `codeword · weights`, for weights padded to whole bytes.
pub fn exact_score(codeword: &[u8], weights: &[f64]) -> f64 {
    static MASKS: [[u64; 4]; 16] = {
        let (mut masks, mut entry) = ([[0; 4]; 16], 0);
        while entry < 64 {
            if (entry / 4) >> (entry % 4) & 1 == 1 {
                masks[entry / 4][entry % 4] = u64::MAX;
            }
            entry += 1;
        }
        masks
    };
    vectorised(
        #[inline(always)]
        || {
            let mut sums = [[0.0; 4]; 2];
            for (&byte, weights) in codeword.iter().zip(weights.as_chunks::<8>().0) {
                for (half, group) in [byte & 15, byte >> 4].into_iter().enumerate() {
                    for bit in 0..4 {
                        let weight = weights[4 * half + bit].to_bits();
                        sums[half][bit] += f64::from_bits(weight & MASKS[usize::from(group)][bit]);
                    }
                }
            }
            sums.as_flattened().iter().sum()
        },
    )
}

/// Every user's exact score.
pub fn exact_scores(source: &dyn Blocks, weights: &[f64], stop: &Interrupt) -> Result<Vec<f64>> {
    let weights = padded(source, weights)?;
    let runs = visit_blocks(source, stop, Vec::new, |scores, users, block| {
        for lane in 0..users.len() {
            let codeword: Vec<u8> = read_lane(block, lane).collect();
            scores.push(exact_score(&codeword, &weights));
        }
    })?;
    Ok(runs.concat())
}

/// The best `count` users for each query, best first. Of equal scores, the lower index wins.
pub fn top(
    source: &dyn Blocks,
    queries: &[&[f64]],
    count: usize,
    interrupt: &Interrupt,
) -> Result<Vec<Vec<Ranked>>> {
    require!(
        (1..=source.users()).contains(&count),
        "k must be from 1 to the number of users, {}, not {count}",
        source.users()
    );
    let mut ranked = Vec::with_capacity(queries.len());
    // More tables than this would not stay in the cache.
    for batch in queries.chunks(16) {
        let prepared = batch.iter().map(|weights| Screen::new(source, weights));
        let (screens, tables): (Vec<_>, Vec<_>) = prepared.collect::<Result<_>>()?;
        let backend = Backend::chosen();
        let start = || -> Vec<_> {
            let leaders = |screen| Leaders::new(source, screen, count);
            screens.iter().map(leaders).collect()
        };
        let runs = visit_blocks(
            source,
            interrupt,
            || (start(), vec![[0.0; BLOCK_USERS]; batch.len()]),
            |(leaders, scores), users, block| {
                backend.score(block, &tables, scores);
                for (leaders, scores) in leaders.iter_mut().zip(scores) {
                    leaders.offer(users.clone(), scores);
                }
            },
        )?;
        let mut merged = start();
        for (run, _) in runs {
            for (all, part) in merged.iter_mut().zip(run) {
                all.pending.extend(part.pending);
                all.exact.extend(part.exact);
            }
        }
        for mut leaders in merged {
            leaders.settle();
            ranked.push(leaders.exact);
        }
    }
    Ok(ranked)
}

fn padded(source: &dyn Blocks, weights: &[f64]) -> Result<Vec<f64>> {
    require!(
        padded_length(weights.len()) == 8 * source.bytes(),
        "there must be one weight for each position"
    );
    // The limit keeps every sum finite.
    require!(
        weights.iter().fold(true, |all, w| all & (w.abs() < 1e300)),
        "weights must be finite, and smaller than 1e300"
    );
    let mut padded = weights.to_vec();
    padded.resize(8 * source.bytes(), 0.0);
    Ok(padded)
}

/// How one query's scanned scores relate to its exact ones.
struct Screen {
    weights: Vec<f64>,
    /// Scanned scores are in this unit, so that any finite weights fit single precision.
    unit: f64,
    error: f32,
}

impl Screen {
    fn new(source: &dyn Blocks, weights: &[f64]) -> Result<(Self, Tables)> {
        let weights = padded(source, weights)?;
        let largest = weights.iter().map(|w| w.abs().to_bits()).fold(0, u64::max);
        let unit = f64::from_bits(largest).max(f64::MIN_POSITIVE);
        let per_unit = 1.0 / unit;
        let scaled: Vec<f32> = weights.iter().map(|w| (w * per_unit) as f32).collect();
        let tables = Tables::new(&scaled);
        let error = tables.error_bound(&scaled);
        let screen = Self {
            weights,
            unit,
            error,
        };
        Ok((screen, tables))
    }
}

/// The users who may still be among the best.
struct Leaders<'a> {
    source: &'a dyn Blocks,
    screen: &'a Screen,
    count: usize,
    /// No user with a lower scanned score can be among the best.
    floor: f32,
    pending: Vec<(f32, u32)>,
    /// How many may be pending before the floor is raised again.
    room: usize,
    exact: Vec<Ranked>,
}

impl<'a> Leaders<'a> {
    fn new(source: &'a dyn Blocks, screen: &'a Screen, count: usize) -> Self {
        Self {
            source,
            screen,
            count,
            floor: f32::NEG_INFINITY,
            pending: Vec::new(),
            room: 4 * count,
            exact: Vec::new(),
        }
    }

    #[inline(always)]
    fn offer(&mut self, users: Range<usize>, scores: &Scores) {
        for lane in lanes_reaching(scores, users.len(), self.floor) {
            self.pending
                .push((scores[lane], (users.start + lane) as u32));
        }
        if self.pending.len() > self.room {
            self.prune();
            // Many near-ties must not pile up without end.
            if self.pending.len() > 4 * self.count + (1 << 14) {
                self.settle();
            }
            self.room = 2 * self.pending.len().max(self.count);
        }
    }

    fn prune(&mut self) {
        if self.pending.len() > self.count {
            let by_score = |a: &(f32, u32), b: &(f32, u32)| b.0.total_cmp(&a.0);
            let last = self
                .pending
                .select_nth_unstable_by(self.count - 1, by_score)
                .1;
            self.floor = self.floor.max(last.0 - 2.0 * self.screen.error);
            self.pending.retain(|&(score, _)| score >= self.floor);
        }
    }

    /// Scores the pending users exactly, best first, until none of the rest can matter.
    fn settle(&mut self) {
        self.prune();
        let mut pending = std::mem::take(&mut self.pending);
        pending.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        for group in pending.chunks(self.count) {
            for &(_, user) in group.iter().filter(|(score, _)| *score >= self.floor) {
                let codeword = self.source.codeword(user as usize);
                let score = exact_score(&codeword, &self.screen.weights);
                self.exact.push(Ranked { user, score });
            }
            self.keep_best();
        }
        self.keep_best();
    }

    fn keep_best(&mut self) {
        self.exact
            .sort_by(|a, b| b.score.total_cmp(&a.score).then(a.user.cmp(&b.user)));
        self.exact.truncate(self.count);
        if let Some(last) = self.exact.get(self.count - 1) {
            let needed = (last.score / self.screen.unit) as f32;
            self.floor = self.floor.max(needed - self.screen.error);
        }
    }
}
