//! Text output without `fmt`, which is several times too slow for millions of lines a second.

const PIECE_BYTES: usize = 32;
const NANOS_PER_MILLI: u64 = 1_000_000;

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
#[derive(Clone, Copy, Debug, Default)]
pub struct Piece {
    bytes: [u8; PIECE_BYTES],
    len: u8,
}

impl Piece {
    /// For texts that this program makes up, which are known to fit.
    pub fn new(text: &str) -> Piece {
        debug_assert!(text.len() <= PIECE_BYTES, "{text}");
        let mut piece = Piece { len: text.len().min(PIECE_BYTES) as u8, ..Piece::default() };
        piece.bytes.iter_mut().zip(text.bytes()).for_each(|(slot, byte)| *slot = byte);
        piece
    }
}

#[derive(Debug, Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    /// The whole milliseconds of the latest time, and their text, which seldom changes.
    millis: Option<(u64, Piece)>,
}

impl Buffer {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
    }

    #[inline(always)]
    pub fn put(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.bytes.extend_from_slice(text.as_ref());
        self
    }

    #[inline(always)]
    fn put_start<const N: usize>(&mut self, bytes: &[u8; N], len: usize) -> &mut Self {
        let end = self.bytes.len() + len;
        self.bytes.extend_from_slice(bytes);
        self.bytes.truncate(end);
        self
    }

    #[inline(always)]
    pub fn piece(&mut self, piece: &Piece) -> &mut Self {
        self.put_start(&piece.bytes, piece.len.into())
    }

    #[inline]
    pub fn number(&mut self, value: u64) -> &mut Self {
        let low = (value % 1000) as usize;
        if value >= 1000 {
            return self.number(value / 1000).put_start(&TRIPLES[low], 3);
        }
        let zeros = usize::from(low < 100) + usize::from(low < 10);
        self.put_start(&(u32::from_le_bytes(TRIPLES[low]) >> (8 * zeros)).to_le_bytes(), 3 - zeros)
    }

    #[inline]
    pub fn signed(&mut self, value: impl Into<i64>) -> &mut Self {
        let value = value.into();
        if value < 0 {
            self.put("-");
        }
        self.number(value.unsigned_abs())
    }

    /// In lower case, padded with zeros to `width` digits, from 1 to 16.
    #[inline]
    pub fn hex(&mut self, value: u64, width: u32) -> &mut Self {
        let count = (16 - value.leading_zeros() / 4).max(width);
        let aligned = value << (64 - 4 * count);
        let digits: [u8; 16] =
            std::array::from_fn(|at| b"0123456789abcdef"[(aligned >> (60 - 4 * at)) as usize & 15]);
        self.put_start(&digits, count as usize)
    }

    #[inline(always)]
    fn six_digits(&mut self, value: u64) -> &mut Self {
        let triple =
            |index: u64| u64::from(u32::from_le_bytes(TRIPLES[index as usize % 1000]) & 0xff_ffff);
        self.put_start(&(triple(value / 1000) | triple(value % 1000) << 24).to_le_bytes(), 6)
    }

    /// A count of millionths, with six decimals.
    #[inline]
    pub fn millionths(&mut self, value: u64) -> &mut Self {
        self.number(value / 1_000_000).put(".").six_digits(value % 1_000_000)
    }

    /// With six decimals. What is negative or no number becomes 0.
    pub fn decimal(&mut self, value: f64) -> &mut Self {
        if value < 1e12 || value.is_nan() {
            self.millionths((value * 1e6).round() as u64)
        } else {
            self.number(value as u64).put(".000000")
        }
    }

    /// A time that is probably near the previous one, as milliseconds with six decimals.
    #[inline(always)]
    pub fn time(&mut self, nanoseconds: u64) -> &mut Self {
        let whole = nanoseconds / NANOS_PER_MILLI;
        let text = match self.millis {
            Some((cached, text)) if cached == whole => text,
            _ => self.cache_millis(whole),
        };
        self.piece(&text).six_digits(nanoseconds % NANOS_PER_MILLI)
    }

    #[inline(never)]
    fn cache_millis(&mut self, whole: u64) -> Piece {
        let mut text = Piece::new(itoa::Buffer::new().format(whole));
        text.bytes[usize::from(text.len)] = b'.';
        text.len += 1;
        self.millis.insert((whole, text)).1
    }

    /// The same with nine decimals.
    #[inline(always)]
    pub fn fine_time(&mut self, nanoseconds: u64) -> &mut Self {
        self.time(nanoseconds).put("000")
    }

    /// The members of a bitmap as "0,2"; a negative one, which means unknown, as it is.
    pub fn bitmap(&mut self, bitmap: i64) -> &mut Self {
        if bitmap < 0 {
            return self.signed(bitmap);
        }
        self.list((0..63).filter(|bit| bitmap >> bit & 1 != 0), ",", |out, bit| out.number(bit))
    }

    #[inline]
    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        separator: &str,
        mut write: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.put(separator);
            }
            write(self, item);
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_standard_formatter() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut out = Buffer::default();
        for _ in 0..5000 {
            let n = random.u64(..) >> random.u32(..64);
            out.clear();
            out.number(n)
                .put(" ")
                .signed(n as i64)
                .put(" ")
                .hex(n, 1)
                .put(" ")
                .hex(n, 8)
                .put(" ")
                .fine_time(n);
            let expected =
                format!("{n} {} {n:x} {n:08x} {}.{:06}000", n as i64, n / 1_000_000, n % 1_000_000);
            assert_eq!(str::from_utf8(out.bytes()).unwrap(), expected);
        }
    }

    #[test]
    fn writes_decimals_and_bitmaps() {
        let mut out = Buffer::default();
        out.list([0.78125, -1.0, f64::NAN, 3e15], " ", Buffer::decimal)
            .put(" ")
            .bitmap(5)
            .put(" ")
            .bitmap(-1);
        assert_eq!(out.bytes(), b"0.781250 0.000000 0.000000 3000000000000000.000000 0,2 -1");
    }
}
