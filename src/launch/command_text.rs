//! What a command's own words say. The scripts that it starts are never read.

use std::ffi::OsString;
use std::path::Path;

pub struct CommandText {
    pub words: Vec<String>,
    /// The words, one to a line.
    pub text: String,
}

impl CommandText {
    pub fn of(words: &[OsString]) -> CommandText {
        let words: Vec<_> = words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        CommandText { text: words.join("\n"), words }
    }

    /// Whether one of the words is one of these programs.
    pub fn starts_any(&self, programs: &[&str]) -> bool {
        let mut names = self.words.iter().filter_map(|word| Path::new(word).file_name()?.to_str());
        names.any(|name| programs.contains(&name))
    }
}

/// As a shell would cut the text, if it expanded nothing.
pub fn shell_words(text: &str) -> impl Iterator<Item = &str> {
    let is_boundary = |c: char| c.is_whitespace() || "\"'`;&|()<>\\".contains(c);
    text.split(is_boundary).filter(|word| !word.is_empty())
}
