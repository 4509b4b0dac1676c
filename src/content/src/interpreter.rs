//! Following a stream's graphics and text state, to say where each glyph and XObject is drawn.

use crate::content::{Content, Draw, Glyph, Matrix, Show, TooMuch};
use crate::font::Font;
use crate::lexer::{Kind, Lexer, Token, decode_name, decode_string};

const IDENTITY: Matrix = [1.0, 0.0, 0.0, 1.0, 0.0, 0.0];
const MOST_SAVED_STATES: usize = 4096;
const MOST_OPERANDS: usize = 1 << 18;

#[derive(Clone, Default)]
struct State {
    transform: Matrix,
    font: Option<usize>,
    size: f64,
    stretch: f64,
    character_spacing: f64,
    word_spacing: f64,
    leading: f64,
    rise: f64,
    is_painted: bool,
}

struct Interpreter<'a> {
    data: &'a [u8],
    fonts: &'a [Font],
    content: Content,
    state: State,
    saved: Vec<State>,
    line: Matrix,
    /// Spacing and adjustments since the start of the run, in text space.
    pen: [f64; 2],
    run: usize,
    /// The run of the last of `content.shows`.
    shown_run: usize,
    is_in_text: bool,
    text: Vec<u8>,
}

/// The glyphs of these fonts, in the stream's order. Text in any other font is left out, as is an
/// operator with a string that does not divide into codes. `most` limits glyphs and draws together.
pub fn scan(data: &[u8], fonts: &[Font], most: usize) -> Result<Content, TooMuch> {
    let state = State {
        transform: IDENTITY,
        stretch: 1.0,
        is_painted: true,
        ..State::default()
    };
    let mut interpreter = Interpreter {
        data,
        fonts,
        content: Content::default(),
        state,
        saved: Vec::new(),
        line: IDENTITY,
        pen: [0.0; 2],
        run: 0,
        shown_run: 0,
        is_in_text: false,
        text: Vec::new(),
    };
    let (mut lexer, mut operands) = (Lexer::new(data), Vec::new());
    while let Some(token) = lexer.next() {
        if token.kind != Kind::Operator {
            operands.push(token);
        } else {
            match &data[token.span.clone()] {
                b"ID" => lexer.skip_inline_image(),
                operator @ (b"Tj" | b"TJ" | b"'" | b"\"") => {
                    interpreter.show(operator, &operands, token.span.end, most);
                }
                operator => _ = interpreter.change_state(operator, &operands),
            }
            operands.clear();
        }
        let Interpreter { content, saved, .. } = &interpreter;
        if content.glyphs.len() + content.draws.len() > most
            || saved.len() > MOST_SAVED_STATES
            || operands.len() > MOST_OPERANDS
        {
            return Err(TooMuch);
        }
    }
    Ok(interpreter.content)
}

fn product(first: Matrix, then: Matrix) -> Matrix {
    let ([a, b, c, d, e, f], [g, h, i, j, k, l]) = (first, then);
    let (x, y) = (e * g + f * i + k, e * h + f * j + l);
    [
        a * g + b * i,
        a * h + b * j,
        c * g + d * i,
        c * h + d * j,
        x,
        y,
    ]
}

/// The last operands, if they are all numbers.
fn numbers<const N: usize>(operands: &[Token]) -> Option<[f64; N]> {
    let mut values = [0.0; N];
    for (value, token) in values.iter_mut().zip(operands.last_chunk::<N>()?) {
        let Kind::Number(number) = token.kind else {
            return None;
        };
        *value = number;
    }
    Some(values)
}

impl Interpreter<'_> {
    /// None if the operands are wrong. Viewers then ignore the operator.
    fn change_state(&mut self, operator: &[u8], operands: &[Token]) -> Option<()> {
        let name = |token: &Token| {
            (token.kind == Kind::Name).then(|| decode_name(&self.data[token.span.clone()]))
        };
        let state = &mut self.state;
        match operator {
            b"q" => self.saved.push(state.clone()),
            b"Q" => *state = self.saved.pop()?,
            b"cm" => state.transform = product(numbers(operands)?, state.transform),
            b"Tc" => [state.character_spacing] = numbers(operands)?,
            b"Tw" => [state.word_spacing] = numbers(operands)?,
            b"TL" => [state.leading] = numbers(operands)?,
            b"Ts" => [state.rise] = numbers(operands)?,
            b"Tz" => state.stretch = numbers::<1>(operands)?[0] / 100.0,
            b"Tr" => state.is_painted = numbers::<1>(operands)?[0] != 3.0,
            b"Tf" => {
                let wanted = name(&operands.last_chunk::<2>()?[0]);
                state.font =
                    (self.fonts.iter()).position(|font| Some(&font.name) == wanted.as_ref());
                [state.size] = numbers(operands)?;
            }
            b"BT" => {
                self.is_in_text = true;
                self.start_run(IDENTITY);
            }
            b"ET" => self.is_in_text = false,
            b"Tm" => self.start_run(numbers(operands)?),
            b"Td" => self.move_line(numbers(operands)?),
            b"TD" => {
                let [right, up] = numbers(operands)?;
                state.leading = -up;
                self.move_line([right, up]);
            }
            b"T*" => self.move_line([0.0, -self.state.leading]),
            b"Do" => self.content.draws.push(Draw {
                name: name(operands.last()?)?,
                matrix: state.transform,
                glyphs_before: self.content.glyphs.len(),
                paints_text: state.is_painted,
            }),
            _ => {}
        }
        Some(())
    }

    fn start_run(&mut self, line: Matrix) {
        (self.line, self.pen) = (line, [0.0; 2]);
        self.run += 1;
    }

    fn move_line(&mut self, [right, up]: [f64; 2]) {
        self.start_run(product([1.0, 0.0, 0.0, 1.0, right, up], self.line));
    }

    fn show(&mut self, operator: &[u8], operands: &[Token], end: usize, most: usize) {
        let (starts_line, mut spacing) = (operator.len() == 1, None);
        let is = |token: &Token, kind| token.kind == kind;
        let items = match (operator, operands) {
            (b"TJ", [open, items @ .., close])
                if is(open, Kind::ArrayStart) && is(close, Kind::ArrayEnd) =>
            {
                items
            }
            (b"Tj" | b"'", [string]) if is(string, Kind::String) => operands,
            (b"\"", [_, _, string]) if is(string, Kind::String) => {
                spacing = numbers(&operands[..2]).map(|[word, character]| (word, character));
                &operands[if spacing.is_some() { 2 } else { 3 }..]
            }
            _ => &[],
        };
        if let Some((word, character)) = spacing {
            (self.state.word_spacing, self.state.character_spacing) = (word, character);
        }
        if starts_line {
            self.move_line([0.0, -self.state.leading]);
        }
        if let Some(last) = self.content.shows.last_mut() {
            last.is_continued |= self.shown_run == self.run;
        }
        let first = self.content.glyphs.len();
        match self.place(items, most) {
            Some(last_adjustment) if self.content.glyphs.len() > first => {
                self.shown_run = self.run;
                self.content.shows.push(Show {
                    span: operands[0].span.start..end,
                    glyphs: first..self.content.glyphs.len(),
                    spacing,
                    starts_line,
                    last_adjustment,
                    is_continued: false,
                });
            }
            _ => self.content.glyphs.truncate(first),
        }
    }

    /// Adds the glyphs of these strings, and gives the adjustment that follows the last. It stops
    /// once there are more than `most`.
    fn place(&mut self, items: &[Token], most: usize) -> Option<f64> {
        let state = &self.state;
        let number = state.font.filter(|_| self.is_in_text)?;
        let font = &self.fonts[number];
        let axis = usize::from(font.is_vertical);
        let stretch = if font.is_vertical { 1.0 } else { state.stretch };
        let to_stream = product(self.line, state.transform);
        let mut adjustment = 0.0;
        for item in items {
            self.text.clear();
            match item.kind {
                Kind::Number(thousandths) => {
                    adjustment += thousandths;
                    self.pen[axis] -= thousandths / 1000.0 * state.size * stretch;
                }
                Kind::String => decode_string(&self.data[item.span.clone()], &mut self.text),
                _ => return None,
            }
            let mut rest = &self.text[..];
            while !rest.is_empty() && self.content.glyphs.len() <= most {
                let (code, after) = rest.split_at(font.code_length(rest)?);
                let [x, y] = self.pen;
                let em = [
                    state.size * state.stretch,
                    0.0,
                    0.0,
                    state.size,
                    x,
                    y + state.rise,
                ];
                self.content.glyphs.push(Glyph {
                    matrix: product(em, to_stream),
                    font: number,
                    code: code.iter().fold(0, |sum, &byte| sum << 8 | u32::from(byte)),
                    code_length: code.len(),
                    run: self.run,
                    is_painted: state.is_painted,
                    adjustment: std::mem::take(&mut adjustment),
                });
                let word_spacing = if code == b" " {
                    state.word_spacing
                } else {
                    0.0
                };
                self.pen[axis] += (state.character_spacing + word_spacing) * stretch;
                rest = after;
            }
        }
        Some(adjustment)
    }
}
