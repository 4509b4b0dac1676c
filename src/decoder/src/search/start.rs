//! Starting searches, and running many in step so that they share passes over the codebook.

use std::sync::Arc;

use leaktrace_codebook::work::{self, Interrupt};
use leaktrace_codebook::{Query, Result, require};

use super::Search;
use super::belief::{Attack, Belief};
use super::candidates::Pool;
use super::coalition::Ones;
use super::seat::weights_for;
use crate::leak::Leak;
use crate::population::Population;

/// What every search of one leak starts from. Only the pool has seen a codeword.
pub struct Start<'a> {
    pub(super) belief: Belief<'a>,
    pub(super) attack: Attack,
    pub(super) pool: Arc<Pool>,
    pub(super) users: usize,
}

impl<'a> Start<'a> {
    /// Every leak must have a position that was read.
    pub fn all(
        leaks: &[&'a Leak],
        population: &dyn Population,
        interrupt: &Interrupt,
    ) -> Result<Vec<Self>> {
        let users = population.users();
        let blind = work::map(leaks, |&leak| {
            let mut belief = Belief::blind(leak, users, interrupt)?;
            let attack = belief.best(&Ones::new(leak).tallies(leak, &[]));
            let weights = weights_for(&belief, &attack, &[]);
            let query = Pool::query(leak, weights, 2048.max(users / 64), users);
            Ok(((belief, attack), query))
        })?;
        let (blind, queries): (Vec<_>, Vec<_>) = blind.into_iter().unzip();
        let start = |((belief, attack), pool)| Self {
            belief,
            attack,
            pool,
            users,
        };
        Ok(blind
            .into_iter()
            .zip(pools(queries, population, interrupt)?)
            .map(start)
            .collect())
    }

    pub fn leak(&self) -> &'a Leak {
        self.belief.leak
    }

    /// The single-user weights, which depend on no codeword at all.
    pub fn weights(&self) -> &[f32] {
        &self.pool.query.weights
    }
}

/// Runs the searches to their ends.
pub fn run_all(
    searches: Vec<&mut Search>,
    population: &dyn Population,
    interrupt: &Interrupt,
) -> Result<()> {
    let mut running = searches;
    while !running.is_empty() {
        let wishes = work::map(running, |search| {
            Ok(search.advance(interrupt)?.map(|query| (search, query)))
        })?;
        let queries;
        (running, queries) = wishes.into_iter().flatten().unzip();
        for (search, pool) in running
            .iter_mut()
            .zip(pools(queries, population, interrupt)?)
        {
            search.candidates.add(pool);
        }
    }
    Ok(())
}

/// Answers the queries in one pass. Equal ones are asked once.
fn pools(
    queries: Vec<Query>,
    population: &dyn Population,
    interrupt: &Interrupt,
) -> Result<Vec<Arc<Pool>>> {
    if queries.is_empty() {
        return Ok(Vec::new());
    }
    let mut distinct: Vec<Query> = Vec::new();
    let mut place = |query| {
        distinct
            .iter()
            .position(|other| *other == query)
            .unwrap_or_else(|| {
                distinct.push(query);
                distinct.len() - 1
            })
    };
    let places: Vec<usize> = queries.into_iter().map(&mut place).collect();
    let hits = population.harvest(&distinct, interrupt)?;
    require!(
        hits.len() == distinct.len(),
        "a scan must answer every query"
    );
    let pools = work::map(distinct.into_iter().zip(hits), |(query, hits)| {
        Pool::new(query, &hits, population).map(Arc::new)
    })?;
    Ok(places
        .into_iter()
        .map(|place| Arc::clone(&pools[place]))
        .collect())
}
