//! The page as one HTML file: its files as `data:` URLs, and the runs as JSON, which
//! web/page/recorded.js serves to it in place of a socket.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use serde_json::json;

use crate::api::board::Board;
use crate::api::message::Update;
use crate::api::view::Legend;
use crate::model::graph::ChainStep;
use crate::model::seconds;
use crate::model::timeline::{Charts, LongestTask, Marks, Overview, RESULT_BYTES, TimelineView};
use crate::server::http::assets;

/// All the timelines together keep this many bytes of spans, so that the file can be mailed.
const TIMELINE_BYTES: usize = 12 << 20;
/// The same for the points of their charts.
const CHART_POINTS: usize = 32_768;
const MIN_CHART_POINTS: usize = 32;
const MAX_OVERVIEW_POINTS: u64 = 240;
/// The report can fetch nothing, and no text of a trace can become an element.
const POLICY: &str = "default-src 'none'; script-src data: 'nonce-imports'; style-src data:; \
    img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'";

/// The report of all the board's runs.
pub fn html(board: &Board) -> String {
    let mut page = assets::INDEX.to_owned();
    let mut imports = BTreeMap::new();
    for (name, text) in assets::files() {
        let media_type = assets::media_type(name).replace(' ', "");
        // A module in a `data:` URL has no neighbours, so it imports them through a map.
        let text = text.replace(" from \"./", " from \"fxtail/");
        let url = format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(text));
        page = page.replace(&format!("\"assets/{name}\""), &format!("\"{url}\""));
        if name.ends_with(".js") {
            imports.insert(format!("fxtail/{name}"), url);
        }
    }
    let head = format!(
        "<meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\" />\n\
         <script type=\"importmap\" nonce=\"imports\">{}</script>\n<title>",
        json!({ "imports": imports })
    );
    let tail = format!(
        "<script id=\"recording\" type=\"application/json\">{}</script>\n</body>",
        recording(board)
    );
    page.replacen("<title>", &head, 1).replacen("</body>", &tail, 1)
}

/// What web/page/recorded.js reads.
#[derive(Serialize)]
struct EmbeddedRuns<'a, Run> {
    update: Update,
    runs: BTreeMap<&'a str, Run>,
}

#[derive(Serialize)]
struct RecordedRun<Span> {
    until_seconds: f64,
    legend: Legend,
    charts: Charts,
    whole_run: Overview,
    marks: Marks,
    longest: Vec<LongestTask>,
    chain: Vec<ChainStep>,
    tasks: Vec<Span>,
    running: Vec<Span>,
    transfers: Vec<Span>,
}

fn recording(board: &Board) -> String {
    // The report shows the runs as they were last known, however late it is written or read.
    let time = board.runs.iter().map(|run| run.known_until).fold(0.0, f64::max);
    let count = board.runs.len();
    let runs =
        board.runs.iter().map(|run| (run.id.as_str(), recorded_run(&run.snapshot.timeline, count)));
    let recording = EmbeddedRuns { update: Update::snapshot_of(board, time), runs: runs.collect() };
    let text = serde_json::to_string(&recording).expect("every key is text or a number");
    // With no `<` in it, no name can end the element that holds the text.
    text.replace('<', "\\u003c")
}

/// One of `count` runs, with its share of the report's size.
fn recorded_run(timeline: &TimelineView, count: usize) -> impl Serialize {
    let loaded = timeline.stored.as_ref().and_then(|stored| stored.load());
    let timeline = loaded.as_ref().unwrap_or(timeline);
    let points = (CHART_POINTS / count).max(MIN_CHART_POINTS) as u64;
    let reduced = timeline.reduced_to((TIMELINE_BYTES / count).min(RESULT_BYTES));
    let [tasks, running, transfers] = reduced.spans();
    RecordedRun {
        until_seconds: seconds(timeline.until),
        legend: Legend::of(timeline),
        charts: timeline.charts(0..timeline.until, points),
        whole_run: timeline.overview(points.min(MAX_OVERVIEW_POINTS)),
        marks: timeline.marks(0..timeline.until),
        longest: timeline.longest_tasks(),
        chain: timeline.chain.to_vec(),
        tasks,
        running,
        transfers,
    }
}
