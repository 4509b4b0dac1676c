//! What a run of the chain saw.

use std::collections::{BTreeMap, BTreeSet};

use super::belief::Attack;
use super::coalition::{Member, seats};
use crate::population::Identity;

/// A state of the chain, and how often it was sampled.
pub struct Sampled {
    pub attack: Attack,
    pub members: Vec<Member>,
    pub count: usize,
}

impl Sampled {
    pub fn unknown(&self) -> usize {
        self.attack.size - seats(&self.members)
    }
}

#[derive(Default)]
pub struct Samples {
    pub states: Vec<Sampled>,
    /// The users who were seated, and in how many samples.
    pub members: BTreeMap<Identity, (Member, usize)>,
    /// Those who took seats with little evidence, because someone had to.
    pub fillers: BTreeSet<u32>,
    pub count: usize,
}

impl Samples {
    pub fn add(&mut self, state: Sampled) {
        for member in &state.members {
            let entry = self.members.entry(member.identity);
            entry.or_insert_with(|| (member.clone(), 0)).1 += state.count;
        }
        self.count += state.count;
        self.states.push(state);
    }

    /// The users seated in more than `share` of the samples.
    pub fn seated(&self, share: f64) -> impl Iterator<Item = &Member> {
        let least = share * self.count as f64;
        let often = self
            .members
            .values()
            .filter(move |each| each.1 as f64 > least);
        often.map(|each| &each.0)
    }

    /// As [`Samples::seated`], without the fillers.
    pub fn likely(&self, share: f64) -> impl Iterator<Item = &Member> {
        self.seated(share)
            .filter(|member| !self.fillers.contains(&member.user))
    }

    /// The mean number of seats that are unknown, or held by someone who is probably innocent.
    pub fn unsettled(&self) -> f64 {
        let all = self
            .states
            .iter()
            .map(|state| state.attack.size * state.count);
        let settled = |member: &Member| member.seats * self.members[&member.identity].1;
        let settled: usize = self.likely(0.5).map(settled).sum();
        (all.sum::<usize>() - settled) as f64 / self.count.max(1) as f64
    }

    pub fn commonest_attack(&self) -> Option<&Attack> {
        let mut counts = BTreeMap::new();
        for state in &self.states {
            *counts.entry(&state.attack).or_insert(0) += state.count;
        }
        counts
            .into_iter()
            .max_by_key(|each| each.1)
            .map(|each| each.0)
    }
}
