//! The JSON keys and their sets of values, from the types' declarations and comments.

use ts_rs::TypeVisitor;

use super::table;
use crate::analysis::compare::Comparison;
use crate::analysis::summary::Summary;
use crate::api::board::{OutputState, Status};
use crate::api::exit::EndingKind;
use crate::api::message::{JobList, TraceList};
use crate::api::severity::Severity;
use crate::api::typescript::Declarations;
use crate::daemon::Reason;
use crate::model::Anomaly;
use crate::model::diagnosis::WaitKind;
use crate::model::forecast::ForecastBasis;
use crate::model::vocabulary::{Caveat, IdleReason, WorkerState};
use crate::server::ClientRefusal;

const LEAD: &str = "## JSON

| Source | Gives |
|---|---|
| `summary --json`, `job-ID.json` | [Summary](#summary) |
| `summary.json` | [RunResult](#runresult) |
| `compare --json` | [Comparison](#comparison), or [Sweep](#sweep) for many jobs |
| `predict --json` | [Prediction](#prediction) |
| `/api/v1/traces`, `/api/v1/jobs` | [TraceList](#tracelist), [JobList](#joblist) |
| [`/ws`](messages.md) | [Update](#update) and [ViewerMessage](#viewermessage); it takes [ViewerRequest](#viewerrequest) |

`null` means that the trace cannot tell, and a key with `?` may be absent. Ignore keys that you do not know.

";

/// The sets whose members need explaining. The others are listed among the types.
const SETS: [&[(&str, &[&str])]; 12] = [
    Status::ATTRIBUTES,
    Severity::ATTRIBUTES,
    EndingKind::ATTRIBUTES,
    WorkerState::ATTRIBUTES,
    IdleReason::ATTRIBUTES,
    WaitKind::ATTRIBUTES,
    ForecastBasis::ATTRIBUTES,
    Caveat::ATTRIBUTES,
    Anomaly::ATTRIBUTES,
    OutputState::ATTRIBUTES,
    Reason::ATTRIBUTES,
    ClientRefusal::ATTRIBUTES,
];

pub fn keys() -> String {
    let mut declarations = Declarations::of_messages();
    declarations.visit::<Summary>();
    declarations.visit::<Comparison>();
    declarations.visit::<TraceList>();
    declarations.visit::<JobList>();
    let linked = |word: &str| {
        let name = word.trim_end_matches(|c: char| !c.is_alphanumeric());
        if !declarations.by_name.contains_key(name) {
            return word.to_owned();
        }
        word.replace(name, &format!("[{name}](#{})", name.to_lowercase()))
    };
    let plain = |of_type: &str| {
        let short = of_type
            .replace(" | null>", "/null>")
            .replace("Array<", "list of ")
            .replace('>', "")
            .replace(" |", " or");
        let short =
            short.replace("{ [key in ", "map from ").replace("]?:", "]:").replace("]:", " to");
        let short = if short.contains("map from") { short.replace(" }", "") } else { short };
        short.split(' ').map(linked).collect::<Vec<_>>().join(" ")
    };
    let mut text = LEAD.to_owned();
    let is_set = |name: &str| SETS.iter().any(|set| set[0].0 == name);
    for (name, declaration) in declarations.by_name.iter().filter(|(name, _)| !is_set(name)) {
        let (about, rest) = take_comment(declaration);
        let body = rest.split_once(" = ").unwrap().1.trim_end().trim_end_matches(';');
        text += &format!("### {name}\n\n{about}{}", if about.is_empty() { "" } else { "\n\n" });
        text += &match body.strip_prefix('{').and_then(|it| it.strip_suffix(", }")) {
            Some(fields) if !fields.starts_with(" \"") => {
                let rows = split_fields(fields).into_iter();
                let rows =
                    rows.map(|[key, of_type, about]| [format!("`{key}`"), plain(&of_type), about]);
                table(["Key", "Type", "Meaning"], rows)
            }
            _ => format!("{}\n\n", plain(body)),
        };
    }
    text
}

/// The text of a leading `/** */`, and what follows it.
fn take_comment(text: &str) -> (String, &str) {
    let text = text.trim_start();
    let Some((comment, rest)) = text.strip_prefix("/**").and_then(|it| it.split_once("*/")) else {
        return (String::new(), text);
    };
    let words: Vec<_> = comment.split_whitespace().filter(|&word| word != "*").collect();
    (words.join(" ").replace("`None`", "`null`"), rest.trim_start())
}

/// Each field's key, type and comment.
fn split_fields(mut text: &str) -> Vec<[String; 3]> {
    let mut fields: Vec<[String; 3]> = Vec::new();
    while !text.is_empty() {
        let (about, rest) = take_comment(text);
        let (key, rest) = rest.split_once(": ").unwrap();
        let mut depth = 0;
        let ends_type = |c: char| {
            depth += i32::from("<[{".contains(c)) - i32::from(">]}".contains(c));
            c == ',' && depth == 0
        };
        let (of_type, rest) = rest.split_once(ends_type).unwrap_or((rest, ""));
        match fields.last_mut() {
            // Keys that need no comment share a row.
            Some([keys, known, other])
                if known == of_type && about.is_empty() && other.is_empty() =>
            {
                *keys += &format!("`, `{key}")
            }
            _ => fields.push([key.into(), of_type.into(), about]),
        }
        text = rest;
    }
    fields
}

pub fn values() -> String {
    let mut text = "## Values\n\n".to_owned();
    for set in SETS {
        let [(name, attributes), members @ ..] = set else { unreachable!("the set comes first") };
        text +=
            &format!("### {name}\n\n{}\n\n", comment_of(attributes)).replace("\n\n\n\n", "\n\n");
        let rows = members.iter().map(|(name, it)| [format!("`{name}`"), comment_of(it)]);
        text += &table(["Value", "Meaning"], rows);
    }
    text
}

/// From attributes such as `doc = r" Text"`.
fn comment_of(attributes: &[&str]) -> String {
    let lines = attributes.iter().filter_map(|it| it.strip_prefix("doc")?.split_once('='));
    let lines = lines.map(|(_, text)| syn::parse_str::<syn::LitStr>(text).unwrap().value());
    lines.collect::<String>().trim().into()
}
