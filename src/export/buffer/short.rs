//! Numbers and short texts, written with no test for room.

use serde::{Deserialize, Serialize};

const PIECE_BYTES: usize = 32;
/// Any cursor leaves room for the longest single move.
pub(super) const ROOM: usize = u8::MAX as usize + PIECE_BYTES;
pub(super) const MILLION: u64 = 1_000_000;

/// "000" to "999", each padded to a size that is copied in one move.
static TRIPLES: [[u8; 4]; 1000] = {
    let mut triples = [[b'0'; 4]; 1000];
    let mut n = 0;
    while n < 1000 {
        triples[n] =
            [b'0' + (n / 100) as u8, b'0' + (n / 10 % 10) as u8, b'0' + (n % 10) as u8, b'0'];
        n += 1;
    }
    triples
};

/// A short text that is copied at a fixed size, which takes no call to `memcpy`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Piece {
    #[serde(with = "serde_bytes")]
    bytes: [u8; PIECE_BYTES],
    len: u8,
}

impl Piece {
    /// For texts that this program makes up, which are known to fit.
    pub const fn new(text: &str) -> Piece {
        Piece { bytes: [0; PIECE_BYTES], len: 0 }.and(text)
    }

    pub const fn and(mut self, text: &str) -> Piece {
        debug_assert!(self.len as usize + text.len() <= PIECE_BYTES);
        let mut rest = text.as_bytes();
        while let ([byte, after @ ..], true) = (rest, (self.len as usize) < PIECE_BYTES) {
            self.bytes[self.len as usize] = *byte;
            self.len += 1;
            rest = after;
        }
        self
    }

    /// The whole milliseconds of a time, and the point after them.
    #[inline]
    pub(super) fn of_millis(whole: u64) -> Piece {
        let mut room = [0; ROOM];
        let len = Short::new(&mut room).number(whole).put(b".").len;
        Piece { bytes: room.first_chunk().copied().unwrap_or_default(), len }
    }
}

/// Writes at most 255 bytes. It is passed by value, so that it stays in registers.
pub struct Short<'a> {
    room: &'a mut [u8; ROOM],
    pub(super) len: u8,
}

impl<'a> Short<'a> {
    #[inline(always)]
    pub(super) fn new(room: &'a mut [u8; ROOM]) -> Self {
        Short { room, len: 0 }
    }

    #[inline(always)]
    fn put_start<const N: usize>(self, bytes: &[u8; N], len: u8) -> Self {
        const { assert!(N <= PIECE_BYTES) };
        // An assignment is a single move, where `copy_from_slice` would be a call.
        if let Some(place) = self.room[self.len.into()..].first_chunk_mut() {
            *place = *bytes;
        }
        Short { len: self.len + len, ..self }
    }

    #[inline(always)]
    pub fn put<const N: usize>(self, text: &[u8; N]) -> Self {
        self.put_start(text, N as u8)
    }

    #[inline(always)]
    pub fn piece(self, piece: &Piece) -> Self {
        self.put_start(&piece.bytes, piece.len)
    }

    #[inline(always)]
    pub fn number(self, value: u64) -> Self {
        match value {
            0..1000 => self.small_number(value as usize),
            1000..MILLION => self.small_number(value as usize / 1000).three_digits(value % 1000),
            _ => self.large_number(value),
        }
    }

    #[inline(always)]
    fn small_number(self, value: usize) -> Self {
        let zeros = u8::from(value < 100) + u8::from(value < 10);
        let digits = u32::from_le_bytes(TRIPLES[value]) >> (8 * zeros);
        self.put_start(&digits.to_le_bytes(), 3 - zeros)
    }

    #[inline(never)]
    fn large_number(self, value: u64) -> Self {
        self.number(value / MILLION).six_digits(value % MILLION)
    }

    #[inline(always)]
    pub(super) fn three_digits(self, value: u64) -> Self {
        self.put_start(&TRIPLES[value as usize], 3)
    }

    #[inline(always)]
    pub(super) fn six_digits(self, value: u64) -> Self {
        self.three_digits(value / 1000).three_digits(value % 1000)
    }

    #[inline(always)]
    pub fn signed(self, value: i64) -> Self {
        self.put_start(b"-", (value < 0).into()).number(value.unsigned_abs())
    }

    /// In lower case, padded with zeros to `width` digits, from 1 to 16.
    #[inline]
    pub fn hex(self, value: u64, width: u32) -> Self {
        let count = (16 - value.leading_zeros() / 4).max(width);
        let pairs = (value << (64 - 4 * count)).to_be_bytes();
        let mut digits = [0; 16];
        for (at, digit) in digits.iter_mut().enumerate() {
            let nibble = pairs[at / 2] >> (4 - at % 2 * 4) & 15;
            *digit = nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
        }
        self.put_start(&digits, count as u8)
    }

    /// A count of millionths, with six decimals.
    #[inline(always)]
    pub fn millionths(self, value: u64) -> Self {
        self.number(value / MILLION).put(b".").six_digits(value % MILLION)
    }

    /// With six decimals. What is negative or no number becomes 0.
    #[inline(always)]
    pub fn decimal(self, value: f64) -> Self {
        if value < 1e12 || value.is_nan() {
            self.millionths((value * 1e6 + 0.5) as u64)
        } else {
            self.number(value as u64).put(b".000000")
        }
    }
}
