//! Text from a trace, and figures, made fit for a terminal or a log.

pub mod named;

use std::borrow::Cow;

/// Replaces whatever a terminal would act on by a visible escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.chars().any(acts) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if acts(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown.into()
}

/// A cell of CSV that a spreadsheet would take for a formula gets an apostrophe in front, and so does
/// one that begins with an apostrophe.
pub fn for_spreadsheet(text: &str) -> Cow<'_, str> {
    let is_number = text.parse::<f64>().is_ok_and(f64::is_finite);
    match text.trim_start().starts_with(['=', '+', '-', '@', '\'']) && !is_number {
        true => format!("'{text}").into(),
        false => text.into(),
    }
}

/// A span of time with three significant digits or so: "12.3 ms", "2 min 05 s".
pub fn duration(seconds: f64) -> String {
    let whole = seconds as u64;
    match seconds {
        ..0.999_95e-3 => format!("{:.1} µs", seconds * 1e6),
        ..0.999_95 => format!("{:.1} ms", seconds * 1e3),
        ..60.0 => format!("{seconds:.1} s"),
        ..3600.0 => format!("{} min {:02} s", whole / 60, whole % 60),
        _ => format!("{} h {:02} min", whole / 3600, whole / 60 % 60),
    }
}

/// As `duration`, for times that are compared: "1.234 s".
pub fn exact_duration(seconds: f64) -> String {
    match seconds {
        1.0..10.0 => format!("{seconds:.3} s"),
        10.0..100.0 => format!("{seconds:.2} s"),
        100.0.. => format!("{seconds:.1} s"),
        _ => duration(seconds),
    }
}

pub fn bytes(count: u64) -> String {
    bytesize::ByteSize(count).display().si().to_string()
}

/// "1 task", "3 tasks".
pub fn count_of(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A sentence, fit to follow a colon. A first word like "CPU3" keeps its capitals.
pub fn as_clause(sentence: &str) -> String {
    let mut clause = sentence.to_owned();
    let first_word = sentence.split(' ').next().unwrap_or_default();
    if first_word.bytes().skip(1).all(|byte| byte.is_ascii_lowercase())
        && let Some(initial) = clause.get_mut(..1)
    {
        initial.make_ascii_lowercase();
    }
    if !clause.ends_with('.') {
        clause.push('.');
    }
    clause
}

pub fn as_sentence(clause: &str) -> String {
    let mut sentence = format!("{clause}.");
    if let Some(initial) = sentence.get_mut(..1) {
        initial.make_ascii_uppercase();
    }
    sentence
}

/// A sentence for each count that is not zero.
pub fn counted(kinds: &[(u64, &str)]) -> Vec<String> {
    let met = kinds.iter().filter(|(count, _)| *count > 0);
    met.map(|(count, what)| format!("{count} {what}")).collect()
}

/// At most this many characters, and "…" if there were more.
pub fn shortened(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((cut, _)) => format!("{}…", &text[..cut]).into(),
        None => text.into(),
    }
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// The lines of a file that people edit, each with its number, less blank ones and `#` comments.
pub fn lines_that_count(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    (1..).zip(lines).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

/// A time as people type it on a command line: "90", "1.5", or with units, as "2min 30s".
pub fn parse_nanoseconds(text: &str) -> Result<u64, String> {
    let time = match text.trim().parse::<f64>() {
        Ok(seconds) => std::time::Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    let nanoseconds = time.and_then(|time| u64::try_from(time.as_nanos()).ok());
    nanoseconds.ok_or_else(|| "expected seconds, such as 1.5, or a time such as 2min".into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_time_that_rounds_up_takes_the_next_unit() {
        let times = [0.000_999_9, 0.000_999_97, 0.999_9, 0.999_97].map(super::duration);
        assert_eq!(times, ["999.9 µs", "1.0 ms", "999.9 ms", "1.0 s"]);
    }
}
