//! The Gibbs sampler over coalitions (sections II and III).
//!
//! For one slot, every user's log-likelihood is a constant plus `codeword · weights`, so a step
//! is one scan. The scan rounds, so its draw is a proposal that a Metropolis test corrects.

use std::collections::HashMap;
use std::sync::OnceLock;

use leaktrace_codebook::scan::{Tables, score_all};
use leaktrace_codebook::work::{self, Interrupt};
use leaktrace_codebook::{Blocks, Key, Result, exact_score, require};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::model::Model;
use crate::MAX_COLLUDERS;
use crate::numeric::{at_least, exp, ln_choose, ln_factorial};
use crate::search::coalition::add_codeword;

/// An empty slot.
pub const NOBODY: u32 = u32::MAX;

/// Users this far behind the best, in log-likelihood, are not proposed.
const NEGLIGIBLE: f32 = 30.0;
/// The leaders are scored exactly, so that nearly every proposal is accepted.
const EXACT_LEADERS: usize = 4;
/// Numbers that one chain may keep in remembered steps.
const MEMORY: usize = 4 << 20;

#[derive(Clone, Copy)]
pub struct Settings {
    pub burn_in: usize,
    pub samples: usize,
    pub chains: usize,
    pub seed: u64,
}

/// Samples coalitions, given the attack for each size from 1 up. Returns each chain's samples
/// end to end, a sample being one user or [`NOBODY`] for each of the models.
///
/// The empty coalition has the prior probability `empty_prior`, and the other sizes share the rest
/// equally. Its output is that of one member who holds a 0 everywhere.
pub fn sample(
    code: &dyn Blocks,
    soft: &[f64],
    models: &[Model],
    empty_prior: f64,
    settings: Settings,
    interrupt: &Interrupt,
) -> Result<Vec<u32>> {
    require!(
        (1..=MAX_COLLUDERS.min(code.users())).contains(&models.len()),
        "the largest coalition must be from 1 to {MAX_COLLUDERS}, and no more than the users"
    );
    require!(
        leaktrace_codebook::bytes_per_codeword(soft.len()) == code.bytes()
            && !soft.iter().any(|value| value.is_infinite()),
        "there must be one finite value, or NaN, for each position"
    );
    require!(
        (0.0..1.0).contains(&empty_prior),
        "the prior of the empty coalition must be at least 0, and under 1"
    );
    (1..)
        .zip(models)
        .try_for_each(|(size, model)| model.check(size))?;
    let mut soft = soft.to_vec();
    soft.resize(8 * code.bytes(), f64::NAN);
    let densities = vec![OnceLock::new(); models.len()];
    let posterior = Posterior {
        code,
        soft,
        models,
        empty_prior,
        densities,
    };
    let chains = work::map(0..settings.chains as u64, |chain| {
        let seed = Key([0; 32]).digest(&[&settings.seed.to_le_bytes(), &chain.to_le_bytes()]);
        posterior.run_chain(Xoshiro256PlusPlus::from_seed(seed), settings, interrupt)
    })?;
    Ok(chains.concat())
}

struct Posterior<'a> {
    code: &'a dyn Blocks,
    soft: Vec<f64>,
    models: &'a [Model],
    empty_prior: f64,
    densities: Vec<OnceLock<Vec<f32>>>,
}

/// The distribution of one slot given the others (7).
struct Step {
    weights: Vec<f64>,
    /// Each likely occupant, the score assumed for them, and the running total of their chances.
    proposals: Vec<(u32, f64, f64)>,
}

impl Posterior<'_> {
    fn run_chain(
        &self,
        mut random: Xoshiro256PlusPlus,
        settings: Settings,
        interrupt: &Interrupt,
    ) -> Result<Vec<u32>> {
        // A chain that starts from one user sticks at small sizes, so every slot starts full.
        let mut slots = Vec::new();
        while slots.len() < self.models.len() {
            let user = random.random_range(0..self.code.users() as u32);
            if !slots.contains(&user) {
                slots.push(user);
            }
        }
        let (mut known, mut stored) = (HashMap::new(), 0);
        let (mut samples, mut scores) = (Vec::new(), Vec::new());
        for step in 0..settings.burn_in + settings.samples {
            interrupt.check()?;
            if stored > MEMORY {
                (known, stored) = (HashMap::new(), 0);
            }
            let slot = random.random_range(0..slots.len() as u32) as usize;
            let mut others = slots.clone();
            others.retain(|&user| user != NOBODY && user != slots[slot]);
            others.sort_unstable();
            let choices = known.entry(others).or_insert_with_key(|others| {
                let step = self.step(others, &mut scores);
                stored += step.weights.len() + 3 * step.proposals.len();
                step
            });
            slots[slot] = self.draw(choices, slots[slot], &mut random);
            if step >= settings.burn_in {
                samples.extend(&slots);
            }
        }
        Ok(samples)
    }

    fn draw(&self, step: &Step, occupant: u32, random: &mut Xoshiro256PlusPlus) -> u32 {
        let last = step.proposals.len() - 1;
        let target = random.random::<f64>() * step.proposals[last].2;
        let proposed = step.proposals[step.proposals.partition_point(|p| p.2 <= target).min(last)];
        let current = step.proposals.binary_search_by_key(&occupant, |p| p.0);
        let (Ok(current), false) = (current, proposed.0 == occupant) else {
            return proposed.0;
        };
        let error = |(user, assumed, _): (u32, f64, f64)| match user {
            NOBODY => 0.0,
            _ => exact_score(&self.code.codeword(user as usize), &step.weights) - assumed,
        };
        let odds = libm::exp(error(proposed) - error(step.proposals[current]));
        if random.random::<f64>() < odds {
            proposed.0
        } else {
            occupant
        }
    }

    fn step(&self, others: &[u32], scores: &mut Vec<f32>) -> Step {
        let (size, length) = (others.len(), self.soft.len());
        let mut ones = vec![[0; 8]; length / 8];
        for &user in others {
            add_codeword(&mut ones, &self.code.codeword(user as usize), 1);
        }
        let entries = || {
            (0..)
                .zip(ones.as_flattened())
                .map(|(at, &ones)| usize::from(ones) * length + at)
        };
        let joined = self.densities(size + 1);
        let rough: Vec<f32> = entries()
            .map(|entry| joined[entry + length] - joined[entry])
            .collect();
        let weights: Vec<f64> = rough.iter().copied().map(f64::from).collect();
        let tables = Tables::new(&rough);
        score_all(self.code, &tables, scores);
        others
            .iter()
            .for_each(|&user| scores[user as usize] = f32::NEG_INFINITY);

        // The last member can leave only if the empty coalition has some prior.
        let nobody = (size > 0 || self.empty_prior > 0.0).then(|| {
            let alone = self.densities(size.max(1));
            let gain: f64 = entries()
                .map(|entry| f64::from(alone[entry] - joined[entry]))
                .sum();
            gain + self.ln_prior(size) - self.ln_prior(size + 1)
        });
        let lead = scores
            .iter()
            .copied()
            .fold(nobody.unwrap_or(f64::NEG_INFINITY) as f32, at_least);
        let floor = lead - NEGLIGIBLE - 2.0 * tables.error_bound(&rough);
        let likely = (0..).zip(scores.iter()).filter(|each| *each.1 >= floor);
        let mut proposals: Vec<_> = likely
            .map(|(user, &score)| (user, f64::from(score), 0.0))
            .collect();
        let mut leaders: Vec<_> = proposals.iter_mut().collect();
        if leaders.len() > EXACT_LEADERS {
            leaders.select_nth_unstable_by(EXACT_LEADERS, |a, b| b.1.total_cmp(&a.1));
        }
        for leader in leaders.into_iter().take(EXACT_LEADERS) {
            leader.1 = exact_score(&self.code.codeword(leader.0 as usize), &weights);
        }
        proposals.extend(nobody.map(|score| (NOBODY, score, 0.0)));
        let lead = proposals
            .iter()
            .map(|each| each.1)
            .fold(f64::NEG_INFINITY, f64::max);
        let mut total = 0.0;
        for proposal in &mut proposals {
            total += f64::from(exp((proposal.1 - lead) as f32));
            proposal.2 = total;
        }
        Step { weights, proposals }
    }

    fn densities(&self, size: usize) -> &[f32] {
        self.densities[size - 1].get_or_init(|| {
            let mut table = Vec::new();
            self.models[size - 1].ln_densities(&self.soft, &mut table);
            table
        })
    }

    /// Equation 3 is a prior on sets, so it is divided by the ways of putting a set in the slots.
    fn ln_prior(&self, size: usize) -> f64 {
        let slots = self.models.len();
        // Against that of any other size.
        let weight = match size {
            0 => slots as f64 * self.empty_prior / (1.0 - self.empty_prior),
            _ => 1.0,
        };
        libm::log(weight) + ln_factorial(slots - size) - ln_choose(self.code.users(), size)
    }
}
