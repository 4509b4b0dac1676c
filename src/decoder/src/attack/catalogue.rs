//! The attacks that may explain one part, each at its best coalition size.

use std::collections::BTreeMap;
use std::sync::Arc;

use leaktrace_codebook::{Result, work};

use super::channel::Channel;
use super::em::Fit;
use super::family::Family;
use super::tally::{Tally, binomials};
use crate::MAX_COLLUDERS;
use crate::leak::Part;

/// A family this far behind the leader, in log posterior, is refuted.
const REFUTED: f64 = 25.0;
/// A family within this of the leader is offered to the chain.
const CONTENDING: f64 = 7.0;

#[derive(Clone)]
struct Contender {
    fit: Arc<Fit>,
    score: f64,
}

#[derive(Clone)]
pub struct Catalogue<'a> {
    part: &'a Part,
    /// Best first.
    contenders: Vec<Contender>,
    /// Fitted to the tally of the last refit, or to the one at hand when first asked for.
    fits: BTreeMap<(Family, usize), Arc<Fit>>,
}

/// The log prior of a coalition size: minus infinity for one that cannot be.
pub type SizePrior<'a> = &'a (dyn Fn(usize) -> f64 + Sync);

/// The search for one family's best size.
struct Sizing<'a> {
    part: &'a Part,
    tally: &'a Tally,
    prior: SizePrior<'a>,
    best: Contender,
    tried: Vec<Arc<Fit>>,
}

impl<'a> Sizing<'a> {
    fn new(
        start: Channel,
        part: &'a Part,
        tally: &'a Tally,
        prior: SizePrior<'a>,
        ambition: f64,
    ) -> Self {
        let ambition = ambition - prior(start.size());
        let fit = Arc::new(Fit::new(start, part, tally, 30, ambition));
        Self {
            part,
            tally,
            prior,
            tried: vec![fit.clone()],
            best: Contender::new(fit, prior),
        }
    }

    fn size(&self) -> usize {
        self.best.fit.channel.size()
    }

    fn improves(&mut self, size: usize) -> bool {
        let channel = &self.best.fit.channel;
        let possible = (channel.family.smallest_size()..=MAX_COLLUDERS).contains(&size);
        let tried = self.tried.iter().any(|fit| fit.channel.size() == size);
        if !possible || tried || (self.prior)(size).is_infinite() {
            return false;
        }
        let ambition = self.best.score - CONTENDING - (self.prior)(size) - self.best.fit.ln_prior();
        let fit = Fit::new(channel.resized(size), self.part, self.tally, 12, ambition);
        let contender = Contender::new(Arc::new(fit), self.prior);
        self.tried.push(contender.fit.clone());
        let better = contender.score > self.best.score;
        if better {
            self.best = contender;
        }
        better
    }

    fn climb(&mut self) {
        let mut stride = self.size().div_ceil(4);
        while stride > 0 {
            let size = self.size();
            if !self.improves(size + stride) && !self.improves(size.saturating_sub(stride)) {
                stride /= 2;
            }
        }
    }
}

impl Contender {
    fn new(fit: Arc<Fit>, prior: SizePrior) -> Self {
        let score = fit.ln_likelihood + fit.ln_prior() + prior(fit.channel.size());
        Self { fit, score }
    }
}

impl<'a> Catalogue<'a> {
    /// Fits every family to the leak and its biases alone, starting from `size` colluders.
    pub fn blind(
        part: &'a Part,
        tally: &Tally,
        size: usize,
        prior: SizePrior,
        interrupt: &work::Interrupt,
    ) -> Result<Self> {
        let sizings = work::map(Family::ALL, |family| {
            interrupt.check()?;
            let start = Channel::guess(part, tally, family, size.max(family.smallest_size()));
            let mut sizing = Sizing::new(start, part, tally, prior, f64::NEG_INFINITY);
            for other in [size / 2, 2 * size, 1, 2, 3] {
                sizing.improves(other);
            }
            sizing.climb();
            Ok(sizing)
        })?;
        Ok(Self::from_sizings(part, sizings))
    }

    /// Fits the surviving families again, to what is now known. `smallest` is the least size
    /// that `prior` allows.
    pub fn refitted(&self, tally: &Tally, smallest: usize, prior: SizePrior) -> Self {
        let mut lead = f64::NEG_INFINITY;
        let mut sizings = Vec::new();
        for contender in &self.contenders {
            let channel = &contender.fit.channel;
            let start = channel.resized(channel.size().max(smallest));
            let mut sizing = Sizing::new(start, self.part, tally, prior, lead - REFUTED);
            sizing.improves(smallest.max(channel.family.smallest_size()));
            if sizing.best.score > lead - 4.0 * REFUTED {
                sizing.climb();
            }
            lead = lead.max(sizing.best.score);
            sizings.push(sizing);
        }
        Self::from_sizings(self.part, sizings)
    }

    /// The linear families alone, at exactly `size` seats.
    pub fn linear(&self, tally: &Tally, size: usize) -> Self {
        let linear = self
            .contenders
            .iter()
            .map(|contender| &contender.fit.channel);
        let sizings = linear
            .filter(|channel| channel.family.is_linear())
            .map(|channel| {
                Sizing::new(
                    channel.resized(size),
                    self.part,
                    tally,
                    &|_| 0.0,
                    f64::NEG_INFINITY,
                )
            });
        Self::from_sizings(self.part, sizings.collect())
    }

    fn from_sizings(part: &'a Part, sizings: Vec<Sizing>) -> Self {
        let (mut contenders, mut fits) = (Vec::new(), BTreeMap::new());
        for sizing in sizings {
            contenders.push(sizing.best);
            let by_key = |fit: Arc<Fit>| ((fit.channel.family, fit.channel.size()), fit);
            fits.extend(sizing.tried.into_iter().map(by_key));
        }
        contenders.sort_by(|a, b| b.score.total_cmp(&a.score));
        let lead = contenders[0].score;
        // Known colluders can vindicate these: unequal shares are linear, and shapes are learned.
        contenders.retain(|contender| {
            let (family, behind) = (contender.fit.channel.family, lead - contender.score);
            family.is_linear() || behind < REFUTED * if family.is_learned() { 4.0 } else { 1.0 }
        });
        Self {
            part,
            contenders,
            fits,
        }
    }

    pub fn leader(&self) -> &Fit {
        &self.contenders[0].fit
    }

    fn contending(&self) -> impl Iterator<Item = &Channel> {
        let least = self.contenders[0].score - CONTENDING;
        let close = self
            .contenders
            .iter()
            .filter(move |each| each.score >= least);
        close.map(|contender| &contender.fit.channel)
    }

    pub fn likely_sizes(&self) -> impl Iterator<Item = usize> {
        self.contending().map(Channel::size)
    }

    /// Each contending family at `size`, and its log-likelihood with its prior.
    pub fn weigh(&mut self, tally: &Tally, size: usize) -> Vec<(Family, f64)> {
        let possible = |channel: &&Channel| channel.family.smallest_size() <= size;
        let mut starts: Vec<_> = self.contending().filter(possible).cloned().collect();
        if starts.is_empty() {
            let all = self.contenders.iter().map(|each| &each.fit.channel);
            starts.extend(all.filter(possible).take(1).cloned());
        }
        let unknown = binomials(self.part, size - tally.seats);
        let weigh = |start: Channel| {
            let fit = self.fits.entry((start.family, size)).or_insert_with(|| {
                Arc::new(Fit::new(
                    start.resized(size),
                    self.part,
                    tally,
                    4,
                    f64::NEG_INFINITY,
                ))
            });
            let likelihood = tally.ln_likelihood(&fit.densities.by_count, &unknown, None);
            (start.family, likelihood + fit.ln_prior())
        };
        starts.into_iter().map(weigh).collect()
    }

    /// A fit that [`Catalogue::weigh`] has offered.
    pub fn fit(&self, family: Family, size: usize) -> &Fit {
        &self.fits[&(family, size)]
    }
}
