//! A short C string that needs no allocation.

use core::ffi::CStr;

/// StarPU's paths have at most 1,024 bytes.
const CAPACITY: usize = 1280;

/// What does not fit is left out.
#[derive(Clone, PartialEq)]
pub struct Text {
    bytes: [u8; CAPACITY],
    length: usize,
}

impl Text {
    pub const EMPTY: Text = Text { bytes: [0; CAPACITY], length: 0 };

    pub fn of(bytes: &[u8]) -> Text {
        Text::EMPTY.and(bytes)
    }

    pub fn and(mut self, more: &[u8]) -> Text {
        for (place, &byte) in self.bytes[..CAPACITY - 1].iter_mut().skip(self.length).zip(more) {
            *place = byte;
            self.length += 1;
        }
        self
    }

    pub fn and_number(self, number: u64) -> Text {
        let start = if number < 10 { self } else { self.and_number(number / 10) };
        start.and(&[b'0' + (number % 10) as u8])
    }

    pub fn bytes(&self) -> &[u8] {
        self.c().to_bytes()
    }

    pub fn c(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }

    /// Of a path: its folder with a slash at the end, and the rest.
    pub fn folder_and_name(&self) -> (Text, &[u8]) {
        let bytes = self.bytes();
        match bytes
            .iter()
            .rposition(|&byte| byte == b'/')
            .and_then(|at| bytes.split_at_checked(at + 1))
        {
            Some((folder, name)) => (Text::of(folder), name),
            None => (Text::of(b"./"), bytes),
        }
    }
}

pub fn contains(text: &[u8], part: &[u8]) -> bool {
    text.windows(part.len()).any(|window| window == part)
}
