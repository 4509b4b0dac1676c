//! The default decoder: searches propose suspects, and each suspect is tested against weights
//! that their own codeword had no part in.
//!
//! An innocent's codeword is then independent of those weights, so the chance of reaching their
//! score is exactly the tail of a random codeword's, whatever the attack and however poor the
//! search. Choosing whom to test may use anything: it can only spare innocents a test.

use std::collections::BTreeMap;

use leaktrace_codebook::work::{self, Interrupt};
use leaktrace_codebook::{Result, require};

use crate::leak::Leak;
use crate::population::Population;
use crate::search::coalition::Member;
use crate::search::{Purpose, Search, Start, run_all};
use crate::tail::{Tail, Weights};
use crate::verdict::{Suspect, Verdict};

/// No smaller bound is reported: the cipher behind the codewords could not honour it.
pub const BOUND_FLOOR: f64 = 1e-30;

/// Every user faces at most two tests, which split the allowed error in these fixed shares: one
/// against the single-user weights, and one against a search without them.
const SINGLE_SHARE: f64 = 0.01;
const JOINT_SHARE: f64 = 1.0 - SINGLE_SHARE;

const PROPOSING_CHAINS: u32 = 2;
/// The searches that test one wave of suspects may propose another.
const WAVES: usize = 3;
/// Leaks that share passes over the codebook. More would only take memory.
const BATCH: usize = 8;

/// Decodes each leak. `attempts` is how many readings of one leak the caller may try in all; the
/// bounds cover every one of them.
pub fn decode(
    leaks: &[Leak],
    population: &dyn Population,
    attempts: f64,
    interrupt: &Interrupt,
) -> Result<Vec<Verdict>> {
    require!(attempts >= 1.0, "attempts must be at least 1");
    let mut verdicts = Vec::new();
    for batch in leaks.chunks(BATCH) {
        let readable: Vec<_> = batch.iter().filter(|leak| !leak.parts.is_empty()).collect();
        let mut decoded = decode_batch(&readable, population, attempts, interrupt)?.into_iter();
        for leak in batch {
            let verdict = if leak.parts.is_empty() {
                None
            } else {
                decoded.next()
            };
            verdicts.push(verdict.unwrap_or_else(|| Verdict::unreadable(leak)));
        }
    }
    Ok(verdicts)
}

fn decode_batch(
    leaks: &[&Leak],
    population: &dyn Population,
    attempts: f64,
    interrupt: &Interrupt,
) -> Result<Vec<Verdict>> {
    let starts = Start::all(leaks, population, interrupt)?;
    let chains =
        |start| (0..PROPOSING_CHAINS).map(move |chain| Search::new(start, Purpose::Propose(chain)));
    let mut proposers: Vec<Vec<Search>> =
        starts.iter().map(|start| chains(start).collect()).collect();
    run_all(
        proposers.iter_mut().flatten().collect(),
        population,
        interrupt,
    )?;

    // By the leak's index and the user.
    let mut tested: BTreeMap<(usize, u32), Suspect> = BTreeMap::new();
    let mut proposed: BTreeMap<(usize, u32), Member> = BTreeMap::new();
    for (index, chains) in proposers.iter().enumerate() {
        let suspects = chains.iter().flat_map(|chain| suspects_of(chain, 0.4));
        proposed.extend(suspects.map(|member| ((index, member.user), member)));
    }
    let chances = population.users() as f64 * attempts;
    for _ in 0..WAVES {
        proposed.retain(|key, _| !tested.contains_key(key));
        let mut trials = work::map(std::mem::take(&mut proposed), |((index, user), member)| {
            let weights = starts[index].weights();
            let (bound, _) = test(
                leaks[index],
                weights,
                &member,
                chances / SINGLE_SHARE,
                interrupt,
            )?;
            // Nothing could lower a bound that is at the floor.
            let search =
                (bound > BOUND_FLOOR).then(|| Search::new(&starts[index], Purpose::Test(user)));
            Ok((index, member, bound, search))
        })?;
        let searches = trials.iter_mut().filter_map(|trial| trial.3.as_mut());
        run_all(searches.collect(), population, interrupt)?;
        for (index, _, _, search) in &trials {
            let suspects = search.iter().flat_map(|search| suspects_of(search, 0.9));
            proposed.extend(suspects.map(|member| ((*index, member.user), member)));
        }
        tested.extend(work::map(trials, |(index, member, single, search)| {
            let joint = search.map(|search| {
                test(
                    leaks[index],
                    &search.weights,
                    &member,
                    chances / JOINT_SHARE,
                    interrupt,
                )
            });
            let (joint, weights) = joint.transpose()?.unzip();
            let suspect = Suspect {
                user: member.user,
                bound: single.min(joint.unwrap_or(1.0)),
                single_score: Weights::round(starts[index].weights(), &leaks[index].biases)
                    .score(&member.codeword),
                weights,
            };
            Ok(((index, member.user), suspect))
        })?);
    }
    let mut suspects = vec![Vec::new(); leaks.len()];
    tested
        .into_iter()
        .for_each(|((index, _), suspect)| suspects[index].push(suspect));
    let verdict = |((start, chains), suspects): ((&Start, &Vec<Search>), _)| {
        Verdict::new(start.weights(), chains, suspects)
    };
    Ok(starts
        .iter()
        .zip(&proposers)
        .zip(suspects)
        .map(verdict)
        .collect())
}

fn suspects_of(search: &Search, share: f64) -> impl Iterator<Item = Member> {
    search
        .samples
        .seated(share)
        .chain(search.recruited.values())
        .cloned()
}

/// The bound that one test gives, when `chances` innocents could have passed it.
fn test(
    leak: &Leak,
    weights: &[f32],
    suspect: &Member,
    chances: f64,
    interrupt: &Interrupt,
) -> Result<(f64, Weights)> {
    let weights = Weights::round(weights, &leak.biases);
    let tail = Tail::new(&weights, &leak.biases, weights.score(&suspect.codeword))?;
    let mut bound = chances * libm::exp(tail.ln_chernoff());
    // Outside this range the exact tail, which is slow, would change nothing.
    if (BOUND_FLOOR..1e3).contains(&bound) {
        bound = chances * libm::exp(tail.ln_exact(interrupt)?);
    }
    Ok((bound.clamp(BOUND_FLOOR, 1.0), weights))
}

/// The weights against which [`decode`] would test each of `users`, suspected or not.
pub fn weights_without(
    leak: &Leak,
    users: &[u32],
    population: &dyn Population,
    interrupt: &Interrupt,
) -> Result<Vec<Weights>> {
    require!(!leak.parts.is_empty(), "every position is erased");
    let starts = Start::all(&[leak], population, interrupt)?;
    let mut weights = Vec::new();
    for users in users.chunks(crate::MAX_COLLUDERS) {
        let mut searches: Vec<_> = users
            .iter()
            .map(|&user| Search::new(&starts[0], Purpose::Test(user)))
            .collect();
        run_all(searches.iter_mut().collect(), population, interrupt)?;
        weights.extend(
            searches
                .iter()
                .map(|search| Weights::round(&search.weights, &leak.biases)),
        );
    }
    Ok(weights)
}
