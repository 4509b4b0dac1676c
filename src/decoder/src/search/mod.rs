//! The search for the coalition: climb by recruiting users who plainly belong, then sample.
//!
//! A search is a function of the leak, the biases, its seed and the codewords that
//! [`Candidates`] lets it see. Searches share nothing else, except what was computed before any
//! codeword was read. That is what makes an excluded user's weights independent of their codeword.

mod belief;
mod candidates;
mod chain;
pub(crate) mod coalition;
mod findings;
mod samples;
mod seat;
mod shares;
mod start;

use std::collections::BTreeMap;
use std::sync::Arc;

use leaktrace_codebook::work::Interrupt;
use leaktrace_codebook::{Query, Result};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use self::belief::{Attack, Belief};
use self::candidates::{Candidates, Pool, miss_chance, rare_score};
use self::chain::Chain;
use self::coalition::{Member, Ones, seats};
use self::samples::Samples;
use self::seat::weights_for;
use self::shares::Regression;
pub use self::start::{Start, run_all};
use crate::MAX_COLLUDERS;
use crate::leak::Leak;
use crate::population::Identity;

const SHORTLIST: usize = 128;
const MOST_ROUNDS: usize = 4;
const ROUND_SWEEPS: usize = 16;
const FINAL_SWEEPS: usize = 40;
const THOROUGH_SWEEPS: usize = 280;
/// Scans of everyone that one search may ask for.
const MOST_RESCANS: usize = 4;
/// The expected number of innocents that one recruiting scan lets in. The chain removes them.
const STRAY_RECRUITS: f64 = 0.02;
/// A model of fewer seats is quick to sample in full, however badly it fits.
const MANY_SEATS: usize = 16;

/// Why a search is run.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// To propose suspects, as this one of several chains.
    Propose(u32),
    /// To find weights for this user, who is left out, and for whom one seat is kept unknown.
    Test(Identity),
}

pub struct Search<'a> {
    leak: &'a Leak,
    users: usize,
    random: Xoshiro256PlusPlus,
    candidates: Candidates,
    /// The belief if shares are equal, and the better one if they are not.
    even: Belief<'a>,
    uneven: Option<Belief<'a>>,
    attack: Attack,
    members: Vec<Member>,
    residual: Vec<f32>,
    /// For an unknown seat.
    pub weights: Vec<f32>,
    pub samples: Samples,
    /// Everyone who ever passed a recruiting scan.
    pub recruited: BTreeMap<Identity, Member>,
    /// The leak has far more sources than there are seats, so more sampling would only fit noise.
    pub swamped: bool,
}

impl<'a> Search<'a> {
    pub fn new(start: &Start<'a>, purpose: Purpose) -> Self {
        let (label, which, excluded) = match purpose {
            Purpose::Propose(chain) => (&b"propose"[..], chain.to_le_bytes().to_vec(), None),
            Purpose::Test(user) => (&b"test"[..], user.label(), Some(user)),
        };
        let (leak, mut even) = (start.belief.leak, start.belief.clone());
        even.sizes.reserved = usize::from(excluded.is_some());
        let seed = leak.seed.digest(&[label, &which]);
        Self {
            leak,
            users: start.users,
            random: Xoshiro256PlusPlus::from_seed(seed),
            candidates: Candidates::new(Arc::clone(&start.pool), excluded),
            samples: Samples::default(),
            even,
            uneven: None,
            attack: start.attack.clone(),
            members: Vec::new(),
            residual: Regression::new(leak, &[]).residual,
            weights: start.weights().to_vec(),
            recruited: BTreeMap::new(),
            swamped: false,
        }
    }

    /// Searches the pools at hand, and says which scan of everyone, if any, it wants next.
    fn advance(&mut self, interrupt: &Interrupt) -> Result<Option<Query>> {
        let rescanned = self.candidates.queries().count() > 1;
        let mut recruited = self.climb(interrupt)?;
        // A scan with the residual can only bring recruits, so without any nothing has changed.
        if rescanned && !recruited && self.open_seats() < 0.3 {
            return Ok(None);
        }
        for _ in 0..MOST_ROUNDS {
            self.sample(interrupt)?;
            if self.swamped {
                return Ok(None);
            }
            recruited = self.climb(interrupt)?;
            if !recruited {
                break;
            }
        }
        if recruited {
            self.sample(interrupt)?;
        }
        Ok(self.wanted_rescan())
    }

    fn open_seats(&self) -> f64 {
        self.samples.unsettled() - self.even.sizes.reserved as f64
    }

    /// Seats users whose score no innocent is likely to reach, until there are no more.
    fn climb(&mut self, interrupt: &Interrupt) -> Result<bool> {
        let mut grew = false;
        loop {
            interrupt.check()?;
            let mut recruits = self.recruits(&self.weights);
            if recruits.is_empty() {
                recruits = self.recruits(&self.residual);
            }
            if recruits.is_empty() {
                return Ok(grew);
            }
            grew = true;
            self.recruited
                .extend(recruits.iter().map(|each| (each.identity, each.clone())));
            recruits.append(&mut self.members);
            self.refit(recruits);
            if seats(&self.members) < self.attack.size {
                self.weights = weights_for(self.belief(), &self.attack, &self.members);
            }
        }
    }

    /// Each user is recruited once, so that one whom the chain rejects does not return for ever.
    fn recruits(&self, weights: &[f32]) -> Vec<Member> {
        let share = STRAY_RECRUITS / self.users as f64;
        let threshold = rare_score(weights, &self.leak.rough_biases, share);
        let mut found = self.candidates.best(weights, threshold, 4 * MAX_COLLUDERS);
        found.retain(|each| !self.recruited.contains_key(&each.identity) && !self.is_member(each));
        found.truncate(self.room().saturating_sub(self.members.len()));
        found
    }

    fn room(&self) -> usize {
        self.even.sizes.largest - self.even.sizes.reserved
    }

    fn is_member(&self, candidate: &Member) -> bool {
        self.members.iter().any(|each| each.user == candidate.user)
    }

    /// Takes `members` as known, and fits the attack to them.
    fn refit(&mut self, mut members: Vec<Member>) {
        members.truncate(self.room());
        members.sort_by_key(|member| member.identity);
        members.iter_mut().for_each(|member| member.seats = 1);
        let mut ones = Ones::new(self.leak);
        let tallies = ones.tallies(self.leak, &members);
        self.even = self.even.refitted(&tallies);
        self.attack = self.even.best(&tallies);
        self.uneven = None;
        let regression = Regression::new(self.leak, &members);
        if let Some((seated, size)) = regression.uneven_seating(&members, self.even.sizes.reserved)
        {
            let tallies = ones.tallies(self.leak, &seated);
            let mut uneven = self.even.with_shares(&tallies, size);
            let price_of_shares = 4.0 + 2.0 * members.len() as f64;
            if uneven.ln_likelihood() > self.even.ln_likelihood() + price_of_shares {
                self.attack = uneven.best(&tallies);
                self.uneven = Some(uneven);
                members = seated;
            }
        }
        self.members = members;
        self.residual = regression.residual;
    }

    /// Runs the chain in rounds, with a new shortlist for each, until its findings hold.
    fn sample(&mut self, interrupt: &Interrupt) -> Result<()> {
        for round in 0..MOST_ROUNDS {
            self.run_chain(ROUND_SWEEPS, interrupt)?;
            let seats = self.attack.size;
            let full = seats == self.even.sizes.largest && seats >= MANY_SEATS;
            if full && round > 0 && self.samples.unsettled() > 0.4 * seats as f64 {
                self.swamped = true;
                return Ok(());
            }
            if !self.adopt_findings() {
                break;
            }
        }
        self.run_chain(FINAL_SWEEPS, interrupt)
    }

    /// Samples at length, to reach coalitions that are unlikely without the suspect.
    pub fn sample_thoroughly(&mut self, interrupt: &Interrupt) -> Result<()> {
        self.run_chain(THOROUGH_SWEEPS / 4, interrupt)?;
        if self.adopt_findings() {
            self.climb(interrupt)?;
            self.sample(interrupt)?;
        }
        self.run_chain(THOROUGH_SWEEPS, interrupt)
    }

    /// Refits to the members whom the last chain found likely, unless they are the present ones.
    fn adopt_findings(&mut self) -> bool {
        let likely: Vec<_> = self.samples.likely(0.5).cloned().collect();
        let same =
            likely.len() == self.members.len() && likely.iter().all(|each| self.is_member(each));
        if !same {
            self.refit(likely);
        }
        !same
    }

    fn run_chain(&mut self, sweeps: usize, interrupt: &Interrupt) -> Result<()> {
        let length = SHORTLIST.max(4 * self.members.len());
        let mut shortlist = self.members.clone();
        let best = self
            .candidates
            .best(&self.weights, f32::NEG_INFINITY, length);
        // Those who have been sitting score low, because the weights allow for them.
        let sitting = self.samples.seated(0.02).take(length / 2).cloned();
        for candidate in sitting.chain(best) {
            if shortlist.iter().all(|each| each.user != candidate.user) {
                shortlist.push(Member {
                    seats: 1,
                    ..candidate
                });
            }
        }
        shortlist.truncate(length);
        let belief = self.uneven.as_mut().unwrap_or(&mut self.even);
        let (attack, seated) = (self.attack.clone(), self.members.len());
        let mut chain = Chain::new(
            belief,
            &mut self.random,
            attack,
            shortlist,
            seated,
            self.users,
        );
        let (samples, ratios) = chain.run(sweeps, interrupt)?;
        self.samples = samples;
        if ratios.samples > 0 {
            self.weights = ratios.weights();
        }
        Ok(())
    }

    /// A scan that might find a colluder whom the pools have missed.
    fn wanted_rescan(&self) -> Option<Query> {
        let asked: Vec<_> = self.candidates.queries().collect();
        if asked.len() > MOST_RESCANS || asked[0].threshold == f32::NEG_INFINITY {
            return None;
        }
        let query = |weights: &[f32]| {
            Pool::query(
                self.leak,
                weights.to_vec(),
                256.max(self.users / 2048),
                self.users,
            )
        };
        let wanted = if self.open_seats() >= 0.3 && self.uneven.is_none() {
            let miss = |query: &Query| miss_chance(query, self.leak, &self.weights);
            let so_far = asked.iter().copied().map(miss).fold(1.0, f64::min);
            let fresh = query(&self.weights);
            (self.open_seats() * (so_far - miss(&fresh)) > 0.05).then_some(fresh)?
        } else if self.even.sizes.reserved == 0 || self.uneven.is_some() {
            // A colluder with a small share shows only once the others are subtracted.
            query(&self.residual)
        } else {
            return None;
        };
        (!asked.contains(&&wanted)).then_some(wanted)
    }

    fn belief(&self) -> &Belief<'a> {
        self.uneven.as_ref().unwrap_or(&self.even)
    }
}
