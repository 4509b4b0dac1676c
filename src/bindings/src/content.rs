//! A PDF content stream, scanned for its glyphs.

use leaktrace_content::{Content, Font, Matrix, scan, shift};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::{PyOverflowError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

type CodeRanges = Vec<(Vec<u8>, Vec<u8>)>;

#[pyclass(frozen, module = "leaktrace._native")]
pub struct ContentStream {
    data: PyBackedBytes,
    content: Content,
}

#[pymethods]
impl ContentStream {
    /// Each font is its name, its ranges of codes, and whether it is written vertically.
    #[new]
    fn new(
        py: Python<'_>,
        data: PyBackedBytes,
        fonts: Vec<(Vec<u8>, CodeRanges, bool)>,
        most: usize,
    ) -> PyResult<Self> {
        let font = |(name, code_ranges, is_vertical)| Font {
            name,
            code_ranges,
            is_vertical,
        };
        let fonts: Vec<_> = fonts.into_iter().map(font).collect();
        let content = py
            .detach(|| scan(&data, &fonts, most))
            .map_err(|_| PyOverflowError::new_err("the stream draws or nests too much"))?;
        Ok(Self { data, content })
    }

    fn __len__(&self) -> usize {
        self.content.glyphs.len()
    }

    /// Six numbers for each glyph.
    fn matrices<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_iter(py, self.content.glyphs.iter().flat_map(|each| each.matrix))
    }

    /// For each glyph: its font, its code, the code's length, its run, and whether it is painted.
    fn glyphs<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        let rows = self.content.glyphs.iter().flat_map(|each| {
            let [font, length, run] = [each.font, each.code_length, each.run].map(|n| n as i64);
            [font, each.code.into(), length, run, each.is_painted.into()]
        });
        PyArray1::from_iter(py, rows)
    }

    /// For each XObject drawn: its name, its matrix, the glyphs before it, and whether text in it
    /// would be painted.
    fn draws(&self) -> Vec<(&[u8], Matrix, usize, bool)> {
        (self.content.draws.iter())
            .map(|each| {
                (
                    &each.name[..],
                    each.matrix,
                    each.glyphs_before,
                    each.paints_text,
                )
            })
            .collect()
    }

    fn shifted(&self, py: Python<'_>, shifts: PyReadonlyArray1<'_, i32>) -> PyResult<Vec<u8>> {
        let shifts = shifts.as_slice()?;
        if shifts.len() != self.content.glyphs.len() {
            return Err(PyValueError::new_err(
                "there must be a shift for each glyph",
            ));
        }
        Ok(py.detach(|| shift(&self.data, &self.content, shifts)))
    }
}
