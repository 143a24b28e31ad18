//! What can be read of a command before it starts: its words, and the scripts that it calls.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: u64 = 256 << 10;
/// Every rank asks the shared file system for these, so they are few.
const MAX_PATHS_TRIED: usize = 64;
const SCRIPT_ENDINGS: [&str; 4] = [".sh", ".bash", ".env", ".py"];

pub struct CommandText<'a> {
    words: &'a [OsString],
    /// The words, one to a line, and then the scripts.
    pub text: String,
}

impl<'a> CommandText<'a> {
    pub fn read(words: &'a [OsString]) -> CommandText<'a> {
        let lines: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
        let mut text = lines.join("\n");
        let mut unread = scripts_named_in(&text, Path::new(""));
        // A script is the command itself, or follows its interpreter, whatever its name.
        unread.extend(words.iter().take(3).map(PathBuf::from));
        let mut tried = BTreeSet::new();
        while tried.len() < MAX_PATHS_TRIED
            && let Some(path) = unread.pop()
        {
            if tried.insert(path.clone())
                && let Some(script) = read_text(&path)
            {
                unread.extend(scripts_named_in(&script, path.parent().unwrap_or(&path)));
                text.extend(["\n", &script]);
            }
        }
        CommandText { words, text }
    }

    /// Whether one of the command's own words is one of these programs.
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

/// A path that starts with a variable, like `$HERE/env.sh`, is looked for beside its script.
fn scripts_named_in(text: &str, folder: &Path) -> Vec<PathBuf> {
    let is_script = |word: &&str| {
        word.starts_with("./") || SCRIPT_ENDINGS.iter().any(|ending| word.ends_with(ending))
    };
    let paths = shell_words(text).filter(is_script).map(Path::new);
    let places = |path: &Path| [path.into(), folder.join(path.file_name().unwrap_or_default())];
    paths.flat_map(places).collect()
}

/// The start of a regular file, unless it is a binary one.
pub fn read_text(path: &Path) -> Option<String> {
    if !path.is_file() {
        return None;
    }
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    (!bytes.contains(&0)).then(|| String::from_utf8_lossy(&bytes).into_owned())
}
