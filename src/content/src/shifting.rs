//! Writing a stream again with some glyphs moved along their line.

use std::io::Write;

use crate::content::{Content, Glyph, Show};

/// `content` is the scan of `data`, and `shifts` has a number for each of its glyphs: thousandths of
/// the font's size, to the right or, in vertical writing, upwards.
///
/// Each shift is undone before the next glyph, so nothing else moves. Operators in which nothing
/// moves, and everything that is not text, are copied byte for byte.
pub fn shift(data: &[u8], content: &Content, shifts: &[i32]) -> Vec<u8> {
    assert_eq!(shifts.len(), content.glyphs.len());
    let mut out = Vec::with_capacity(data.len() + 5 * shifts.len());
    let mut copied = 0;
    for show in &content.shows {
        let moves = &shifts[show.glyphs.clone()];
        if moves.iter().any(|&each| each != 0) {
            out.extend_from_slice(&data[copied..show.span.start]);
            write_show(&mut out, show, &content.glyphs[show.glyphs.clone()], moves);
            copied = show.span.end;
        }
    }
    out.extend_from_slice(&data[copied..]);
    out
}

fn write_show(out: &mut Vec<u8>, show: &Show, glyphs: &[Glyph], shifts: &[i32]) {
    if let Some((word, character)) = show.spacing {
        write!(out, "{word} Tw {character} Tc ").expect("a vector takes any bytes");
    }
    if show.starts_line {
        out.extend_from_slice(b" T*");
    }
    out.push(b'[');
    let mut current = 0.0;
    for (place, (glyph, &shift)) in glyphs.iter().zip(shifts).enumerate() {
        // An adjustment is subtracted from the position.
        let adjustment = glyph.adjustment + (current - f64::from(shift));
        if place == 0 || adjustment != 0.0 {
            if place > 0 {
                out.push(b')');
            }
            write_adjustment(out, adjustment);
            out.push(b'(');
        }
        for &byte in &glyph.code.to_be_bytes()[4 - glyph.code_length..] {
            match byte {
                b'(' | b')' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
                b'\r' => out.extend_from_slice(b"\\r"),
                b'\n' => out.extend_from_slice(b"\\n"),
                _ => out.push(byte),
            }
        }
        current = f64::from(shift);
    }
    out.push(b')');
    let undone = if show.is_continued { current } else { 0.0 };
    write_adjustment(out, show.last_adjustment + undone);
    out.extend_from_slice(b"]TJ");
}

/// To a millionth of an em, and nothing for zero. `write!` would take most of a copy's time.
fn write_adjustment(out: &mut Vec<u8>, value: f64) {
    let thousandths = (value.abs() * 1000.0).round() as u64;
    if value < 0.0 && thousandths > 0 {
        out.push(b'-');
    }
    let (whole, mut fraction) = (thousandths / 1000, thousandths % 1000);
    for power in (0..whole.checked_ilog10().map_or(0, |log| log + 1)).rev() {
        out.push(b'0' + (whole / 10u64.pow(power) % 10) as u8);
    }
    if fraction > 0 {
        out.push(b'.');
    }
    while fraction > 0 {
        out.push(b'0' + (fraction / 100) as u8);
        fraction = fraction % 100 * 10;
    }
}
