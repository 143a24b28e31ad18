//! Builds traces that no recording has: other machines, other versions, rare events.

pub const MS: u64 = 1_000_000;
pub const MAIN: u64 = 900;
pub const ALL_CLASSES: u64 = 0x7fff_ffff;

pub struct Trace {
    pub big_endian: bool,
    pub wide: bool,
    pub records: Vec<u8>,
    /// Since the first record.
    pub now: u64,
}

impl Trace {
    pub fn empty(big_endian: bool, wide: bool) -> Trace {
        Trace { big_endian, wide, records: Vec::new(), now: 0 }
    }

    /// Set up, with a memory node.
    pub fn new() -> Trace {
        let mut trace = Trace::empty(false, true);
        trace.add(0xffff, &[ALL_CLASSES, MAIN]).add(0x5122, &[0, MAIN]);
        trace
    }

    fn number(&self, value: u64, bytes: usize) -> Vec<u8> {
        if self.big_endian {
            value.to_be_bytes()[8 - bytes..].into()
        } else {
            value.to_le_bytes()[..bytes].into()
        }
    }

    pub fn at(&mut self, milliseconds: u64) -> &mut Trace {
        self.now = milliseconds * MS;
        self
    }

    pub fn add(&mut self, code: u64, words: &[u64]) -> &mut Trace {
        self.record(code, words, Vec::new())
    }

    pub fn text(&mut self, code: u64, words: &[u64], text: &str) -> &mut Trace {
        self.record(code, words, [text.as_bytes(), b"\0"].concat())
    }

    fn record(&mut self, code: u64, words: &[u64], mut text: Vec<u8>) -> &mut Trace {
        let size = if self.wide { 8 } else { 4 };
        text.resize(text.len().next_multiple_of(size), 0);
        let tag = code << 8 | (words.len() + text.len() / size + 1) as u64;
        self.records.extend(self.number(5_000_000 * MS + self.now, 8));
        for &word in [0, tag].iter().chain(words) {
            self.records.extend(self.number(word, size));
        }
        self.records.extend(text);
        self
    }

    /// Worker `id` runs on the thread `1000 + id`.
    pub fn worker(&mut self, key: u64, id: u64, synchronous: bool) -> &mut Trace {
        self.add(0x5100, &[key, id, id, 0, id, synchronous.into(), 1000 + id])
            .add(0x5101, &[1000 + id, id])
    }

    pub fn submit(&mut self, job: u64) -> &mut Trace {
        self.add(0x5106, &[0, MAIN]).add(0x511a, &[job, u64::MAX, u64::MAX, job, 0, 0, MAIN])
    }

    /// As 1.4 records it.
    pub fn start(&mut self, job: u64, worker: u64, name: &str) -> &mut Trace {
        self.add(0x5104, &[job, 0, MAIN]).add(0x5105, &[job, 0, 1000 + worker]);
        self.text(0x512b, &[job, 1000 + worker], name).add(0x5102, &[job, 0, worker, 0])
    }

    pub fn end(&mut self, job: u64, worker: u64) -> &mut Trace {
        self.text(0x5103, &[job, 0, 0, worker, 1000 + worker], "cpu0_impl0")
            .add(0x5125, &[job, 1000 + worker])
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.with_blocks(1, if self.wide { 0x201 } else { 0x200 })
    }

    pub fn with_blocks(&self, space: u64, events_kind: u64) -> Vec<u8> {
        let block = |kind, body: &[u8]| {
            [self.number(16 + body.len() as u64, 8), self.number(kind, 4), vec![0; 4], body.into()]
                .concat()
        };
        let fields = [
            (space, 4),
            (1, 4),
            (2000, 4),
            (MAIN, 4),
            (0, 4),
            (1_700_000_000, 8),
            (0, 8),
            (0, 8),
            (0, 8),
            (4096, 4),
        ];
        let time: Vec<u8> =
            fields.iter().flat_map(|&(value, size)| self.number(value, size)).collect();
        let uname = [self.number(13, 4), b"Linux node1 6".into()].concat();
        let pids = [(7, b"someone-elses\0\0\0"), (MAIN, b"solver\0\0\0\0\0\0\0\0\0\0")];
        let mut pids: Vec<u8> = pids
            .iter()
            .flat_map(|(id, name)| [self.number(*id, 8), name.to_vec()].concat())
            .collect();
        pids.extend([0; 8]);
        let info =
            block(1, &[block(0x10, &time), block(0x11, &uname), block(0x14, &pids)].concat());
        let architecture: u32 = if self.big_endian { 0x2_0000 } else { 2 };
        [architecture.to_be_bytes().into(), info, block(events_kind, &self.records)].concat()
    }
}
