//! Finding and moving the glyphs in a PDF content stream (ISO 32000, sections 7.8 and 9.4).
//!
//! A marked work's plan numbers its glyphs in the order in which `scan` finds them. So which glyphs
//! it finds is part of marker version "text-1", and must never change.

#![forbid(unsafe_code)]

mod content;
mod font;
mod interpreter;
mod lexer;
mod shifting;

pub use content::{Content, Draw, Glyph, Matrix, TooMuch};
pub use font::Font;
pub use interpreter::scan;
pub use shifting::shift;
