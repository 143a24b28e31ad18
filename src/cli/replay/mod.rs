//! `fxtail replay`: checks its arguments, and has `pacing` write the trace.

pub mod pacing;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use bytesize::ByteSize;

use crate::input::compression;
use crate::os::safe_path::is_same_file;
use pacing::Pace;

#[derive(clap::Args)]
pub struct Arguments {
    /// A finished trace; gzip, xz and zstd are unpacked
    file: PathBuf,
    /// The file to write, which is overwritten; or a folder to write it in. Missing folders are made
    target: PathBuf,
    /// How many times faster than the job ran; `inf` does not wait at all
    #[arg(long, default_value_t = 1.0, value_name = "FACTOR", value_parser = speed)]
    speed: f64,
    /// Flush only when this much is recorded, as FxT does with 64MiB [default: ten times a second]
    #[arg(long, value_name = "SIZE")]
    buffer: Option<ByteSize>,
}

fn speed(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&speed| speed > 0.0).ok_or("expected a number above 0")
}

pub fn execute(
    Arguments { file, mut target, speed, buffer }: Arguments,
) -> anyhow::Result<ExitCode> {
    if target.is_dir() || target.as_os_str().as_encoded_bytes().ends_with(b"/") {
        let is_packed = file
            .extension()
            .is_some_and(|end| compression::EXTENSIONS.iter().any(|known| end == *known));
        target
            .push(if is_packed { file.file_stem() } else { file.file_name() }.unwrap_or_default());
    }
    ensure!(!is_same_file(&file, &target), "{} would overwrite itself", file.display());
    pacing::replay(&file, &target, Pace { speed, buffer_bytes: buffer.map(|size| size.0) })?;
    Ok(ExitCode::SUCCESS)
}
