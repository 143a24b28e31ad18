//! Where in a buffer the kernel copies fastest.

pub const CACHE_LINE_BYTES: usize = 64;

/// Where to put, in this buffer, bytes that come from an address or from an offset in a file.
///
/// AMD's processors copy up to 3.5 times slower if the target lies 1 to 31 bytes further into its page
/// than the source, and `malloc` puts a large block 16 bytes into a page. With both at the same place
/// in a cache line, that cannot happen.
pub fn best_start(buffer: &[u8], source: u64) -> usize {
    ((source as usize).wrapping_sub(buffer.as_ptr().addr()) % CACHE_LINE_BYTES).min(buffer.len())
}
