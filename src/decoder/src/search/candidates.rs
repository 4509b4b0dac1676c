//! The users that a search looks at: pools harvested from everyone, and shortlists from those.

use std::sync::Arc;

use leaktrace_codebook::scan::{Tables, score_all, vectorised};
use leaktrace_codebook::{Blocks, Hits, Packed, Query, Result};

use super::coalition::Member;
use crate::leak::Leak;
use crate::numeric::{at_least, exp, ln, sum_pairs};
use crate::population::{Identity, Population};

/// The users who answered one query.
pub struct Pool {
    pub query: Query,
    users: Vec<u32>,
    identities: Vec<Identity>,
    codewords: Packed,
}

impl Pool {
    /// The query for about `wanted` of `users`.
    pub fn query(leak: &Leak, weights: Vec<f32>, wanted: usize, users: usize) -> Query {
        /// Bytes of codewords.
        const ROOM: usize = 8 << 20;
        let wanted = wanted.min((8 * ROOM / leak.length()).max(512));
        let threshold = if 2 * wanted >= users {
            f32::NEG_INFINITY
        } else {
            rare_score(&weights, &leak.rough_biases, wanted as f64 / users as f64)
        };
        Query { weights, threshold }
    }

    pub fn new(query: Query, hits: &Hits, population: &dyn Population) -> Result<Self> {
        let codewords = Packed::from_codewords(&hits.codewords, query.weights.len() / 8)?;
        leaktrace_codebook::require!(
            codewords.users() == hits.users.len(),
            "a scan must return one codeword for each user found"
        );
        leaktrace_codebook::require!(
            hits.users
                .iter()
                .all(|&user| (user as usize) < population.users()),
            "a scan must return only users of the code"
        );
        let identity = |&user: &u32| population.identity(user);
        Ok(Self {
            query,
            identities: hits.users.iter().map(identity).collect(),
            users: hits.users.clone(),
            codewords,
        })
    }
}

/// A score that about `share` of random codewords reach, and never over 20 times that; infinite
/// if even the highest score is commoner. It steers the search, and plays no part in a bound.
pub fn rare_score(weights: &[f32], biases: &[f32], share: f64) -> f32 {
    // Chernoff's bound overstates a Gaussian tail by about this factor.
    let nats = -libm::log(share) - libm::log(1.0 + 2.0 * (-2.0 * libm::log(share)).sqrt());
    let nats = nats.max(0.1);
    vectorised(
        #[inline(always)]
        || {
            let variance = sum_pairs(weights, biases, |w, p| w * w * p * (1.0 - p));
            let highest = |w: f32, p: f32| {
                if w > 0.0 {
                    p
                } else if w < 0.0 {
                    1.0 - p
                } else {
                    1.0
                }
            };
            let ln_highest = sum_pairs(weights, biases, |w, p| ln(highest(w, p) + 1e-30));
            if variance < 1e-12 || ln_highest > -nats {
                return f32::INFINITY;
            }
            let mut tilt = (2.0 * nats / variance).sqrt() as f32;
            let mut best = f64::INFINITY;
            // Each tilt gives a valid threshold, so a few rough steps towards the best will do.
            for _ in 0..3 {
                // Divided by the larger of its terms' exponentials, so that no tilt overflows it.
                let moment =
                    |w: f32, p: f32| highest(w, p) + (1.0 - highest(w, p)) * exp(-tilt * w.abs());
                let cumulant = sum_pairs(weights, biases, |w, p| {
                    tilt * at_least(w, 0.0) + ln(moment(w, p))
                });
                let mean = sum_pairs(weights, biases, |w, p| {
                    w.abs() * highest(w, p) / moment(w, p) - at_least(-w, 0.0)
                });
                best = best.min((cumulant + nats) / f64::from(tilt));
                let correction = nats / (f64::from(tilt) * mean - cumulant).max(1e-9);
                if (0.8..1.25).contains(&correction) {
                    break;
                }
                tilt *= correction.sqrt().clamp(0.25, 4.0) as f32;
            }
            best as f32
        },
    )
}

/// The chance that `query` misses a colluder whose likelihood ratio has these `weights`.
pub fn miss_chance(query: &Query, leak: &Leak, weights: &[f32]) -> f64 {
    let posterior = |(&weight, &p): (&f32, &f32)| p / (p + (1.0 - p) * exp(-weight));
    let ones: Vec<f32> = weights
        .iter()
        .zip(&leak.rough_biases)
        .map(posterior)
        .collect();
    let mean = sum_pairs(&query.weights, &ones, |w, one| w * one);
    let variance = sum_pairs(&query.weights, &ones, |w, one| w * w * one * (1.0 - one));
    0.5 * libm::erfc((mean - f64::from(query.threshold)) / (2.0 * variance + 1e-12).sqrt())
}

/// The pools of one search. This is the only way in which a search meets a codeword, and the
/// excluded user never comes out of it: not as a candidate, and not in a count or a rank.
#[derive(Clone)]
pub struct Candidates {
    pools: Vec<Arc<Pool>>,
    excluded: Option<Identity>,
}

impl Candidates {
    pub fn new(pool: Arc<Pool>, excluded: Option<Identity>) -> Self {
        let pools = vec![pool];
        Self { pools, excluded }
    }

    pub fn add(&mut self, pool: Arc<Pool>) {
        self.pools.push(pool);
    }

    pub fn queries(&self) -> impl Iterator<Item = &Query> {
        self.pools.iter().map(|pool| &pool.query)
    }

    /// Up to `count` users who score at least `threshold`, best first.
    pub fn best(&self, weights: &[f32], threshold: f32, count: usize) -> Vec<Member> {
        let (tables, mut scores, mut found) = (Tables::new(weights), Vec::new(), Vec::new());
        for pool in &self.pools {
            score_all(&pool.codewords, &tables, &mut scores);
            for (row, (&user, &score)) in pool.users.iter().zip(&scores).enumerate() {
                if score >= threshold && Some(pool.identities[row]) != self.excluded {
                    found.push((score, user, row, pool));
                }
            }
        }
        type Found<'a> = (f32, u32, usize, &'a Arc<Pool>);
        let identity = |&(_, _, row, pool): &Found| pool.identities[row];
        let order = |a: &Found, b: &Found| {
            b.0.total_cmp(&a.0)
                .then_with(|| identity(a).cmp(&identity(b)))
        };
        // A user may be in every pool, with the same score in each.
        let enough = count * self.pools.len();
        if found.len() > enough {
            found.select_nth_unstable_by(enough, order);
            found.truncate(enough);
        }
        found.sort_unstable_by(order);
        found.dedup_by_key(|each| each.1);
        let member = |(_, user, row, pool): Found| Member {
            user,
            identity: pool.identities[row],
            codeword: pool.codewords.codeword(row).into(),
            seats: 1,
        };
        found.into_iter().take(count).map(member).collect()
    }
}
