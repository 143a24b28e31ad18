//! A trace's text, kept as text in each format.

use crate::export::buffer::Buffer;
use crate::text::printable;

#[inline]
fn is_plain(text: &[u8]) -> bool {
    text.iter().fold(true, |plain, &byte| {
        plain & matches!(byte, b' '..=b'~') & (byte != b'"') & (byte != b'\\')
    })
}

/// On one line, without tabs. In a rec file, a backslash at its end would join the next line to it.
#[inline]
pub fn field<'a>(out: &'a mut Buffer, text: &[u8]) -> &'a mut Buffer {
    if is_plain(text) {
        return out.put(text);
    }
    out.put(&*printable(&String::from_utf8_lossy(text))).put(if text.ends_with(b"\\") {
        " "
    } else {
        ""
    })
}

/// Within the quotes of a DOT string.
#[inline]
pub fn dot<'a>(out: &'a mut Buffer, text: &[u8]) -> &'a mut Buffer {
    if is_plain(text) && !text.contains(&b'&') {
        return out.put(text);
    }
    out.put(
        printable(&String::from_utf8_lossy(text))
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;"),
    )
}
