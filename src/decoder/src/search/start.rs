//! What every search of one leak starts from: the attack fitted blind, and the first pool.

use std::sync::Arc;

use leaktrace_codebook::Result;
use leaktrace_codebook::work::{self, Interrupt};

use super::attack_posterior::{Attack, AttackPosterior};
use super::candidates::Pool;
use super::coalition::OnesCount;
use super::lockstep::pools;
use super::slot::weights_for;
use crate::leak::Leak;
use crate::population::Population;

/// Searches may share this because the attack and the weights use no codeword. The pool holds
/// codewords, and a search reads it only through `Candidates`, which hides the left-out user.
pub struct Start<'a> {
    pub(super) posterior: AttackPosterior<'a>,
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
            let mut posterior = AttackPosterior::blind(leak, users, interrupt)?;
            let attack = posterior.best(&OnesCount::new(leak).histograms(leak, &[]));
            let weights = weights_for(&posterior, &attack, &[]);
            let query = Pool::query(leak, weights, 2048.max(users / 64), users);
            Ok(((posterior, attack), query))
        })?;
        let (blind, queries): (Vec<_>, Vec<_>) = blind.into_iter().unzip();
        let start = |((posterior, attack), pool)| Self {
            posterior,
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
        self.posterior.leak
    }

    /// The single-user weights, which depend on no codeword at all.
    pub fn weights(&self) -> &[f32] {
        &self.pool.query.weights
    }
}
