//! An event map: what each code of a program's FxT trace means. docs/formats.md describes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Deserialize;

use super::template::{Quantity, Template};

const VERSION: u32 = 1;
const MAX_CODE: u32 = 0xff_ffff;

/// The maps that come with fxtail, by the name that `--map` takes.
pub const SHIPPED_MAPS: [(&str, &str); 1] =
    [("eztrace", include_str!("../../../maps/eztrace.toml"))];

/// The default has no rules, and serves to list a trace's codes.
#[derive(Debug, Default)]
pub struct EventMap {
    pub(super) thread: ThreadSource,
    pub(super) initial_state: Option<String>,
    pub(super) rules: HashMap<u32, Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MapFile {
    version: Option<u32>,
    #[serde(default)]
    thread: ThreadSource,
    initial_state: Option<String>,
    events: BTreeMap<String, Rule>,
}

/// Where a record names its thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ThreadSource {
    /// In the word that FxT keeps for it.
    #[default]
    Record,
    First,
    Last,
}

/// What a record does. The parts take effect in the order of these fields.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    pub thread: Option<ThreadSource>,
    pub thread_name: Option<Template>,
    pub link_end: Option<Arc<str>>,
    pub pop: Option<Pop>,
    pub push: Option<Template>,
    pub event: Option<Template>,
    pub counter: Option<Template>,
    pub set: Option<Quantity>,
    pub add: Option<Quantity>,
    pub sub: Option<Quantity>,
    pub link_start: Option<Arc<str>>,
    pub key: Option<Template>,
    pub bytes: Option<Quantity>,
    /// Counts a message of this size that gets no link.
    pub sent_bytes: Option<Quantity>,
    pub thread_end: bool,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "expected `true`, or the name of the state to end")]
pub enum Pop {
    Any(bool),
    /// Only if the innermost state has this name.
    Named(String),
}

impl EventMap {
    pub fn parse(text: &str) -> Result<EventMap, String> {
        let file: MapFile = toml::from_str(text).map_err(|error| error.to_string())?;
        if let Some(version) = file.version.filter(|&version| version != VERSION) {
            return Err(format!(
                "it has version {version}, and this fxtail reads version {VERSION}"
            ));
        }
        let mut rules = HashMap::default();
        for (key, rule) in file.events {
            let code = parse_code(&key).ok_or_else(|| {
                format!("`{key}` is not a code; write a number up to {MAX_CODE:#x}, such as 0x7010")
            })?;
            rule.check().map_err(|problem| format!("the rule for {key} {problem}"))?;
            if rules.insert(code, rule).is_some() {
                return Err(format!("the code {code:#x} has two rules"));
            }
        }
        if rules.is_empty() {
            return Err("it has no rule under [events]".into());
        }
        Ok(EventMap { thread: file.thread, initial_state: file.initial_state, rules })
    }
}

fn parse_code(key: &str) -> Option<u32> {
    let key = key.replace('_', "").to_lowercase();
    let code = match key.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16),
        None => key.parse(),
    };
    code.ok().filter(|&code| code <= MAX_CODE)
}

impl Rule {
    fn check(&self) -> Result<(), &'static str> {
        let changes = [self.set, self.add, self.sub].iter().flatten().count();
        if changes != usize::from(self.counter.is_some()) {
            return Err("needs `counter` together with one of `set`, `add` and `sub`");
        }
        if self.key.is_some() != (self.link_start.is_some() || self.link_end.is_some()) {
            return Err("needs `key` together with `link_start` or `link_end`");
        }
        if self.bytes.is_some() && self.link_start.is_none() {
            return Err("has `bytes`, which only goes with `link_start`");
        }
        Ok(())
    }

    /// How many numbers a record must have. Its text starts after them.
    pub fn numbers_needed(&self) -> usize {
        let texts = [&self.thread_name, &self.push, &self.event, &self.counter, &self.key];
        let quantities = [self.set, self.add, self.sub, self.bytes, self.sent_bytes];
        let for_texts = texts.into_iter().flatten().map(Template::numbers_needed);
        let for_quantities = quantities.into_iter().flatten().map(Quantity::numbers_needed);
        for_texts.chain(for_quantities).max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_map_is_refused_with_its_cause() {
        for (events, cause) in [
            ("", "no rule"),
            ("0x1000000 = { pop = true }", "is not a code"),
            ("16 = { pop = true }\n0x10 = { pop = true }", "two rules"),
            ("1 = { psuh = 'a' }", "unknown field `psuh`"),
            ("1 = { push = 'a {name}' }", "`{name}` is none of"),
            ("1 = { push = 'a {0' }", "not closed"),
            ("1 = { pop = 1 }", "the name of the state"),
            ("1 = { counter = 'c' }", "one of `set`"),
            ("1 = { counter = 'c', set = 'x{0}' }", "expected a number"),
            ("1 = { link_start = 'l' }", "needs `key`"),
            ("1 = { thread = 'second' }", "expected one of"),
        ] {
            let error = EventMap::parse(&format!("[events]\n{events}")).unwrap_err();
            assert!(error.contains(cause), "{events}: {error}");
        }
    }

    #[test]
    fn a_map_saved_on_windows_is_the_same_map() {
        let map = EventMap::parse("\u{feff}[events]\r\n0X7_0A0 = { add = 1, counter = 'c' }\r\n");
        assert!(map.unwrap().rules.contains_key(&0x70a0));
    }
}
