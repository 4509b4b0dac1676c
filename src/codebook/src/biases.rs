//! Drawing the bias of each position. Only integer arithmetic is used, so every platform agrees.

use crate::{Key, MAX_LENGTH, Result, require};

/// A bias is held as a threshold: the probability of symbol 1 is `threshold / SCALE`.
pub const SCALE: u32 = 1 << 16;

/// Draws thresholds from the arcsine density on `cutoff..=SCALE - cutoff`, each rounded to a
/// multiple of `step`.
pub fn arcsine(key: &Key, length: usize, cutoff: u16, step: u16) -> Result<Vec<u16>> {
    require!(
        (1..=MAX_LENGTH).contains(&length),
        "length must be from 1 to {MAX_LENGTH}, not {length}"
    );
    require!(
        step.is_power_of_two() && step <= cutoff && u32::from(cutoff) <= SCALE * 7 / 16,
        "the cut-off must be at least the step, a power of two, and at most 7/16"
    );
    let (cutoff, step) = (u64::from(cutoff), u64::from(step));
    let scale = u64::from(SCALE);
    let mut thresholds = Vec::with_capacity(length);
    let mut points = [[[0; 2]; 2]; 1024];
    let mut offset = 0;
    while thresholds.len() < length {
        let bytes = points.as_flattened_mut().as_flattened_mut();
        key.stream(offset, bytes);
        offset += bytes.len() as u64;
        for point in points {
            // A uniform point of a quarter disc has a uniform angle, whose squared sine is arcsine.
            let [x, y] = point.map(|bytes| (2 * u64::from(u16::from_le_bytes(bytes)) + 1).pow(2));
            let inside = x + y < (2 * scale).pow(2);
            if inside && x.min(y) * scale >= cutoff * (x + y) {
                let steps = (2 * x * scale / (x + y) + step) / (2 * step);
                thresholds.push((steps * step) as u16);
            }
        }
    }
    thresholds.truncate(length);
    Ok(thresholds)
}
