//! A ranking for the terminal, and as CSV.

use super::changes::TASK_TIMES;
use crate::analysis::table::whole_table;
use crate::api::sweep::{RankedRun, Sweep};
use crate::text::{exact_duration, for_spreadsheet, percent, printable};

const UNKNOWN: &str = "-";

pub fn describe(sweep: &Sweep) -> String {
    let has_repeats = sweep.runs.iter().any(|run| run.jobs.len() > 1);
    let has_rates = sweep.runs.iter().any(|run| run.flops_per_second.is_some());
    let mut titles = sweep.settings.clone();
    titles.push("time".into());
    titles.extend(has_repeats.then(|| ["runs".into(), "spread".into()]).into_iter().flatten());
    titles.extend(has_rates.then(|| "GFlop/s".into()));
    titles.extend(["efficiency", "leading loss", "job"].map(String::from));
    let row = |run: &RankedRun| {
        let known = |text: Option<String>| text.unwrap_or(UNKNOWN.into());
        let mut cells: Vec<_> =
            sweep.settings.iter().map(|it| known(run.setup.get(it).cloned())).collect();
        cells.push(run.shortfall.clone().unwrap_or_else(|| exact_duration(run.seconds)));
        if has_repeats {
            let spread = (run.most_seconds - run.least_seconds) / run.seconds / 2.0;
            cells.push(run.jobs.len().to_string());
            cells.push(known((run.jobs.len() > 1).then(|| format!("±{:.1}%", spread * 100.0))));
        }
        cells.extend(
            has_rates.then(|| known(run.flops_per_second.map(|it| format!("{:.1}", it / 1e9)))),
        );
        let loss = run.leading_loss.as_ref().zip(run.leading_loss_share);
        cells.push(known(run.efficiency.map(percent)));
        cells.push(known(loss.map(|(name, share)| format!("{name} {}", percent(share)))));
        cells.push(run.id.clone());
        cells
    };
    let table = whole_table(titles, sweep.settings.len(), sweep.runs.iter().map(row).collect());
    let times = match &*sweep.compared {
        "tasks" => TASK_TIMES,
        _ => "Times are those of the whole runs, since they differ outside their tasks too.",
    };
    let rates = if has_rates { "" } else { " There is no GFlop/s: no task declares its flops." };
    format!("{}\n{table}\n{times}{rates}\n", printable(&sweep.headline))
}

/// The columns have the names of the JSON's keys, and each setting's own.
pub fn as_csv(sweep: &Sweep) -> anyhow::Result<Vec<u8>> {
    const FIGURES: [&str; 10] = [
        "id",
        "seconds",
        "least_seconds",
        "most_seconds",
        "repeats",
        "flops_per_second",
        "efficiency",
        "leading_loss",
        "leading_loss_share",
        "shortfall",
    ];
    let cell = |text: Option<&String>| text.map(|text| for_spreadsheet(text).into_owned());
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    // The prefix keeps a flag such as -b from being a formula, and a label from being a figure.
    let settings = sweep.settings.iter().map(|name| format!("setup.{name}"));
    writer.write_record(FIGURES.into_iter().map(String::from).chain(settings))?;
    for run in &sweep.runs {
        let times = [run.seconds, run.least_seconds, run.most_seconds];
        let rates = (run.jobs.len(), run.flops_per_second, run.efficiency);
        let loss = (cell(run.leading_loss.as_ref()), run.leading_loss_share);
        let setup = Vec::from_iter(sweep.settings.iter().map(|name| cell(run.setup.get(name))));
        writer.serialize((cell(Some(&run.id)), times, rates, loss, &run.shortfall, setup))?;
    }
    Ok(writer.into_inner()?)
}
