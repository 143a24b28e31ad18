//! Spans of time in lanes: the latest one by one, older ones merged ever more.
//!
//! Spans are appended to an open page. A full page is sealed, and then shared with views as it is.
//! Once the track has all its pages, each new one makes two old ones merge into one.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::span::{Page, Span};
use crate::base::{self, List, ensure};
use crate::model::Validator;

const MAX_PAGES: usize = 56;
const MIN_PAGES: usize = 4;
/// Of `MAX_PAGES`, this many of the latest are never merged.
const EXACT_PAGES: usize = 16;
const SPANS_PER_LANE: usize = 32;
const MIN_PAGE_SPANS: usize = 1024;
const MAX_PAGE_SPANS: usize = 8192;
/// Under a memory limit, pages get smaller than `MIN_PAGE_SPANS`, down to this.
const SMALLEST_PAGE_SPANS: usize = 128;
/// The open page takes room twice, since a view has a copy of it.
const OPEN_PAGES: usize = 2;

#[derive(Default, Serialize, Deserialize)]
pub struct Track {
    sealed: Vec<Arc<Page>>,
    open: Vec<Span>,
    /// The size of a page, when the lanes were last counted.
    page_spans: usize,
    max_bytes: Option<usize>,
    /// How many spans were merged into others while a memory limit made the track smaller.
    pub merged_early: u64,
}

#[derive(Clone, Copy, PartialEq)]
struct Shape {
    pages: usize,
    page_spans: usize,
}

impl Shape {
    fn new(lanes: usize, max_bytes: Option<usize>) -> Shape {
        let max_spans = max_bytes.unwrap_or(usize::MAX) / size_of::<Span>();
        let ideal = (lanes * SPANS_PER_LANE).clamp(MIN_PAGE_SPANS, MAX_PAGE_SPANS);
        let affordable = (max_spans / (MAX_PAGES + OPEN_PAGES)).max(SMALLEST_PAGE_SPANS);
        let page_spans = ideal.min(affordable).max(2 * lanes);
        let pages = (max_spans / page_spans).saturating_sub(OPEN_PAGES);
        Shape { pages: pages.clamp(MIN_PAGES, MAX_PAGES), page_spans }
    }
}

impl Track {
    #[inline]
    pub fn push(&mut self, span: Span, lanes: usize) {
        self.open.push(span);
        if self.open.len() >= self.page_spans {
            self.fit(lanes);
        }
    }

    /// Oldest first.
    pub fn pages(&self) -> Arc<[Arc<Page>]> {
        self.sealed.iter().cloned().chain([Arc::new(Page::new(self.open.clone()))]).collect()
    }

    pub fn bytes(&self) -> usize {
        (self.sealed_spans() + OPEN_PAGES * self.open.len()) * size_of::<Span>()
    }

    /// Keeps the track within this many bytes from now on, but with a dozen spans for each lane.
    pub fn limit_to(&mut self, bytes: usize, lanes: usize) {
        self.max_bytes = Some(bytes);
        self.fit(lanes);
    }

    fn sealed_spans(&self) -> usize {
        self.sealed.iter().map(|page| page.spans.len()).sum()
    }

    /// Seals the open page if it is full, and merges until the track has its shape.
    #[cold]
    fn fit(&mut self, lanes: usize) {
        let shape = Shape::new(lanes, self.max_bytes);
        self.page_spans = shape.page_spans;
        if self.open.len() >= shape.page_spans {
            let full = std::mem::replace(&mut self.open, Vec::with_capacity(shape.page_spans));
            self.sealed.push(Arc::new(Page::new(full)));
        }
        self.open.shrink_to(shape.page_spans);
        let spans_before = self.sealed_spans();
        for page in self.sealed.iter_mut().filter(|page| page.spans.len() > shape.page_spans) {
            *page = Arc::new(Page::merged(std::slice::from_ref(page), shape.page_spans));
        }
        while self.sealed.len() > shape.pages {
            let older = self.least_missed_pair(shape.pages * EXACT_PAGES / MAX_PAGES);
            let merged = Page::merged(&self.sealed[older..older + 2], shape.page_spans);
            self.sealed.splice(older..older + 2, [Arc::new(merged)]);
        }
        if shape != Shape::new(lanes, None) {
            self.merged_early += (spans_before - self.sealed_spans()) as u64;
        }
    }

    /// The neighbours that cover the least time for their age. Age counts a little less than in
    /// full, or a view of the whole run would find its first half in two or three pages.
    fn least_missed_pair(&self, exact_pages: usize) -> usize {
        let now = self.sealed.last().map_or(0, |page| page.latest_end);
        let cost = |older: usize| {
            let from = older.checked_sub(1).map_or(0, |before| self.sealed[before].latest_end);
            let to = self.sealed[older + 1].latest_end;
            let root = (now.saturating_sub(to) as f64 + 1.0).sqrt();
            to.saturating_sub(from) as f64 / (root * root.sqrt())
        };
        let pairs = (0..self.sealed.len() - exact_pages - 1).map(|older| (cost(older), older));
        pairs.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, older)| older)
    }
}

impl Track {
    pub fn to_base(&self) -> base::Track {
        base::Track {
            sealed: self.sealed.iter().map(|page| page.to_base()).collect(),
            open: self.open.iter().map(|&span| span.into()).collect(),
            page_spans: self.page_spans as u32,
            max_bytes: self.max_bytes.map(|bytes| bytes as u64),
            merged_early: self.merged_early,
        }
    }

    pub fn from_base(saved: base::Track, lanes: usize, valid: &Validator) -> base::Result<Track> {
        valid.counts([saved.merged_early])?;
        let largest = Shape::new(lanes, None).page_spans;
        let is_sound = |spans: &List<base::Span>| {
            spans.len() <= largest
                && spans.iter().all(|&span| usize::from(Span::from(span).lane) < lanes)
        };
        ensure(
            saved.sealed.iter().all(|page| is_sound(&page.spans))
                && is_sound(&saved.open)
                && saved.page_spans as usize <= largest,
            "its timeline does not match its lanes",
        )?;
        Ok(Track {
            sealed: saved.sealed.convert(MAX_PAGES, Page::from_base)?,
            open: saved.open.0.into_iter().map(Span::from).collect(),
            page_spans: saved.page_spans as usize,
            max_bytes: saved.max_bytes.map(|bytes| bytes as usize),
            merged_early: saved.merged_early,
        })
    }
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

    #[test]
    fn a_short_task_with_a_rare_name_stays_single() {
        let mut track = Track::default();
        for job in 0..300_000 {
            track.push(Span::new(0, job * 100..job * 100 + 90, u16::from(job == 1000), job), 1);
        }
        let rare = spans(&track).into_iter().find(|span| span.name == 1).unwrap();
        assert_eq!((rare.count, rare.detail), (1, 1000));
    }

    #[test]
    fn a_wide_track_keeps_to_a_limit_set_at_any_time_and_loses_no_task() {
        let (mut track, limit) = (Track::default(), 400_000);
        for job in 0..200_000 {
            if job == 100_000 {
                track.limit_to(limit, 256);
                assert!(track.bytes() <= limit && track.merged_early > 0);
            }
            track.push(Span::new(job as usize % 256, job..job + 200, 1, job), 256);
        }
        assert!(track.bytes() <= limit && track.bytes() > limit / 2);
        assert_eq!(spans(&track).iter().map(|span| span.count).sum::<u32>(), 200_000);
    }
}
