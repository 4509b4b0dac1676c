use leaktrace_content::{Content, Font, TooMuch, scan, shift};

fn fonts() -> Vec<Font> {
    let font = |name: &str, ranges: &[(&[u8], &[u8])], is_vertical| Font {
        name: name.into(),
        code_ranges: ranges
            .iter()
            .map(|(low, high)| (low.to_vec(), high.to_vec()))
            .collect(),
        is_vertical,
    };
    vec![
        font("A b", &[(b"\0", b"\xff")], false),
        font(
            "Mixed",
            &[(b"\0", b"\x80"), (b"\x81\x40", b"\x9f\xfc")],
            false,
        ),
        font("Down", &[(b"\0\0", b"\xff\xff")], true),
    ]
}

fn scanned(data: &[u8]) -> Content {
    scan(data, &fonts(), 1000).unwrap()
}

fn codes(data: &[u8]) -> Vec<u32> {
    scanned(data)
        .glyphs
        .iter()
        .map(|glyph| glyph.code)
        .collect()
}

const EVERY_OPERATOR: &[u8] =
    b"q 2 0 0 2 5 5 cm BT /A#20b 10 Tf 12 TL 50 Tz 1 Tc (a\\(\\051\\\n\\r) Tj
    [12.5 <6 2> -3 () 4 (c d) 7] TJ (e) ' 3 .5 (f g) \" % (comment) Tj
    /Mixed 8 Tf <41 8140 42> Tj /Down 9 Tf 0 -20 TD <00010d0a> Tj <0002> Tj ET Q";

#[test]
fn strings_divide_into_codes() {
    let mut expected: Vec<u32> = "a()\rbc def gA".bytes().map(u32::from).collect();
    expected.extend([0x8140, 0x42, 1, 0x0d0a, 2]);
    assert_eq!(codes(EVERY_OPERATOR), expected);
}

#[test]
fn each_glyph_moves_by_its_own_shift_alone() {
    let before = scanned(EVERY_OPERATOR);
    for moved in 0..before.glyphs.len() {
        let mut shifts = vec![0; before.glyphs.len()];
        shifts[moved] = -15;
        let after = scanned(&shift(EVERY_OPERATOR, &before, &shifts));
        assert_eq!(after.glyphs.len(), shifts.len());
        for ((old, new), &by) in before.glyphs.iter().zip(&after.glyphs).zip(&shifts) {
            assert_eq!((old.code, old.run), (new.code, new.run));
            let axis = if old.font == 2 { 2 } else { 0 };
            for k in 0..2 {
                let expected = old.matrix[4 + k] + f64::from(by) / 1000.0 * old.matrix[axis + k];
                assert!((new.matrix[4 + k] - expected).abs() < 1e-9);
            }
        }
    }
}

#[test]
fn text_that_cannot_be_divided_safely_is_left_out() {
    assert_eq!(
        codes(b"BT (a) Tj /Other 9 Tf (b) Tj /Down 9 Tf <000100> Tj ET"),
        []
    );
    assert_eq!(
        codes(b"BT /Mixed 9 Tf q /Other 9 Tf Q [(a) /b] TJ (c) Tj (d"),
        [99]
    );
}

#[test]
fn an_inline_image_is_not_read_as_text() {
    let data = b"BT /Mixed 9 Tf BI /W 1 ID \xff EI \xfe (a) Tj ( EI\n(b) Tj ET";
    assert_eq!(codes(data), [98]);
}

#[test]
fn every_prefix_of_a_stream_can_be_scanned_and_shifted() {
    for end in 0..EVERY_OPERATOR.len() {
        let (data, content) = (&EVERY_OPERATOR[..end], scanned(&EVERY_OPERATOR[..end]));
        let shifted = shift(data, &content, &vec![15; content.glyphs.len()]);
        assert_eq!(codes(&shifted), codes(data));
    }
}

#[test]
fn limits_are_kept() {
    assert_eq!(scan(EVERY_OPERATOR, &fonts(), 5).err(), Some(TooMuch));
    assert_eq!(scan(&b"q ".repeat(5000), &[], 5).err(), Some(TooMuch));
}
