//! Knows gzip, xz and zstd by their first bytes.

use std::io::{self, Cursor, Read};

const GZIP: &[u8] = &[0x1f, 0x8b];
const XZ: &[u8] = b"\xfd7zXZ\0";
const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

/// Whether the file begins as one of them does.
pub fn is_compressed(mut stored: impl Read) -> bool {
    let mut magic = [0; XZ.len()];
    stored.read_exact(&mut magic).is_ok() && [GZIP, XZ, ZSTD].iter().any(|it| magic.starts_with(it))
}

pub fn open(mut stored: impl Read + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
    let mut magic = Vec::new();
    stored.by_ref().take(XZ.len() as u64).read_to_end(&mut magic)?;
    let whole = Cursor::new(magic.clone()).chain(stored);
    Ok(match &magic {
        magic if magic.starts_with(GZIP) => Box::new(flate2::read::MultiGzDecoder::new(whole)),
        magic if magic.starts_with(XZ) => {
            Box::new(liblzma::read::XzDecoder::new_multi_decoder(whole))
        }
        magic if magic.starts_with(ZSTD) => Box::new(zstd::Decoder::new(whole)?),
        _ => Box::new(whole),
    })
}
