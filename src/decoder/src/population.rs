//! How the decoder reaches users.

use leaktrace_codebook::work::Interrupt;
use leaktrace_codebook::{Blocks, Hits, Query, Result, harvest};

/// Everyone who holds a codeword, wherever the codewords are kept.
pub trait Population: Sync {
    fn users(&self) -> usize;

    /// Must answer as [`harvest`] does on all the codewords.
    fn harvest(&self, queries: &[Query], interrupt: &Interrupt) -> Result<Vec<Hits>>;
}

/// Codewords that this process stores or derives.
pub struct Local<'a>(pub &'a dyn Blocks);

impl Population for Local<'_> {
    fn users(&self) -> usize {
        self.0.users()
    }

    fn harvest(&self, queries: &[Query], interrupt: &Interrupt) -> Result<Vec<Hits>> {
        harvest(self.0, queries, interrupt)
    }
}
