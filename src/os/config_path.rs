//! Paths in the configuration file. No shell reads it, so `~` and `$HOME` would be taken for names
//! of folders.

use std::path::PathBuf;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

fn checked<E: Error>(path: PathBuf) -> Result<PathBuf, E> {
    if let Ok(rest) = path.strip_prefix("~") {
        let home = std::env::home_dir().ok_or(E::custom("there is no home folder for `~`"))?;
        return Ok(home.join(rest));
    }
    match path.to_string_lossy() {
        text if text.is_empty() => Err(E::custom("the path is empty")),
        text if text.split('/').any(|name| name.starts_with('$')) => {
            Err(E::custom("variables are not expanded here; write the path out, or use a flag"))
        }
        _ => Ok(path),
    }
}

pub fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    Vec::deserialize(deserializer)?.into_iter().map(checked).collect()
}

pub fn optional<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<PathBuf>, D::Error> {
    checked(PathBuf::deserialize(deserializer)?).map(Some)
}
