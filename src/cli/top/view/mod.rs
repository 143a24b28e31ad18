//! Jobs as lines of text. The live view shows them in colour, and `--once` prints them plain.

mod details;
mod list;
mod typeset;
mod workers;

use ratatui::style::{Color, Style};
use ratatui::text::Span;

use super::message::Severity;
use super::node::Job;
pub use details::details;
pub use list::{list, no_jobs, overview, problems};
pub use typeset::Page;

const UNKNOWN: &str = "-";

/// Green is for a job that is known to be well now, and for nothing else.
fn colour(severity: Severity) -> Style {
    Style::new().fg(match severity {
        Severity::Critical | Severity::Aborted => Color::Red,
        Severity::Offline => Color::DarkGray,
        Severity::Stale => Color::Magenta,
        Severity::Slow => Color::Yellow,
        Severity::Unknown => Color::Cyan,
        Severity::Healthy => Color::Green,
        Severity::Finished => Color::Blue,
    })
}

/// One word for how the job is doing.
fn state(job: &Job) -> Span<'static> {
    let trace = job.trace;
    let stalled = trace.diagnoses.first().is_some_and(|worst| &*worst.name == "stalled");
    let word = match job.severity {
        Severity::Critical if stalled => "stalled",
        Severity::Critical => "stuck",
        Severity::Offline => "offline",
        Severity::Aborted => "aborted",
        Severity::Stale => "stale",
        Severity::Slow => "slow",
        Severity::Unknown if !trace.caught_up => "reading",
        Severity::Unknown if trace.running == Some(0) && &*trace.status == "running" => "idle",
        Severity::Unknown => &trace.status,
        Severity::Healthy => "healthy",
        Severity::Finished => "finished",
    };
    let style = colour(job.severity);
    let alarming = job.severity == Severity::Critical;
    Span::styled(word.to_owned(), if alarming { style.bold().reversed() } else { style })
}

/// The name of the first diagnosis, unless the figures behind it are old.
fn diagnosis(job: &Job) -> Span<'static> {
    let is_old = job.is_outdated() || job.severity == Severity::Unknown;
    let name = job.trace.diagnoses.first().filter(|_| !is_old).map(|worst| words(&worst.name));
    // Padded, so that the columns stand still when it changes.
    Span::styled(format!("{:15}", name.unwrap_or_default()), colour(job.severity))
}

/// "mpi_wait" as "MPI wait".
fn words(name: &str) -> String {
    name.replace('_', " ").replace("mpi", "MPI")
}

fn known<T>(figure: Option<T>, show: impl FnOnce(T) -> String) -> String {
    figure.map_or(UNKNOWN.into(), show)
}

/// At most five characters: "7.5", "9999", "12.3k".
fn compact(value: f64) -> String {
    match value {
        ..10.0 if value.fract() != 0.0 => format!("{value:.1}"),
        ..9999.5 => format!("{value:.0}"),
        _ => {
            let power = ((value / 0.9995).log(1000.0) as usize).clamp(1, 6);
            let scaled = value / 1000f64.powi(power as i32);
            let digits = usize::from(scaled < 99.95);
            format!("{scaled:.digits$}{}", ["k", "M", "G", "T", "P", "E"][power - 1])
        }
    }
}

/// A coarse span that does not flicker: "<1s", "42s", "17m".
fn age(seconds: f64) -> String {
    match seconds as u64 {
        0 => "<1s".into(),
        whole @ ..100 => format!("{whole}s"),
        whole @ ..6000 => format!("{}m", whole / 60),
        whole @ ..172_800 => format!("{}h", whole / 3600),
        whole => format!("{}d", whole / 86_400),
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    #[test]
    fn compact_figures_round_into_the_next_unit() {
        let shown = [0.0, 7.54, 9999.4, 9999.6, 99_960.0, 999_600.0, 2.5e12].map(super::compact);
        assert_eq!(shown, ["0", "7.5", "9999", "10.0k", "100k", "1.0M", "2.5T"]);
    }
}
