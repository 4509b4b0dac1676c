//! How the decoder reaches users.

use leaktrace_codebook::work::Interrupt;
use leaktrace_codebook::{Blocks, Hits, Query, Result, Tag, range_search, require};

/// Who a user is, whichever row they are in. It says nothing of their codeword.
///
/// Seeds and the order of users within a search follow this. If they followed rows, listing the
/// same people in another order would draw every test afresh, and give an innocent a second chance
/// of failing one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Identity {
    /// The row, for users who have no identifier.
    Number(u32),
    Named(Tag),
}

impl Identity {
    /// The bytes from which this user's seeds are derived.
    pub(crate) fn label(self) -> Vec<u8> {
        match self {
            Self::Number(number) => number.to_le_bytes().to_vec(),
            Self::Named(tag) => tag.to_vec(),
        }
    }
}

/// Everyone who holds a codeword, wherever the codewords are kept.
pub trait Population: Sync {
    fn users(&self) -> usize;

    /// Must answer as [`range_search`] does on all the codewords.
    fn range_search(&self, queries: &[Query], interrupt: &Interrupt) -> Result<Vec<Hits>>;

    /// `user` must be one of the rows.
    fn identity(&self, user: u32) -> Identity {
        Identity::Number(user)
    }
}

/// A population whose users have identifiers.
pub struct Named<'a> {
    population: &'a dyn Population,
    tags: &'a [Tag],
}

impl<'a> Named<'a> {
    /// `tags` has one for each row, and they all differ.
    pub fn new(population: &'a dyn Population, tags: &'a [Tag]) -> Result<Self> {
        require!(
            tags.len() == population.users(),
            "there must be one tag for each user"
        );
        Ok(Self { population, tags })
    }
}

impl Population for Named<'_> {
    fn users(&self) -> usize {
        self.population.users()
    }

    fn range_search(&self, queries: &[Query], interrupt: &Interrupt) -> Result<Vec<Hits>> {
        self.population.range_search(queries, interrupt)
    }

    fn identity(&self, user: u32) -> Identity {
        Identity::Named(self.tags[user as usize])
    }
}

/// Codewords that this process stores or derives.
pub struct Local<'a>(pub &'a dyn Blocks);

impl Population for Local<'_> {
    fn users(&self) -> usize {
        self.0.users()
    }

    fn range_search(&self, queries: &[Query], interrupt: &Interrupt) -> Result<Vec<Hits>> {
        range_search(self.0, queries, interrupt)
    }
}
