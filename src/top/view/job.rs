//! A job of several ranks: its own sentence, and its ranks side by side.

use ratatui::style::{Style, Stylize};
use ratatui::text::Line;

use super::typeset::{Column, TextPage};
use super::{colour, diagnosis_name, known, run_state, title};
use crate::text::{duration, percent};
use crate::top::shown::{ShownJob, ShownRun, ShownState};

/// Of a larger job, the table has the worst ranks.
const MOST_RANKS: usize = 32;

/// The first line is the title.
pub fn summary(shown: &ShownJob, page: TextPage) -> Vec<Line<'static>> {
    let job = &shown.job;
    let parts = [
        job.program.clone(),
        Some(format!("{} of {} ranks", job.ranks_seen, job.ranks)),
        job.user.clone(),
        Some(format!("job {}", job.id)),
    ];
    let mut lines = vec![title(parts, page)];
    let headline = match shown.state {
        ShownState::Offline => "Offline: these are the last figures that its daemons sent.",
        ShownState::Known(_) => &job.headline,
    };
    lines.extend(page.paragraph("", headline, colour(shown.state).bold()));
    if let Some(worst) = job.diagnoses.first().filter(|worst| !worst.advice.is_empty()) {
        lines.extend(page.paragraph("Try", &worst.remedy(), Style::new()));
    }
    lines.extend(super::time_left(job.forecast.as_ref(), shown.state, page));
    lines.extend(job.notes.iter().flat_map(|note| page.paragraph("Note", note, Style::new())));
    lines.push(Line::default());
    lines.extend(ranks(shown, page));
    lines.push(Line::default());
    lines
}

/// The rank that holds up the others looks the healthiest: its tasks take longer, or it has more.
fn ranks(shown: &ShownJob, page: TextPage) -> Vec<Line<'static>> {
    const COLUMNS: [Column; 7] = [
        Column::figure("RANK", 0),
        Column::text("NODE", 8, 2),
        Column::text("STATE", 8, 0),
        Column::figure("BUSY", 0),
        Column::figure("DONE", 1),
        Column::figure("MEAN TASK", 0),
        Column::text("DIAGNOSIS", 15, 3),
    ];
    let job = &shown.job;
    let row = |rank: &ShownRun| {
        let run = rank.run();
        let is_culprit = job.culprit_rank.is_some() && job.culprit_rank == run.rank_in_job();
        let diagnoses = if is_culprit { &job.diagnoses } else { &run.snapshot.diagnoses };
        [
            known(run.rank_in_job(), |rank| rank.to_string()).into(),
            run.host.clone().into(),
            run_state(rank),
            known(run.main_busy_share(), percent).into(),
            known(run.snapshot.tasks_executed, |done| done.to_string()).into(),
            known(run.mean_task_seconds(), duration).into(),
            diagnosis_name(diagnoses, if is_culprit { shown.state } else { rank.state }),
        ]
    };
    let worst = &job.traces[..job.traces.len().min(MOST_RANKS)];
    let listed = shown.runs.iter().filter(|rank| worst.contains(&rank.run().id));
    let mut lines = page.table(&COLUMNS, listed.map(row).collect());
    if shown.runs.len() > MOST_RANKS {
        lines.push(format!("and {} more, none worse", shown.runs.len() - MOST_RANKS).dim().into());
    }
    lines
}
