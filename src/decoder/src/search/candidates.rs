//! The users that a search looks at: pools from a scan of everyone, and shortlists from those.
//!
//! A pool is everyone whose score reaches a threshold. Taking the best k users would be simpler,
//! but pools are shared between searches, and who comes k-th depends on whether the left-out user
//! is among them. Their codeword would thus reach the search that must not see it. With a
//! threshold, each user's presence depends on their own codeword alone. Ranking is safe after they
//! have been removed, which is the order in which [`Candidates::best`] does it.

use std::sync::Arc;

use leaktrace_codebook::scan::{Tables, score_all};
use leaktrace_codebook::{Blocks, Hits, Packed, Query, Result};

use super::coalition::Member;
use super::threshold::tail_threshold;
use crate::leak::Leak;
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
            tail_threshold(&weights, &leak.rough_biases, wanted as f64 / users as f64)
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
            slots: 1,
        };
        found.into_iter().take(count).map(member).collect()
    }
}
