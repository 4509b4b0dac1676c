//! The default decoder: searches propose suspects, and each suspect faces tests that their own
//! codeword had no part in. Choosing whom to test may use anything, since it can only spare
//! innocents a test.

use std::collections::BTreeMap;

use leaktrace_codebook::work::{self, Interrupt};
use leaktrace_codebook::{Result, require};

use crate::evidence::{JointTest, SINGLE_SHARE, Tail, Weights};
use crate::leak::Leak;
use crate::population::Population;
use crate::search::coalition::Member;
use crate::search::{Purpose, Search, Start, run_all};
use crate::verdict::{Suspect, Verdict};

/// No smaller bound is reported.
pub const BOUND_FLOOR: f64 = 1e-30;
/// A bound above this is not worth refining: no test would bring it under one.
const HOPELESS: f64 = 1e4;
/// Nor is the mixture worth its time for a bound under this.
const CONCLUSIVE: f64 = 1e-12;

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
    let court = Court {
        population,
        chances: population.users() as f64 * attempts,
        interrupt,
    };
    let mut verdicts = Vec::new();
    for batch in leaks.chunks(BATCH) {
        let readable: Vec<_> = batch.iter().filter(|leak| leak.is_readable()).collect();
        let mut decoded = court.decode(&readable)?.into_iter();
        for leak in batch {
            let verdict = leak.is_readable().then(|| decoded.next()).flatten();
            verdicts.push(verdict.unwrap_or_else(|| Verdict::unreadable(leak)));
        }
    }
    Ok(verdicts)
}

/// The tests that [`decode`] would put each of `users` to, suspected or not.
pub fn tests_without(
    leak: &Leak,
    users: &[u32],
    population: &dyn Population,
    interrupt: &Interrupt,
) -> Result<Vec<JointTest>> {
    require!(leak.is_readable(), "every position is erased");
    let starts = Start::all(&[leak], population, interrupt)?;
    let mut tests = Vec::new();
    for users in users.chunks(crate::MAX_COLLUDERS) {
        let search = |&user| Search::new(&starts[0], Purpose::Test(user));
        let mut searches: Vec<_> = users.iter().map(search).collect();
        run_all(searches.iter_mut().collect(), population, interrupt)?;
        tests.extend(work::map(
            searches.into_iter().zip(users),
            |(search, &user)| {
                let mut test = JointTest::new(leak, &search);
                test.add_mixture(leak, search, user, interrupt)?;
                Ok(test)
            },
        )?);
    }
    Ok(tests)
}

struct Court<'a> {
    population: &'a dyn Population,
    /// How many times an innocent could be tested: the factor from a p-value to a bound.
    chances: f64,
    interrupt: &'a Interrupt,
}

/// One suspect's case, between the single-user test and the joint ones.
struct Case<'a> {
    /// Which leak of the batch.
    leak: usize,
    member: Member,
    suspect: Suspect,
    search: Option<Search<'a>>,
}

impl Court<'_> {
    fn decode(&self, leaks: &[&Leak]) -> Result<Vec<Verdict>> {
        let starts = Start::all(leaks, self.population, self.interrupt)?;
        let chains = |start| -> Vec<_> {
            let search = |chain| Search::new(start, Purpose::Propose(chain));
            (0..PROPOSING_CHAINS).map(search).collect()
        };
        let mut proposers: Vec<_> = starts.iter().map(chains).collect();
        run_all(
            proposers.iter_mut().flatten().collect(),
            self.population,
            self.interrupt,
        )?;

        let mut proposed = BTreeMap::new();
        for (leak, chains) in proposers.iter().enumerate() {
            proposed.extend(chains.iter().flat_map(|chain| proposals(leak, chain, 0.3)));
        }
        let mut suspects: Vec<Vec<Suspect>> = vec![Vec::new(); leaks.len()];
        for _ in 0..WAVES {
            proposed.retain(|&(leak, user), _| suspects[leak].iter().all(|each| each.user != user));
            let mut cases = work::map(std::mem::take(&mut proposed), |((leak, _), member)| {
                self.open(leak, &starts[leak], member)
            })?;
            let searches = cases.iter_mut().filter_map(|case| case.search.as_mut());
            run_all(searches.collect(), self.population, self.interrupt)?;
            let close = |case: Case| {
                let found = case
                    .search
                    .iter()
                    .flat_map(|search| proposals(case.leak, search, 0.9));
                Ok((
                    case.leak,
                    Vec::from_iter(found),
                    self.close(leaks[case.leak], case)?,
                ))
            };
            for (leak, found, suspect) in work::map(cases, close)? {
                // Around a suspect with no evidence, the search was chasing noise.
                if suspect.bound < 1.0 {
                    proposed.extend(found);
                }
                suspects[leak].push(suspect);
            }
        }
        let verdicts = starts.iter().zip(&proposers).zip(suspects);
        Ok(verdicts
            .map(|((start, chains), suspects)| Verdict::new(start.weights(), chains, suspects))
            .collect())
    }

    fn open<'a>(&self, leak: usize, start: &Start<'a>, member: Member) -> Result<Case<'a>> {
        let biases = &start.leak().biases;
        let weights = Weights::round(start.weights(), biases);
        let suspect = Suspect {
            user: member.user,
            bound: self.bound(&weights, SINGLE_SHARE, biases, &member)?,
            single_score: weights.score(&member.codeword),
            weights: None,
        };
        // Nothing could lower a bound that is at the floor.
        let unsettled = suspect.bound > BOUND_FLOOR;
        let search = unsettled.then(|| Search::new(start, Purpose::Test(member.user)));
        Ok(Case {
            leak,
            member,
            suspect,
            search,
        })
    }

    fn close(&self, leak: &Leak, case: Case) -> Result<Suspect> {
        let Case {
            member,
            mut suspect,
            ..
        } = case;
        if let Some(search) = case.search {
            let mut test = JointTest::new(leak, &search);
            let averaged = self.bound(&test.weights, test.share, &leak.biases, &member)?;
            suspect.bound = suspect.bound.min(averaged);
            if (CONCLUSIVE..HOPELESS).contains(&suspect.bound) {
                test.add_mixture(leak, search, member.user, self.interrupt)?;
                let mixed = self.chances * test.mixture_bound(&member.codeword);
                suspect.bound = suspect.bound.min(mixed);
            }
            suspect.weights = Some(test.weights);
        }
        suspect.bound = suspect.bound.clamp(BOUND_FLOOR, 1.0);
        Ok(suspect)
    }

    /// The bound from a test of `weights` that may spend `share` of the allowed error.
    fn bound(&self, weights: &Weights, share: f64, biases: &[f64], member: &Member) -> Result<f64> {
        let tail = Tail::new(weights, biases, weights.score(&member.codeword))?;
        let quick = self.chances / share * libm::exp(tail.ln_chernoff());
        if !(BOUND_FLOOR..HOPELESS).contains(&quick) {
            return Ok(quick);
        }
        Ok(self.chances / share * libm::exp(tail.ln_exact(self.interrupt)?))
    }
}

/// Everyone whom `search` recruited, or seated in more than `share` of its samples.
fn proposals(
    leak: usize,
    search: &Search,
    share: f64,
) -> impl Iterator<Item = ((usize, u32), Member)> {
    let members = search
        .samples
        .likely(share)
        .chain(search.recruited.values());
    members.map(move |member| ((leak, member.user), member.clone()))
}
