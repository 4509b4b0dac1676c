//! The default decoder: searches propose suspects, and each suspect faces tests that their own
//! codeword had no part in. Choosing whom to test may use anything, since it can only spare
//! innocents a test.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use leaktrace_codebook::work::{self, Interrupt};
use leaktrace_codebook::{Result, require};

use crate::evidence::{JointTest, SINGLE_SHARE, Tail, Weights};
use crate::leak::Leak;
use crate::population::{Identity, Population};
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
/// A leak with more sources than can be modelled fills every seat with chance suspects, each slow
/// to test. So a wave larger than this is tested likeliest first, in groups that double in size...
const CROWD: usize = 16;
const FIRST_GROUP: usize = 3;
/// ...until no bound in a group is under this.
const PROMISING: f64 = 0.1;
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
    require!(
        attempts >= 1.0 && attempts.is_finite(),
        "attempts must be finite, and at least 1"
    );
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
    require!(
        users
            .iter()
            .all(|&user| (user as usize) < population.users()),
        "every user to be tested must be one of the code's"
    );
    let users: Vec<_> = users
        .iter()
        .map(|&user| population.identity(user))
        .collect();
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

/// One suspect's case, which opens with the single-user test.
struct Case {
    /// Which leak of the batch.
    leak: usize,
    member: Member,
    suspect: Suspect,
    /// Those whom the search without this suspect found.
    proposals: Vec<Proposal>,
}

/// A member, under the number of their leak and their identity.
type Proposal = ((usize, Identity), Member);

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
            proposed.retain(|&(leak, _), member| {
                suspects[leak].iter().all(|each| each.user != member.user)
            });
            let cases = work::map(std::mem::take(&mut proposed), |((leak, _), member)| {
                self.open(leak, &starts[leak], member)
            })?;
            for case in self.hear(cases, &starts)? {
                // Around a suspect with no evidence, the search was chasing noise.
                if case.suspect.bound < 1.0 {
                    proposed.extend(case.proposals);
                }
                suspects[case.leak].push(case.suspect);
            }
        }
        let verdicts = starts.iter().zip(&proposers).zip(suspects);
        Ok(verdicts
            .map(|((start, chains), suspects)| Verdict::new(start.weights(), chains, suspects))
            .collect())
    }

    fn open(&self, leak: usize, start: &Start, member: Member) -> Result<Case> {
        let biases = &start.leak().biases;
        let weights = Weights::round(start.weights(), biases);
        let bound = self.bound(&weights, SINGLE_SHARE, biases, &member)?;
        let suspect = Suspect {
            user: member.user,
            bound,
            single_score: weights.score(&member.codeword),
            weights: None,
        };
        Ok(Case {
            leak,
            member,
            suspect,
            proposals: Vec::new(),
        })
    }

    /// Puts one wave of suspects to the joint tests. Each leak's cases must be next to each other.
    fn hear(&self, mut cases: Vec<Case>, starts: &[Start]) -> Result<Vec<Case>> {
        let by_leak = cases.chunk_by_mut(|a, b| a.leak == b.leak);
        let mut queues: Vec<Vec<&mut Case>> = by_leak.map(Vec::from_iter).collect();
        for queue in &mut queues {
            queue.sort_by_key(|case| Reverse(case.suspect.single_score));
        }
        let mut size = FIRST_GROUP;
        while queues.iter().any(|queue| !queue.is_empty()) {
            let mut groups = Vec::new();
            for queue in &mut queues {
                let crowded = queue.len() > CROWD.max(size);
                let count = if crowded { size } else { queue.len() };
                groups.push(Vec::from_iter(queue.drain(..count)));
            }
            self.test_jointly(groups.iter_mut().flatten().map(|case| &mut **case), starts)?;
            for (queue, group) in queues.iter_mut().zip(groups) {
                if group.iter().all(|case| case.suspect.bound >= PROMISING) {
                    queue.clear();
                }
            }
            size *= 2;
        }
        for case in &mut cases {
            case.suspect.bound = case.suspect.bound.clamp(BOUND_FLOOR, 1.0);
        }
        Ok(cases)
    }

    /// The searches of all these cases share passes over the codebook.
    fn test_jointly<'a>(
        &self,
        cases: impl Iterator<Item = &'a mut Case>,
        starts: &[Start],
    ) -> Result<()> {
        // Nothing could lower a bound that is at the floor.
        let unsettled = cases.filter(|case| case.suspect.bound > BOUND_FLOOR);
        let mut trials = work::map(unsettled, |case| {
            let search = Search::new(&starts[case.leak], Purpose::Test(case.member.identity));
            Ok((case, search))
        })?;
        let searches = trials.iter_mut().map(|(_, search)| search);
        run_all(searches.collect(), self.population, self.interrupt)?;
        work::map(trials, |(case, search)| {
            self.close(starts[case.leak].leak(), case, search)
        })?;
        Ok(())
    }

    fn close(&self, leak: &Leak, case: &mut Case, search: Search) -> Result<()> {
        case.proposals.extend(proposals(case.leak, &search, 0.9));
        let (member, suspect) = (&case.member, &mut case.suspect);
        let mut test = JointTest::new(leak, &search);
        let averaged = self.bound(&test.weights, test.share, &leak.biases, member)?;
        suspect.bound = suspect.bound.min(averaged);
        if (CONCLUSIVE..HOPELESS).contains(&suspect.bound) {
            test.add_mixture(leak, search, member.identity, self.interrupt)?;
            let mixed = self.chances * test.mixture_bound(&member.codeword);
            suspect.bound = suspect.bound.min(mixed);
        }
        suspect.weights = Some(test.weights);
        Ok(())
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
fn proposals(leak: usize, search: &Search, share: f64) -> impl Iterator<Item = Proposal> {
    let members = search
        .samples
        .likely(share)
        .chain(search.recruited.values());
    members.map(move |member| ((leak, member.identity), member.clone()))
}
