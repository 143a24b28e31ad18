//! Text output without `fmt`, which is several times too slow for millions of lines a second.

mod short;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use short::{MILLION, ROOM};
pub use short::{Piece, Short};

const LARGEST_GROWTH: usize = 16 << 10;

#[derive(Debug, Default)]
pub struct Buffer {
    /// The text, and room beyond it.
    bytes: Vec<u8>,
    len: usize,
    /// The whole milliseconds of the latest time, as nanoseconds and as text. They seldom change.
    millis: Option<(u64, Piece)>,
}

impl Buffer {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Replaces the text by this many bytes, which the caller fills in.
    pub fn refill(&mut self, len: usize) -> &mut [u8] {
        self.len = len;
        room(&mut self.bytes, 0, len)
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    #[inline(always)]
    pub fn put(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        let text = text.as_ref();
        let place = room(&mut self.bytes, self.len, text.len());
        // `copy_from_slice` stays a call in a build without LTO, even for a text of one byte.
        // SAFETY: `place` is as long as `text`, and a unique borrow overlaps no other.
        unsafe { place.as_mut_ptr().copy_from_nonoverlapping(text.as_ptr(), text.len()) };
        self.len += text.len();
        self
    }

    /// Adds several fields after one test for room.
    #[inline(always)]
    pub fn short(&mut self, write: impl FnOnce(Short) -> Short) -> &mut Self {
        self.len += write_short(&mut self.bytes, self.len, write);
        self
    }

    /// As `short`, with a time between the fields, in milliseconds with six decimals. It is fastest
    /// when the time is in the same millisecond as the previous one.
    #[inline(always)]
    pub fn timed(
        &mut self,
        before: impl FnOnce(Short) -> Short,
        nanoseconds: u64,
        after: impl FnOnce(Short) -> Short,
    ) -> &mut Self {
        let is_near = |start| nanoseconds.checked_sub(start).is_some_and(|rest| rest < MILLION);
        let (start, text) = match &mut self.millis {
            Some(cached) if is_near(cached.0) => &*cached,
            stale => cache_millis(stale, nanoseconds),
        };
        self.len += write_short(
            &mut self.bytes,
            self.len,
            #[inline(always)]
            |out| after(before(out).piece(text).six_digits(nanoseconds - start)),
        );
        self
    }

    #[inline(always)]
    pub fn time(&mut self, nanoseconds: u64) -> &mut Self {
        self.timed(|out| out, nanoseconds, |out| out)
    }

    /// As `time`, with nine decimals.
    #[inline(always)]
    pub fn fine_time(&mut self, nanoseconds: u64) -> &mut Self {
        self.timed(|out| out, nanoseconds, |out| out.put(b"000"))
    }

    /// A time in seconds, with nine decimals.
    #[inline]
    pub fn seconds(&mut self, nanoseconds: u64) -> &mut Self {
        self.short(|out| out.millionths(nanoseconds / 1000).three_digits(nanoseconds % 1000))
    }

    #[inline(always)]
    pub fn piece(&mut self, piece: &Piece) -> &mut Self {
        self.short(|out| out.piece(piece))
    }

    #[inline]
    pub fn number(&mut self, value: u64) -> &mut Self {
        self.short(|out| out.number(value))
    }

    #[inline]
    pub fn signed(&mut self, value: impl Into<i64>) -> &mut Self {
        self.short(|out| out.signed(value.into()))
    }

    #[inline]
    pub fn hex(&mut self, value: u64, width: u32) -> &mut Self {
        self.short(|out| out.hex(value, width))
    }

    #[inline]
    pub fn millionths(&mut self, value: u64) -> &mut Self {
        self.short(|out| out.millionths(value))
    }

    pub fn decimal(&mut self, value: f64) -> &mut Self {
        self.short(|out| out.decimal(value))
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

impl Serialize for Buffer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.bytes())
    }
}

impl<'de> Deserialize<'de> for Buffer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = serde_bytes::ByteBuf::deserialize(deserializer)?.into_vec();
        Ok(Buffer { len: bytes.len(), bytes, millis: None })
    }
}

#[inline(always)]
fn room(bytes: &mut Vec<u8>, from: usize, count: usize) -> &mut [u8] {
    let range = from..from + count;
    if bytes.get(range.clone()).is_some() { &mut bytes[range] } else { grow(bytes, range) }
}

#[cold]
fn grow(bytes: &mut Vec<u8>, range: std::ops::Range<usize>) -> &mut [u8] {
    bytes.resize(range.end + range.end.min(LARGEST_GROWTH), 0);
    &mut bytes[range]
}

#[inline(always)]
fn write_short(bytes: &mut Vec<u8>, from: usize, write: impl FnOnce(Short) -> Short) -> usize {
    let room = room(bytes, from, ROOM).first_chunk_mut();
    let Some(room) = room else { return 0 };
    write(Short::new(room)).len.into()
}

#[cold]
fn cache_millis(cache: &mut Option<(u64, Piece)>, nanoseconds: u64) -> &(u64, Piece) {
    let whole = nanoseconds / MILLION;
    cache.insert((whole * MILLION, Piece::of_millis(whole)))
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
