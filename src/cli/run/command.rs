//! `fxtail run`.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use crate::cli::run::{Job, Observer, make_trace_folder};
use crate::daemon::Flags;
use crate::os::environment::variable;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    flags: Flags,
    /// Make the job's trace folder in DIR, where a service can follow it too [default: a private
    /// one in $STARPU_FXT_PREFIX, $TMPDIR or /tmp] [env: FXTAIL_TRACE_DIR]
    #[arg(long, value_name = "DIR")]
    trace_dir: Option<PathBuf>,
    /// The job and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let Arguments { flags, trace_dir, command: words } = arguments;
    let trace_dir = trace_dir.or(variable("FXTAIL_TRACE_DIR").map(PathBuf::from));
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    let folder = make_trace_folder(trace_dir.as_deref())
        .inspect_err(|error| tracing::warn!("{error:#}; the job runs unwatched"))
        .ok();
    if let Some(folder) = &folder {
        // StarPU 1.2 adds no slash itself.
        command.env("STARPU_FXT_TRACE", "1").env("STARPU_FXT_PREFIX", folder.join(""));
    }

    let mut job = match Job::start(&mut command) {
        Ok(job) => job,
        Err(error) => {
            // As a shell has it.
            let code = if error.kind() == ErrorKind::NotFound { 127 } else { 126 };
            crate::cli::report(&anyhow::Error::new(error).context(words[0].display().to_string()));
            let _ = folder.map(std::fs::remove_dir);
            return Ok(ExitCode::from(code));
        }
    };
    let observer = folder.and_then(|folder| Observer::start(job.pid(), folder, flags));
    let status = job.wait(|| observer.iter().for_each(Observer::look_now))?;
    if let Some(observer) = observer {
        observer.finish(|patience| job.is_interrupted_within(patience));
    }
    Ok(job.pass_on(status))
}
