//! Spans of time in lanes: the latest one by one, older ones merged ever more.
//!
//! Spans are appended to an open page. A full page is sealed, and then shared with views as it is.
//! Once there are `MAX_PAGES`, each new page makes two old ones merge into one of the same size.

use std::ops::Range;
use std::sync::Arc;

const MAX_PAGES: usize = 56;
/// The latest pages are never merged.
const EXACT_PAGES: usize = 16;
const SPANS_PER_LANE: usize = 32;
const MIN_PAGE_SPANS: usize = 1024;
const MAX_PAGE_SPANS: usize = 8192;

/// One task or transfer, or several that followed each other in a lane.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: u64,
    pub end: u64,
    /// How much of the time between the two is covered.
    pub busy: u64,
    /// Merging adds these up: right for bytes, and a job id is read only if `count` is 1.
    pub detail: u64,
    pub count: u32,
    pub lane: u16,
    /// Of several, the one that prevails.
    pub name: u16,
}

impl Span {
    /// Worker ids, and so lanes, have 16 bits.
    #[inline]
    pub fn new(lane: usize, Range { start, end }: Range<u64>, name: u16, detail: u64) -> Span {
        let end = end.max(start);
        Span { start, end, busy: end - start, detail, count: 1, lane: lane as u16, name }
    }

    fn absorb(&mut self, next: &Span) {
        (self.start, self.end) = (self.start.min(next.start), self.end.max(next.end));
        self.busy = self.busy.saturating_add(next.busy).min(self.end - self.start);
        self.detail = self.detail.saturating_add(next.detail);
        self.count = self.count.saturating_add(next.count);
    }
}

/// Boyer and Moore's majority vote: a name that has most of the weight wins it.
#[derive(Clone, Copy, Default)]
pub struct Vote {
    pub name: u16,
    lead: f32,
}

impl Vote {
    #[inline]
    pub fn cast(&mut self, name: u16, weight: f32) {
        let lead = if name == self.name { self.lead + weight } else { self.lead - weight };
        *self = Vote { name: if lead > 0.0 { self.name } else { name }, lead: lead.abs() };
    }
}

/// Spans in the order in which they ended, within each lane.
#[derive(Debug, Default)]
pub struct Page {
    pub spans: Vec<Span>,
    /// The earliest start and the latest end.
    first: u64,
    last: u64,
}

impl Page {
    pub fn new(spans: Vec<Span>) -> Page {
        let widen =
            |(first, last): (u64, u64), span: &Span| (first.min(span.start), last.max(span.end));
        let (first, last) = spans.iter().fold((u64::MAX, 0), widen);
        Page { spans, first, last }
    }

    pub fn within(&self, times: Range<u64>) -> impl Iterator<Item = &Span> {
        let overlaps = move |start, end| start < times.end && end >= times.start;
        let spans = if overlaps(self.first, self.last) { &self.spans[..] } else { &[] };
        spans.iter().filter(move |span| overlaps(span.start, span.end))
    }
}

#[derive(Default)]
pub struct Track {
    sealed: Vec<Arc<Page>>,
    open: Vec<Span>,
}

impl Track {
    #[inline]
    pub fn push(&mut self, span: Span, lanes: usize) {
        self.open.push(span);
        if self.open.len() >= page_spans(lanes) {
            self.seal(lanes);
        }
    }

    /// Oldest first.
    pub fn pages(&self) -> Arc<[Arc<Page>]> {
        self.sealed.iter().cloned().chain([Arc::new(Page::new(self.open.clone()))]).collect()
    }

    #[cold]
    fn seal(&mut self, lanes: usize) {
        let size = page_spans(lanes);
        let page = Page::new(std::mem::replace(&mut self.open, Vec::with_capacity(size)));
        let now = page.last;
        self.sealed.push(Arc::new(page));
        if self.sealed.len() > MAX_PAGES {
            let older = self.least_missed_pair(now);
            let newer = self.sealed.remove(older + 1);
            self.sealed[older] = Arc::new(merged([&self.sealed[older], &newer], lanes, size));
        }
    }

    /// The neighbours that cover the least time for their age. Age counts a little less than in
    /// full, or a view of the whole run would find its first half in two or three pages.
    fn least_missed_pair(&self, now: u64) -> usize {
        let cost = |older: usize| {
            let from = older.checked_sub(1).map_or(0, |before| self.sealed[before].last);
            let to = self.sealed[older + 1].last;
            let root = (now.saturating_sub(to) as f64 + 1.0).sqrt();
            to.saturating_sub(from) as f64 / (root * root.sqrt())
        };
        let pairs = (0..self.sealed.len() - EXACT_PAGES - 1).map(|older| (cost(older), older));
        pairs.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, older)| older)
    }
}

#[inline]
fn page_spans(lanes: usize) -> usize {
    (lanes * SPANS_PER_LANE).clamp(MIN_PAGE_SPANS, MAX_PAGE_SPANS).max(2 * lanes)
}

/// Joins the neighbours that are closest, until at most `size` spans are left. Two are as close as
/// the smallest power of two on whose grid they start in one cell, and which is longer than either.
/// So a long task stays whole among short ones, and no span bridges a long silence.
fn merged(pages: [&Page; 2], lanes: usize, size: usize) -> Page {
    const APART: u8 = u64::BITS as u8 + 1;
    let spans = || pages.iter().flat_map(|page| &page.spans);
    let mut previous = vec![None; lanes];
    let mut histogram = [0; APART as usize + 1];
    let mut distances = Vec::with_capacity(2 * size);
    spans().for_each(|span| {
        let length = span.end - span.start;
        let before = previous[usize::from(span.lane)].replace((span.start, length));
        let distance = before.map_or(APART, |(start, other): (u64, u64)| {
            (u64::BITS - ((start ^ span.start) | length | other).leading_zeros()) as u8
        });
        histogram[usize::from(distance)] += 1;
        distances.push(distance);
    });

    // All neighbours closer than `limit` join, and the first `excess` of those at `limit`.
    let (mut limit, mut excess) = (0, distances.len().saturating_sub(size));
    while excess > histogram[usize::from(limit)] {
        excess -= histogram[usize::from(limit)];
        limit += 1;
    }

    let mut kept: Vec<Span> = Vec::with_capacity(size);
    let mut latest = vec![(0, Vote::default()); lanes];
    for (span, distance) in spans().zip(distances) {
        let (index, vote) = &mut latest[usize::from(span.lane)];
        let on_the_edge = distance == limit && excess > 0;
        excess -= usize::from(on_the_edge);
        if distance < limit || on_the_edge {
            vote.cast(span.name, span.busy as f32);
            kept[*index].absorb(span);
            kept[*index].name = vote.name;
        } else {
            (*index, *vote) = (kept.len(), Vote { name: span.name, lead: span.busy as f32 });
            kept.push(*span);
        }
    }
    let (first, last) = (pages[0].first.min(pages[1].first), pages[0].last.max(pages[1].last));
    Page { spans: kept, first, last }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spans(track: &Track) -> Vec<Span> {
        track.pages().iter().flat_map(|page| page.spans.clone()).collect()
    }

    #[test]
    fn a_long_run_keeps_its_sums_in_bounded_memory_and_is_coarser_with_age() {
        let (mut track, mut random) = (Track::default(), fastrand::Rng::with_seed(1));
        let (mut ends, mut busy) = ([0; 4], [0; 4]);
        for job in 0..600_000 {
            let lane = job % ends.len();
            let start = ends[lane] + random.u64(..500);
            ends[lane] = start + random.u64(..2000);
            busy[lane] += ends[lane] - start;
            track.push(Span::new(lane, start..ends[lane], 1, 1), ends.len());
        }
        let spans = spans(&track);
        assert!(spans.len() <= (MAX_PAGES + 1) * MIN_PAGE_SPANS);
        assert_eq!(spans.iter().map(|span| span.count).sum::<u32>(), 600_000);
        for (lane, busy) in busy.into_iter().enumerate() {
            let own = || spans.iter().filter(|span| usize::from(span.lane) == lane);
            assert_eq!(own().map(|span| span.busy).sum::<u64>(), busy);
            assert!(own().zip(own().skip(1)).all(|(before, after)| before.end <= after.start));
            assert!(own().all(|span| span.end - span.start < ends[lane] / 1000));
        }
        let tasks_in = |page: usize| {
            track.sealed[page].spans.iter().map(|span| span.count as usize).sum::<usize>()
        };
        assert!(tasks_in(0) > 3 * tasks_in(MAX_PAGES - EXACT_PAGES - 2));
        assert_eq!(tasks_in(MAX_PAGES - EXACT_PAGES), MIN_PAGE_SPANS);
    }

    #[test]
    fn a_long_task_and_a_silence_outlive_the_short_tasks_around_them() {
        let mut track = Track::default();
        let mut time = 0;
        for job in 0..300_000 {
            let length = if job == 1000 { 1_000_000 } else { 100 };
            track.push(Span::new(0, time..time + length, u16::from(job == 1000), job), 1);
            time += length + if job == 2000 { 1_000_000 } else { 0 };
        }
        let spans = spans(&track);
        let long = spans.iter().find(|span| span.name == 1).unwrap();
        assert_eq!((long.count, long.detail, long.busy), (1, 1000, 1_000_000));
        assert!(spans[0].count > 1);
        assert!(spans.iter().all(|span| span.busy == span.end - span.start));
    }

    #[test]
    fn times_in_any_order_and_of_any_size_stay_within_the_bound() {
        let (mut track, mut random) = (Track::default(), fastrand::Rng::with_seed(2));
        for _ in 0..100_000 {
            let times = random.u64(..) >> random.u8(..64)..random.u64(..);
            track.push(Span::new(random.usize(..3), times, 0, random.u64(..)), 3);
        }
        assert!(spans(&track).len() <= (MAX_PAGES + 1) * MIN_PAGE_SPANS);
    }
}
