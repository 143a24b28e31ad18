/// A tail file with a right checksum, which a fuzzer would never hit on. The input's first line is
/// its state, and the rest its records.
pub fn tail_file(input: &[u8]) -> Vec<u8> {
    const RECORDS_OFFSET: usize = 8192;
    let mut parts = input.splitn(2, |&byte| byte == b'\n');
    let (state, records) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let slot = [&(state.len() as u32).to_le_bytes()[..], &0u64.to_le_bytes(), state].concat();
    let mut file =
        [b"fxtail tail\n\x01\0\0\0", &crc32fast::hash(&slot).to_le_bytes()[..], &slot].concat();
    file.resize(RECORDS_OFFSET, 0);
    file.extend(records);
    file
}
