//! Whether a program's StarPU can trace. The program is read, never run.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::Checked;
use super::elf::Elf;
use super::libraries;

// Texts in StarPU's code tell even where it is linked statically and stripped. They are disguised,
// so that fxtail does not hold them itself.
const IN_EVERY_STARPU: &str = "The|StarPU|watchdog|detected";
const ONLY_WITH_FXT: &str = "fut~setup";

const NAME_THE_BINARY: &str = "name the StarPU program that it starts, or the library or Python \
                               extension that it loads";

pub fn check(name: &Path, trace_dir: Option<PathBuf>) -> Vec<Checked> {
    examine(name, trace_dir).unwrap_or_else(|error| {
        let problem = format!("{}: {error:#}", name.display());
        vec![Checked::failure("program", problem, "give the path of a StarPU program or library")]
    })
}

fn examine(name: &Path, trace_dir: Option<PathBuf>) -> anyhow::Result<Vec<Checked>> {
    let path = locate(name).context("no such file, here or on PATH")?;
    if is_script(&path) {
        let problem = format!("{} is a script: which StarPU it uses is unknown", path.display());
        return Ok(vec![Checked::failure("program", problem, NAME_THE_BINARY)]);
    }
    let mut loaded = libraries::load(Elf::read(&path)?);
    let mut findings = Vec::new();
    if !loaded.missing.is_empty() {
        let names = loaded.missing.join(", ".as_ref());
        findings.push(Checked::failure(
            "program",
            format!("{} needs libraries that are not found: {}", path.display(), names.display()),
            "load the job's modules, or set LD_LIBRARY_PATH as the job does, and ask again",
        ));
    }
    // The likely ones first: some libraries take gigabytes.
    loaded.objects.sort_by_key(|object| !file_name(&object.path).contains("starpu"));
    match loaded.objects.iter().find(|it| holds(&it.path, IN_EVERY_STARPU).unwrap_or(false)) {
        Some(starpu) => findings.extend(judge(starpu, trace_dir)?),
        None if !loaded.missing.is_empty() => {}
        None => {
            let problem = format!("{} does not link to StarPU", path.display());
            findings.push(Checked::failure("program", problem, NAME_THE_BINARY));
        }
    }
    Ok(findings)
}

fn judge(library: &Elf, trace_dir: Option<PathBuf>) -> io::Result<Vec<Checked>> {
    let starpu = &library.path;
    let name = file_name(starpu);
    let series = name.strip_prefix("libstarpu-").and_then(|rest| Some(rest.split_once(".so")?.0));
    let described = match series {
        Some(series) => format!("StarPU {series} ({})", starpu.display()),
        None => format!("the StarPU inside {}", starpu.display()),
    };
    if !holds(starpu, ONLY_WITH_FXT)? {
        return Ok(vec![Checked::failure(
            "program",
            format!("{described} was built without FxT, so it cannot trace"),
            "use a StarPU configured with --with-fxt (Spack: starpu+fxt); Debian's is not",
        )]);
    }
    let mut findings =
        vec![Checked::fine("program", format!("{described} was built with FxT, so it can trace"))];
    findings.extend(super::environment::check_tracing(series));
    findings.push(super::preload::check(library, trace_dir));
    Ok(findings)
}

/// As the shell would, but a file in the current folder comes first. Behind the script that
/// libtool leaves in a build tree, the real program.
fn locate(name: &Path) -> Option<PathBuf> {
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = || std::env::split_paths(&search_path).map(|folder| folder.join(name));
    let path = match name.components().count() {
        1 if !name.is_file() => on_path().find(|path| path.is_file()).unwrap_or(name.to_owned()),
        _ => name.to_owned(),
    };
    let wrapped = path.with_file_name(".libs").join(path.file_name().unwrap_or_default());
    let path = if is_script(&path) && wrapped.is_file() { wrapped } else { path };
    path.exists().then_some(path)
}

fn is_script(path: &Path) -> bool {
    let mut start = [0; 2];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"#!"
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn holds(path: &Path, disguised: &str) -> io::Result<bool> {
    let text = disguised.replace('|', " ").replace('~', "_");
    let (file, mut window) = (File::open(path)?, Vec::new());
    while (&file).take(1 << 20).read_to_end(&mut window)? > 0 {
        if memchr::memmem::find(&window, text.as_bytes()).is_some() {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(text.len()));
    }
    Ok(false)
}
