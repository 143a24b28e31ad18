//! The live view's layout, and what the keys do to it.

use ratatui::Frame;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Stylize;
use ratatui::text::{Line, Text};

use super::node::ShownNode;
use super::shown::{ShownJob, ShownRun, jobs};
use super::view::{self, TextPage};

#[derive(Default)]
pub struct Screen {
    /// The job that the user has moved to. Until then, the worst one is shown.
    chosen: Option<(String, u32)>,
    /// The same for the run whose details are shown.
    chosen_run: Option<String>,
    /// The details have the whole screen.
    zoomed: bool,
    first_job: usize,
    first_detail: usize,
    detail_height: usize,
}

impl Screen {
    fn selected(&self, jobs: &[ShownJob]) -> usize {
        let chosen = self.chosen.as_ref().map(|(id, owner)| (id.as_str(), *owner));
        jobs.iter().position(|shown| Some(shown.job.key()) == chosen).unwrap_or(0)
    }

    fn selected_run(&self, job: &ShownJob) -> usize {
        let is_chosen = |shown: &ShownRun| Some(&shown.run().id) == self.chosen_run.as_ref();
        job.runs.iter().position(is_chosen).unwrap_or_else(|| job.first_run())
    }

    /// Moves through a job's ranks, and round from its last to its first.
    fn step_rank(&mut self, job: Option<&ShownJob>, step: isize) {
        if let Some(job) = job {
            let at = (self.selected_run(job) as isize + step).rem_euclid(job.runs.len() as isize);
            self.chosen_run = Some(job.runs[at as usize].run().id.clone());
        }
    }

    pub fn press(&mut self, key: KeyCode, nodes: &[ShownNode]) {
        let jobs = jobs(nodes);
        let selected = self.selected(&jobs);
        let last = jobs.len().saturating_sub(1);
        let page = self.detail_height.saturating_sub(1).max(1);
        let wanted = match key {
            KeyCode::Up | KeyCode::Char('k') => selected.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => (selected + 1).min(last),
            KeyCode::Home | KeyCode::Char('g') => 0,
            KeyCode::End | KeyCode::Char('G') => last,
            KeyCode::Left | KeyCode::Char('h') => {
                self.step_rank(jobs.get(selected), -1);
                selected
            }
            KeyCode::Right | KeyCode::Char('l') => {
                self.step_rank(jobs.get(selected), 1);
                selected
            }
            KeyCode::Enter => {
                self.zoomed = !self.zoomed;
                selected
            }
            KeyCode::PageDown | KeyCode::Char(' ') => {
                self.first_detail += page;
                selected
            }
            KeyCode::PageUp | KeyCode::Char('b') => {
                self.first_detail = self.first_detail.saturating_sub(page);
                selected
            }
            KeyCode::Esc => return *self = Screen::default(),
            _ => return,
        };
        if wanted != selected {
            self.first_detail = 0;
        }
        self.chosen = jobs.get(wanted).map(|shown| (shown.job.id.clone(), shown.job.owner));
    }

    pub fn draw(&mut self, frame: &mut Frame, nodes: &[ShownNode]) {
        let rows = [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)];
        let [top, body, bottom] = Layout::vertical(rows).areas(frame.area());
        let page = TextPage { width: body.width.into(), wraps: true };
        let height = usize::from(body.height);
        let jobs = jobs(nodes);
        let mut lines = view::problems(nodes, (height / 6).max(2), page);
        lines.extend(view::hidden_jobs(nodes, page));
        let mut position = String::new();
        if jobs.is_empty() {
            lines.push(Line::default());
            lines.extend(view::no_jobs(nodes, page));
        } else {
            let selected = self.selected(&jobs);
            if !self.zoomed {
                lines.extend(self.list(&jobs, selected, (height / 3).max(1), page));
            }
            let job = &jobs[selected];
            let mut details = view::details(job, self.selected_run(job), page).into_iter();
            lines.extend(details.next());
            self.detail_height = height.saturating_sub(lines.len());
            let hidden = details.len().saturating_sub(self.detail_height);
            self.first_detail = self.first_detail.min(hidden);
            lines.extend(details.skip(self.first_detail));
            let more = if self.first_detail < hidden { "more below · " } else { "" };
            position = format!("{more}job {} of {} ", selected + 1, jobs.len());
        }
        frame.render_widget(view::overview(nodes, &jobs), top);
        frame.render_widget(Text::from(lines), body);
        frame.render_widget(Line::from(position).right_aligned().dim(), bottom);
        frame.render_widget(self.keys(), bottom);
    }

    /// The list's heading, and at most `room` jobs with the selected one among them.
    fn list(
        &mut self,
        jobs: &[ShownJob],
        selected: usize,
        room: usize,
        page: TextPage,
    ) -> Vec<Line<'static>> {
        let last_start = selected.min(jobs.len().saturating_sub(room));
        self.first_job = self.first_job.min(last_start).max((selected + 1).saturating_sub(room));
        let mut lines = view::list(jobs, TextPage { width: page.width.saturating_sub(1), ..page });
        for (row, line) in lines.iter_mut().enumerate() {
            let is_selected = row == selected + 1;
            line.spans.insert(0, if is_selected { "›" } else { " " }.into());
            if is_selected {
                *line = std::mem::take(line).bold();
            }
        }
        lines.drain(1..=self.first_job);
        lines.truncate(1 + room);
        lines
    }

    fn keys(&self) -> Line<'static> {
        let enter = if self.zoomed { "list" } else { "zoom" };
        let keys =
            [("q", "quit"), ("↑↓", "job"), ("←→", "rank"), ("Enter", enter), ("PgDn", "scroll")];
        let spans = keys
            .map(|(key, action)| [format!(" {key}").not_dim().bold(), format!(" {action} ").dim()]);
        spans.into_iter().flatten().collect()
    }
}
