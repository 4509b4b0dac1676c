//! How a font divides a string into the codes of its glyphs.

pub struct Font {
    /// Its name among the stream's resources, without the slash.
    pub name: Vec<u8>,
    /// The lowest and highest value of each byte, for each range of codes.
    pub code_ranges: Vec<(Vec<u8>, Vec<u8>)>,
    pub is_vertical: bool,
}

impl Font {
    /// The length of the code with which `text` begins, if it begins with one.
    pub(crate) fn code_length(&self, text: &[u8]) -> Option<usize> {
        let holds = |(low, high): &&(Vec<u8>, Vec<u8>)| {
            (1..=text.len().min(4)).contains(&low.len())
                && (text.iter().zip(low).zip(high))
                    .all(|((byte, low), high)| (low..=high).contains(&byte))
        };
        self.code_ranges
            .iter()
            .find(holds)
            .map(|(low, _)| low.len())
    }
}
