//! Jobs as lines of text. The live view shows them in colour, and `--once` prints them plain.

mod details;
mod job;
mod list;
mod typeset;
mod workers;

use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};

use super::shown::{ShownJob, ShownRun, ShownState};
use crate::api::board::{Run, Status};
use crate::api::severity::Severity;
use crate::model::diagnosis::Diagnosis;
use crate::model::forecast::Forecast;
use crate::text::percent;
pub use details::details;
pub use list::{hidden_jobs, list, no_jobs, overview, problems};
pub use typeset::TextPage;

const UNKNOWN: &str = "-";

/// Green is for a job that is known to be well now, and for nothing else.
fn colour(state: ShownState) -> Style {
    let ShownState::Known(severity) = state else { return Style::new().fg(Color::DarkGray) };
    Style::new().fg(match severity {
        Severity::Critical | Severity::Aborted => Color::Red,
        Severity::Stale => Color::Magenta,
        Severity::Slow => Color::Yellow,
        Severity::Unknown => Color::Cyan,
        Severity::Healthy => Color::Green,
        Severity::Finished => Color::Blue,
    })
}

fn run_state(shown: &ShownRun) -> Span<'static> {
    state_word(shown.state, shown.run(), &shown.run().snapshot.diagnoses)
}

fn job_state(shown: &ShownJob) -> Span<'static> {
    state_word(shown.state, shown.runs[shown.first_run()].run(), &shown.job.diagnoses)
}

/// One word for how a job or a run is doing. `run` tells why, if that is not known.
fn state_word(state: ShownState, run: &Run, diagnoses: &[Diagnosis]) -> Span<'static> {
    let stalled = diagnoses.first().is_some_and(|worst| worst.name == "stalled");
    let is_idle = run.snapshot.running == Some(0) && run.status == Status::Running;
    let word = match state {
        ShownState::Offline => "offline",
        ShownState::Known(Severity::Critical) if stalled => "stalled",
        ShownState::Known(Severity::Critical) => "stuck",
        ShownState::Known(Severity::Unknown) if !run.caught_up => "reading",
        ShownState::Known(Severity::Unknown) if is_idle => "idle",
        ShownState::Known(Severity::Unknown) => run.status.name(),
        ShownState::Known(severity) => severity.name(),
    };
    let style = colour(state);
    let alarming = state == ShownState::Known(Severity::Critical);
    Span::styled(word, if alarming { style.bold().reversed() } else { style })
}

/// The name of the first diagnosis, unless the figures behind it are old.
fn diagnosis_name(diagnoses: &[Diagnosis], state: ShownState) -> Span<'static> {
    let is_old = state.is_outdated() || state == ShownState::Known(Severity::Unknown);
    let name = match diagnoses.first() {
        Some(worst) if !is_old => words(&worst.name),
        _ => String::new(),
    };
    // Padded, so that the columns stand still when it changes.
    Span::styled(format!("{name:15}"), colour(state))
}

/// A rule across the page, with the parts that are known in it.
fn title(parts: impl IntoIterator<Item = Option<String>>, page: TextPage) -> Line<'static> {
    let text = format!(" {} ", parts.into_iter().flatten().collect::<Vec<_>>().join(" · "));
    let text = typeset::cut(text.bold(), page.width.saturating_sub(2));
    let rule = "─".repeat(page.width.saturating_sub(2 + text.width()));
    Line::from(vec!["──".dim(), text, rule.dim()])
}

/// The progress and the time left. A forecast from old figures is left out.
fn time_left(forecast: Option<&Forecast>, state: ShownState, page: TextPage) -> Vec<Line<'static>> {
    match forecast {
        Some(forecast) if !state.is_outdated() => {
            let text = format!("{} done. {}", percent(forecast.progress), forecast.sentence);
            page.paragraph("Progress", &text, Style::new())
        }
        _ => Vec::new(),
    }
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

#[cfg(test)]
mod tests {
    #[test]
    fn compact_figures_round_into_the_next_unit() {
        let shown = [0.0, 7.54, 9999.4, 9999.6, 99_960.0, 999_600.0, 2.5e12].map(super::compact);
        assert_eq!(shown, ["0", "7.5", "9999", "10.0k", "100k", "1.0M", "2.5T"]);
    }
}
