//! The Markov chain over coalitions and attacks.
//!
//! Each seat holds a user from a shortlist, or an unknown member whose symbols are averaged out.
//! A partly found coalition thus has an honest likelihood, and the chain climbs a member at a time.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use leaktrace_codebook::scan::{Tables, score_all, vectorised};
use leaktrace_codebook::work::Interrupt;
use leaktrace_codebook::{Packed, Result};
use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::belief::{Attack, Belief, Weighed};
use super::coalition::Member;
use super::samples::{Sampled, Samples};
use super::seat::{Ratios, SeatViewer};
use crate::numeric::{exp, pick, sum};

/// A member whose log odds of staying are above this is seldom asked again.
const FIRM: f32 = 9.0;
/// A chain starts from members who are likely already.
const BURN_IN: usize = 2;
const SWEEPS_AN_ATTACK_MOVE: usize = 3;
/// The prior of an unknown member, where all users together have 1. It stands for colluders whom
/// the shortlist missed, who are rare, but any less and the chain mixes poorly.
const UNKNOWN_WEIGHT: f32 = 0.1;

/// The attack, and the seated users' rows in the shortlist, in order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct State {
    attack: Attack,
    rows: Vec<u16>,
}

/// One way to fill a seat.
struct Choice {
    /// A row of the shortlist, or none for an unknown member.
    row: Option<u16>,
    weight: f32,
    /// The log-likelihood ratio against an unknown member.
    evidence: f32,
}

pub struct Chain<'a, 'b> {
    belief: &'b mut Belief<'a>,
    random: &'b mut Xoshiro256PlusPlus,
    shortlist: Vec<Member>,
    codewords: Packed,
    /// The log prior of one user in a seat, against an unknown member.
    ln_user_prior: f32,
    state: State,
    firm: Vec<bool>,
    /// Evidence under this could not bring a user near an accusation.
    telling: f32,
    /// For each row, the evidence above `telling`, summed over the times that it took a seat.
    surplus: Vec<f32>,
    seat: SeatViewer,
    tables: Tables,
    scores: Vec<f32>,
    // The chain keeps returning to the same few states, so what it works out is remembered.
    choices: HashMap<State, Rc<Vec<Choice>>>,
    weighed: HashMap<(Vec<u16>, usize), Rc<Weighed>>,
}

impl<'a, 'b> Chain<'a, 'b> {
    /// The first `seated` of `shortlist` start in the coalition.
    pub fn new(
        belief: &'b mut Belief<'a>,
        random: &'b mut Xoshiro256PlusPlus,
        attack: Attack,
        shortlist: Vec<Member>,
        seated: usize,
        users: usize,
    ) -> Self {
        let mut codewords = Packed::new(belief.leak.length() / 8);
        shortlist
            .iter()
            .for_each(|each| codewords.push(&each.codeword));
        let rows = (0..seated as u16).collect();
        Self {
            seat: SeatViewer::new(belief.leak),
            belief,
            random,
            firm: vec![false; shortlist.len()],
            telling: libm::logf(users as f32).max(4.0) - 2.0,
            surplus: vec![0.0; shortlist.len()],
            shortlist,
            codewords,
            ln_user_prior: -libm::logf(users as f32 * UNKNOWN_WEIGHT),
            state: State { attack, rows },
            tables: Tables::default(),
            scores: Vec::new(),
            choices: HashMap::new(),
            weighed: HashMap::new(),
        }
    }

    /// Takes one sample from each of `sweeps`, and averages an unknown seat's ratios over them.
    pub fn run(&mut self, sweeps: usize, interrupt: &Interrupt) -> Result<(Samples, Ratios)> {
        let mut visits: BTreeMap<State, usize> = BTreeMap::new();
        for sweep in 0..BURN_IN + sweeps {
            interrupt.check()?;
            self.sweep_seats();
            if sweep.is_multiple_of(SWEEPS_AN_ATTACK_MOVE) {
                self.move_attack();
            }
            if sweep >= BURN_IN {
                *visits.entry(self.state.clone()).or_default() += 1;
            }
        }
        let (mut samples, mut ratios) = (Samples::default(), Ratios::new(self.belief.leak));
        for (State { attack, rows }, count) in visits {
            interrupt.check()?;
            let members = self.members(&rows);
            let state = Sampled {
                attack,
                members,
                count,
            };
            if state.unknown() > 0 {
                self.seat.view(self.belief, &state.attack, &state.members);
                ratios.add(&self.seat, count);
            }
            samples.add(state);
        }
        let rows = self.shortlist.iter().zip(&self.surplus);
        let fillers = rows.filter(|(_, surplus)| **surplus < 0.0);
        samples.fillers = fillers.map(|(member, _)| member.user).collect();
        Ok((samples, ratios))
    }

    fn members(&self, rows: &[u16]) -> Vec<Member> {
        let member = |&row: &u16| self.shortlist[usize::from(row)].clone();
        rows.iter().map(member).collect()
    }

    fn taken(&self) -> usize {
        let seats = |&row: &u16| self.shortlist[usize::from(row)].seats;
        self.state.rows.iter().map(seats).sum()
    }

    /// A Gibbs step on every seat but the reserved ones, in random order.
    fn sweep_seats(&mut self) {
        let open = self.state.attack.size - self.taken() - self.belief.sizes.reserved;
        let mut holders: Vec<_> = self.state.rows.iter().copied().map(Some).collect();
        holders.resize(holders.len() + open, None);
        while !holders.is_empty() {
            let holder =
                holders.swap_remove(self.random.random_range(0..holders.len() as u32) as usize);
            if let Some(row) = holder {
                let resting = self.firm[usize::from(row)] && self.random.random_range(0..32) > 0;
                // A share of several seats is the regression's to revise, not the chain's.
                if resting || self.shortlist[usize::from(row)].seats > 1 {
                    continue;
                }
                self.state.rows.retain(|&other| other != row);
            }
            self.fill_seat();
        }
    }

    fn fill_seat(&mut self) {
        let choices = self.choices.get(&self.state).cloned().unwrap_or_else(|| {
            let choices = Rc::new(self.weigh_candidates());
            self.choices.insert(self.state.clone(), choices.clone());
            choices
        });
        let total: f32 = choices.iter().map(|choice| choice.weight).sum();
        let mut left = self.random.random::<f32>() * total;
        let chosen = choices.iter().find(|choice| {
            left -= choice.weight;
            left < 0.0
        });
        if let Some(&Choice {
            row: Some(row),
            weight,
            evidence,
        }) = chosen
        {
            self.surplus[usize::from(row)] += evidence - self.telling;
            self.firm[usize::from(row)] = total - weight < weight * exp(-FIRM);
            let rows = &mut self.state.rows;
            rows.insert(rows.partition_point(|&other| other < row), row);
        }
    }

    fn weigh_candidates(&mut self) -> Vec<Choice> {
        let others = self.members(&self.state.rows);
        self.seat.view(self.belief, &self.state.attack, &others);
        self.tables.rebuild(&self.seat.weights);
        score_all(&self.codewords, &self.tables, &mut self.scores);
        for &row in &self.state.rows {
            self.scores[usize::from(row)] = f32::NEG_INFINITY;
        }
        let if_zero = vectorised(
            #[inline(always)]
            || sum(&self.seat.if_zero),
        );
        // The score at which a user ties with an unknown member.
        let unknown = -if_zero as f32 - self.ln_user_prior;
        let top = self
            .scores
            .iter()
            .copied()
            .fold(unknown, crate::numeric::at_least);
        let rows = (0..)
            .zip(&self.scores)
            .map(|(row, &score)| (Some(row), score));
        let likely = rows
            .chain([(None, unknown)])
            .filter(|each| each.1 >= top - 12.0);
        let choice = |(row, score): (_, f32)| Choice {
            row,
            weight: exp(score - top),
            evidence: score + if_zero as f32,
        };
        likely.map(choice).collect()
    }

    /// Chooses between this size and another, then draws each part's family.
    fn move_attack(&mut self) {
        let size = self.state.attack.size;
        let leap = self.random.random_range(0..4) == 0;
        let other = if leap {
            let likely = self.belief.likely_sizes();
            likely[self.random.random_range(0..likely.len() as u32) as usize]
        } else {
            let stride = self.random.random_range(1..=1 + size as u32 / 8) as usize;
            if self.random.random() {
                size + stride
            } else {
                size - stride
            }
        };
        let mut sizes = vec![size];
        let possible = self.belief.sizes.ln_prior(other, self.taken()).is_finite();
        if possible && other != size && self.belief.fixed_size.is_none() {
            sizes.push(other);
        }
        let (members, mut tallies) = (self.members(&self.state.rows), None);
        let mut weigh = |&size: &usize| {
            let known = self.weighed.entry((self.state.rows.clone(), size));
            Rc::clone(known.or_insert_with(|| {
                let tally = || self.seat.ones.tallies(self.belief.leak, &members);
                let tallies = tallies.get_or_insert_with(tally);
                Rc::new(self.belief.weigh(tallies, size))
            }))
        };
        let options: Vec<_> = sizes.iter().map(&mut weigh).collect();
        // The seats that a leap adds have had no chance to find their holders, so they are free.
        // Others are a little cheap, because too small a size costs more power than too large.
        let ln_seat = if leap {
            0.0
        } else {
            libm::log(1.5 * f64::from(UNKNOWN_WEIGHT))
        };
        let weigh =
            |(option, &size): (&Rc<Weighed>, &usize)| option.ln_weight + size as f64 * ln_seat;
        let weights: Vec<_> = options.iter().zip(&sizes).map(weigh).collect();
        let chosen = pick(&weights, self.random.random());
        let families = options[chosen].families.iter();
        self.state.attack = Attack {
            size: sizes[chosen],
            families: families
                .map(|(all, weights)| all[pick(weights, self.random.random())])
                .collect(),
        };
    }
}
