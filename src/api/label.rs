//! The labels that a user gives a job with `run --label`.

pub const MOST_LABELS: usize = 16;
const MOST_NAME_BYTES: usize = 64;
const MOST_VALUE_BYTES: usize = 255;

/// From "NAME=VALUE".
pub fn parse(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE, such as grid=2x4")?;
    check(name, value)?;
    Ok((name.into(), value.into()))
}

pub fn check(name: &str, value: &str) -> Result<(), String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    if !(1..=MOST_NAME_BYTES).contains(&name.len()) || !name.chars().all(is_allowed) {
        return Err(format!("a label's name is 1 to {MOST_NAME_BYTES} letters, digits or _-."));
    }
    if value.len() > MOST_VALUE_BYTES {
        return Err(format!("a label's value takes at most {MOST_VALUE_BYTES} bytes"));
    }
    Ok(())
}

/// Its name in a metric, where it must not clash with fxtail's own.
pub fn in_metrics(name: &str) -> String {
    format!("label_{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}
