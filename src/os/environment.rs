//! This process's environment variables.

/// An empty variable counts as unset. clap's `env` would refuse it, and so keep a job from starting.
pub fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
