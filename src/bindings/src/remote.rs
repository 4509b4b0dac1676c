//! Users who are scanned elsewhere, through a Python function.

use std::sync::OnceLock;

use leaktrace_codebook::work::Interrupt;
use leaktrace_codebook::{Error, Hits, Query, Result};
use leaktrace_decoder::Population;
use numpy::{PyReadonlyArray1, ToPyArray};
use pyo3::prelude::*;

use crate::run::owned;

pub struct Remote {
    users: usize,
    /// Takes the queries and returns a function that waits briefly for their hits, or gives None.
    scan: Py<PyAny>,
    failure: OnceLock<PyErr>,
}

impl Remote {
    pub fn new(users: usize, scan: Py<PyAny>) -> Self {
        Self {
            users,
            scan,
            failure: OnceLock::new(),
        }
    }

    /// The exception that stopped the decoding, if the function raised one.
    pub fn into_failure(self) -> Option<PyErr> {
        self.failure.into_inner()
    }

    fn ask(
        &self,
        py: Python<'_>,
        queries: &[Query],
        stop: &Interrupt,
    ) -> PyResult<Option<Vec<Hits>>> {
        type Answer<'py> = Vec<(PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, u8>)>;
        let queries: Vec<_> = queries
            .iter()
            .map(|q| (q.weights.to_pyarray(py), q.threshold))
            .collect();
        let wait = self.scan.bind(py).call1((queries,))?;
        while stop.check().is_ok() {
            if let Some(answer) = wait.call0()?.extract::<Option<Answer>>()? {
                let hits = answer.iter().map(|(users, codewords)| Hits {
                    users: owned(users),
                    codewords: owned(codewords),
                });
                return Ok(Some(hits.collect()));
            }
        }
        Ok(None)
    }
}

impl Population for Remote {
    fn users(&self) -> usize {
        self.users
    }

    fn range_search(&self, queries: &[Query], interrupt: &Interrupt) -> Result<Vec<Hits>> {
        let answer = Python::attach(|py| self.ask(py, queries, interrupt));
        let answer = answer.unwrap_or_else(|failure| {
            self.failure.get_or_init(|| failure);
            None
        });
        answer.ok_or(Error::Interrupted)
    }
}
