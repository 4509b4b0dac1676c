//! Running many searches in step, so that they share passes over the codebook.
//!
//! A pass over a large codebook can cost more than the rest of a search. So no search scans by
//! itself: it returns the query that it wants, and one pass answers those of all the searches. Each
//! gets the answer that it would have got alone.

use std::sync::Arc;

use leaktrace_codebook::work::{self, Interrupt};
use leaktrace_codebook::{Query, Result, require};

use super::Search;
use super::candidates::Pool;
use crate::population::Population;

/// Runs the searches to their ends.
pub fn run_in_lockstep(
    searches: Vec<&mut Search>,
    population: &dyn Population,
    interrupt: &Interrupt,
) -> Result<()> {
    let mut running = searches;
    while !running.is_empty() {
        let requests = work::map(running, |search| {
            Ok(search.advance(interrupt)?.map(|query| (search, query)))
        })?;
        let queries;
        (running, queries) = requests.into_iter().flatten().unzip();
        for (search, pool) in running
            .iter_mut()
            .zip(pools(queries, population, interrupt)?)
        {
            search.candidates.add(pool);
        }
    }
    Ok(())
}

/// Answers the queries in one pass. Equal ones are asked once.
pub(super) fn pools(
    queries: Vec<Query>,
    population: &dyn Population,
    interrupt: &Interrupt,
) -> Result<Vec<Arc<Pool>>> {
    if queries.is_empty() {
        return Ok(Vec::new());
    }
    let mut distinct: Vec<Query> = Vec::new();
    let mut place = |query| {
        distinct
            .iter()
            .position(|other| *other == query)
            .unwrap_or_else(|| {
                distinct.push(query);
                distinct.len() - 1
            })
    };
    let places: Vec<usize> = queries.into_iter().map(&mut place).collect();
    let hits = population.range_search(&distinct, interrupt)?;
    require!(
        hits.len() == distinct.len(),
        "a scan must answer every query"
    );
    let pools = work::map(distinct.into_iter().zip(hits), |(query, hits)| {
        Pool::new(query, &hits, population).map(Arc::new)
    })?;
    Ok(places
        .into_iter()
        .map(|place| Arc::clone(&pools[place]))
        .collect())
}
