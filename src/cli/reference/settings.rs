//! The flags, from their help, and the configuration's keys, from config.example.toml.

use clap::{Arg, CommandFactory};

use super::table;
use crate::cli::Cli;

/// A flag that several commands share stands once, under all their names.
pub fn flags() -> String {
    let cli = Cli::command();
    let mut flags: Vec<([String; 2], Vec<String>)> = Vec::new();
    flags.extend(cli.get_arguments().map(|flag| (row(flag), vec!["every command".into()])));
    for command in cli.get_subcommands() {
        for row in command.get_arguments().map(row) {
            let name = format!("`{}`", command.get_name());
            match flags.iter_mut().find(|(known, _)| *known == row) {
                Some((_, commands)) => commands.push(name),
                None => flags.push((row, vec![name])),
            }
        }
    }
    let mut text = "## Flags\n\n".to_owned();
    let about =
        |it: &clap::Command| [format!("`{}`", it.get_name()), it.get_about().unwrap().to_string()];
    text += &table(["Command", "Does"], cli.get_subcommands().map(about));
    while let Some((_, commands)) = flags.first().cloned() {
        let rows = flags.extract_if(.., |(_, of)| *of == commands).map(|(row, _)| row);
        text += &format!(
            "### Flags of {}\n\n{}",
            commands.join(", "),
            table(["Flag", "Meaning"], rows)
        );
    }
    text
}

fn row(flag: &Arg) -> [String; 2] {
    let short = flag.get_short().map(|letter| format!("-{letter},"));
    let long = flag.get_long().map(|name| format!("--{name}"));
    let value = flag.get_value_names().filter(|_| flag.get_action().takes_values());
    let words: Vec<_> =
        [short, long, value.map(|names| names.join(" "))].into_iter().flatten().collect();
    let mut help = flag.get_help().unwrap().to_string();
    if let (Some(_), [default]) = (value, flag.get_default_values()) {
        help += &format!(" [default: {}]", default.display());
    }
    if let (Some(_), values @ [_, ..]) = (value, &flag.get_possible_values()[..]) {
        let names: Vec<_> = values.iter().map(|value| value.get_name()).collect();
        help += &format!(" [values: {}]", names.join(", "));
    }
    [format!("`{}`", words.join(" ")), help]
}

/// A key that is commented out there has no default.
pub fn keys() -> String {
    let mut text =
        "## Configuration\n\nThe keys of the [configuration file](configuration.md).\n\n"
            .to_owned();
    let example = include_str!("../../../config.example.toml");
    for section in example.split("\n[").skip(1) {
        let (name, lines) = section.split_once("]\n").unwrap();
        let (mut comment, mut rows) = (Vec::new(), Vec::new());
        for line in lines.lines().take_while(|line| !line.is_empty()) {
            let (is_set, line) = line.strip_prefix("# ").map_or((true, line), |rest| (false, rest));
            match line.split_once(" = ").filter(|(key, _)| !key.contains(' ')) {
                None => comment.push(line),
                Some((key, value)) => {
                    let default = if is_set { format!("`{value}`") } else { String::new() };
                    assert!(!comment.is_empty(), "{key} has no comment in config.example.toml");
                    rows.push([
                        format!("`{key}`"),
                        default,
                        std::mem::take(&mut comment).join(" "),
                    ]);
                }
            }
        }
        text +=
            &format!("### Section `[{name}]`\n\n{}", table(["Key", "Default", "Meaning"], rows));
    }
    text
}
