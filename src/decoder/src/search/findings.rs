//! Reading the results of a finished search.

use super::Search;
use super::seat::SeatViewer;
use crate::attack::Fit;

impl Search<'_> {
    /// For each state that the last chain sampled: how often, and its weights for an unknown seat.
    pub fn modes(&self) -> impl Iterator<Item = (usize, Vec<f32>)> {
        let mut seat = SeatViewer::new(self.leak);
        let open = self
            .samples
            .states
            .iter()
            .filter(|state| state.unknown() > 0);
        open.map(move |state| {
            seat.view(self.belief(), &state.attack, &state.members);
            (state.count, seat.weights.clone())
        })
    }

    /// The attack sampled most often, fitted to each part.
    pub fn commonest_attack(&self) -> Vec<&Fit> {
        let attack = self.samples.commonest_attack().unwrap_or(&self.attack);
        let fit = |part| self.belief().fit(attack, part);
        (0..attack.families.len()).map(fit).collect()
    }

    /// Each sampled state's number of colluders, and how often it was sampled.
    pub fn coalition_sizes(&self) -> impl Iterator<Item = (usize, usize)> {
        self.samples.states.iter().map(|state| {
            let mut size = state.attack.size;
            if self.has_unequal_shares() {
                // Seats are then shares, and a few unknown ones are no more than rounding.
                size = state.members.len() + usize::from(10 * state.unknown() > size);
            }
            (size, state.count)
        })
    }

    pub fn has_unequal_shares(&self) -> bool {
        self.uneven.is_some()
    }
}
