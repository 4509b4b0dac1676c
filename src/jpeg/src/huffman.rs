//! Huffman tables made for a scan's own symbols, and the bytes that they give.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

const LONGEST_CODE: usize = 16;
/// A symbol that never occurs. It takes the all-ones code, which JPEG forbids.
const RESERVED: usize = 256;

pub struct Scan {
    /// The body of the DHT segment.
    pub tables: Vec<u8>,
    /// What follows the SOS segment.
    pub data: Vec<u8>,
}

struct Token {
    /// Plus 256 for the scan's second table.
    symbol: u16,
    extra_size: u8,
    extra: u16,
}

pub(crate) struct Tokens {
    tokens: Vec<Token>,
    counts: [u64; 512],
}

impl Tokens {
    pub(crate) fn new() -> Self {
        Self {
            tokens: Vec::new(),
            counts: [0; 512],
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, second_table: bool, symbol: u8, extra_size: u8, extra: u16) {
        let symbol = u16::from(second_table) << 8 | u16::from(symbol);
        self.counts[usize::from(symbol)] += 1;
        self.tokens.push(Token {
            symbol,
            extra_size,
            extra,
        });
    }

    pub(crate) fn coded(self, table_class: u8) -> Scan {
        let mut codes = [(0_u64, 0_u8); 512];
        let mut tables = Vec::new();
        for (table, counts) in self.counts.chunks(256).enumerate() {
            let lengths = code_lengths(counts);
            if lengths.is_empty() {
                continue;
            }
            let mut histogram = [0; LONGEST_CODE];
            let mut used = 0;
            for &(length, symbol) in &lengths {
                let spare = LONGEST_CODE - length;
                codes[256 * table + symbol] = (used >> spare, length as u8);
                used += 1 << spare;
                histogram[length - 1] += 1;
            }
            tables.push(table_class + table as u8);
            tables.extend(histogram);
            tables.extend(lengths.iter().map(|&(_, symbol)| symbol as u8));
        }

        let mut data = Vec::with_capacity(self.tokens.len());
        let (mut pending, mut size) = (0_u64, 0);
        for token in &self.tokens {
            let (code, length) = codes[usize::from(token.symbol)];
            pending = (pending << length | code) << token.extra_size | u64::from(token.extra);
            size += length + token.extra_size;
            if size >= 32 {
                size -= 32;
                push_stuffed(&mut data, &((pending >> size) as u32).to_be_bytes());
            }
        }
        // The last byte is filled with ones.
        let last = !(!pending << (32 - size)) as u32;
        push_stuffed(&mut data, &last.to_be_bytes()[..size.div_ceil(8).into()]);
        Scan { tables, data }
    }
}

/// A zero follows each 0xFF, which would otherwise begin a marker.
#[inline]
fn push_stuffed(data: &mut Vec<u8>, bytes: &[u8]) {
    for &byte in bytes {
        data.push(byte);
        if byte == 0xFF {
            data.push(0);
        }
    }
}

/// Each symbol that occurs, after the length of its code, shortest first.
fn code_lengths(counts: &[u64]) -> Vec<(usize, usize)> {
    let symbols = || (0..RESERVED).filter(|&symbol| counts[symbol] > 0);
    // Rare symbols are counted as ever more common, until no code is too long.
    let mut least = 1;
    loop {
        let mut heap: BinaryHeap<_> = symbols()
            .map(|symbol| Reverse((counts[symbol].max(least), vec![symbol])))
            .chain([Reverse((0, vec![RESERVED]))])
            .collect();
        let mut lengths = [0; RESERVED + 1];
        while let (Some(Reverse(mut joined)), Some(Reverse(other))) = (heap.pop(), heap.pop()) {
            joined.0 += other.0;
            joined.1.extend(other.1);
            for &symbol in &joined.1 {
                lengths[symbol] += 1;
            }
            heap.push(Reverse(joined));
        }
        if lengths.iter().all(|&length| length <= LONGEST_CODE) {
            let mut sorted: Vec<_> = symbols().map(|symbol| (lengths[symbol], symbol)).collect();
            sorted.sort_unstable();
            return sorted;
        }
        least *= 2;
    }
}
