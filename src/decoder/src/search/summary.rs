//! What a finished search reports, from the samples of its last chain.

use super::Search;
use super::slot::SlotLikelihood;
use crate::attack::Fit;

impl Search<'_> {
    /// For each state that the last chain sampled: how often, and its weights for an unknown slot.
    pub fn components(&self) -> impl Iterator<Item = (usize, Vec<f32>)> {
        let mut slot = SlotLikelihood::new(self.leak);
        let open = self
            .samples
            .states
            .iter()
            .filter(|state| state.unknown() > 0);
        open.map(move |state| {
            slot.condition_on(self.posterior(), &state.attack, &state.members);
            (state.count, slot.weights.clone())
        })
    }

    /// The attack sampled most often, fitted to each part.
    pub fn commonest_attack(&self) -> Vec<&Fit> {
        let attack = self.samples.commonest_attack().unwrap_or(&self.attack);
        let fit = |part| self.posterior().fit(attack, part);
        (0..attack.families.len()).map(fit).collect()
    }

    /// Each sampled state's number of colluders, and how often it was sampled.
    pub fn coalition_sizes(&self) -> impl Iterator<Item = (usize, usize)> {
        self.samples.states.iter().map(|state| {
            let mut size = state.attack.size;
            if self.has_unequal_shares() {
                // Slots are then shares, and a few unknown ones are no more than rounding.
                size = state.members.len() + usize::from(10 * state.unknown() > size);
            }
            (size, state.count)
        })
    }

    pub fn has_unequal_shares(&self) -> bool {
        self.unequal_shares.is_some()
    }
}
