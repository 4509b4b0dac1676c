//! What a content stream draws.

use std::ops::Range;

/// `[a b c d e f]`, as PDF writes it.
pub type Matrix = [f64; 6];

/// The stream draws more than the caller's limit, or nests or piles up more than any real one.
#[derive(Debug, PartialEq)]
pub struct TooMuch;

pub struct Glyph {
    /// From the glyph's em square to the stream's space. The widths of the earlier glyphs of its
    /// run are still to be added, since only their fonts know them.
    pub matrix: Matrix,
    /// Its place among the fonts given.
    pub font: usize,
    pub code: u32,
    pub code_length: usize,
    /// The glyphs of a run follow one another with no new position being set.
    pub run: usize,
    pub is_painted: bool,
    /// The `TJ` adjustment just before it.
    pub(crate) adjustment: f64,
}

/// One operator that shows text.
pub(crate) struct Show {
    /// Its operands and itself.
    pub span: Range<usize>,
    pub glyphs: Range<usize>,
    /// The word and character spacing that `"` sets.
    pub spacing: Option<(f64, f64)>,
    pub starts_line: bool,
    pub last_adjustment: f64,
    /// Whether later text is placed by where this ends.
    pub is_continued: bool,
}

/// One use of a form or an image.
pub struct Draw {
    pub name: Vec<u8>,
    pub matrix: Matrix,
    pub glyphs_before: usize,
    /// Whether a form would inherit a mode in which text is painted.
    pub paints_text: bool,
}

#[derive(Default)]
pub struct Content {
    pub glyphs: Vec<Glyph>,
    pub draws: Vec<Draw>,
    pub(crate) shows: Vec<Show>,
}
