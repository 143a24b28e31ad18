//! Knows gzip, xz and zstd by their first bytes, and unpacks them.

use std::io::{self, Cursor, Read};

use liblzma::stream::{CONCATENATED, Stream};

/// How their files' names end, as a rule.
pub const EXTENSIONS: [&str; 3] = ["zst", "xz", "gz"];
const MAGIC_BYTES: usize = 6;
/// `zstd --long=31` makes the largest window. Memory is taken only as the window fills.
pub const LARGEST_WINDOW_BYTES: u64 = 1 << 31;

enum Compression {
    Gzip,
    Xz,
    Zstd,
}

impl Compression {
    fn of(magic: &[u8]) -> Option<Compression> {
        match magic {
            [0x1f, 0x8b, ..] => Some(Compression::Gzip),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Compression::Xz),
            // `pzstd` begins with a frame that readers skip.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Some(Compression::Zstd)
            }
            _ => None,
        }
    }
}

/// Whether the file begins as one of them does.
pub fn is_compressed(mut stored: impl Read) -> bool {
    let mut magic = [0; MAGIC_BYTES];
    stored.read_exact(&mut magic).is_ok() && Compression::of(&magic).is_some()
}

/// The unpacked bytes. Any other file gives its own.
pub fn open(stored: impl Read + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
    open_within(stored, LARGEST_WINDOW_BYTES)
}

/// As `open`. Reading fails if the file needs a larger window than this to be unpacked.
pub fn open_within(
    mut stored: impl Read + Send + 'static,
    window_bytes: u64,
) -> io::Result<Box<dyn Read + Send>> {
    let mut magic = Vec::new();
    stored.by_ref().take(MAGIC_BYTES as u64).read_to_end(&mut magic)?;
    let compression = Compression::of(&magic);
    let whole = Cursor::new(magic).chain(stored);
    Ok(match compression {
        Some(Compression::Gzip) => Box::new(flate2::read::MultiGzDecoder::new(whole)),
        Some(Compression::Xz) => {
            let decoder = Stream::new_auto_decoder(window_bytes, CONCATENATED)?;
            Box::new(liblzma::read::XzDecoder::new_stream(whole, decoder))
        }
        Some(Compression::Zstd) => {
            let mut decoder = zstd::Decoder::new(whole)?;
            decoder.window_log_max(window_bytes.ilog2())?;
            Box::new(decoder)
        }
        None => Box::new(whole),
    })
}
