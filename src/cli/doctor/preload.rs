//! Whether the library that `run` preloads will take effect in a program.

use std::path::PathBuf;

use super::Checked;
use super::elf::Elf;
use crate::launch::{likely_preload_folder, trace_parent};

const WITHOUT: &str = "tracing then costs more, and stays off if the program turns it off";

/// `library` is the file that holds StarPU: the program itself, if it is linked statically.
pub fn check(library: &Elf, trace_dir: Option<PathBuf>) -> Checked {
    let no_effect = |cause: &str, advice: &str| {
        let fact = format!("`run`'s library will not take effect, because {cause}; {WITHOUT}");
        Checked::warning("preload", fact, advice)
    };
    if Elf::read("/proc/self/exe".as_ref()).is_ok_and(|own| own.machine != library.machine) {
        let advice = "give `run` --no-preload, or the loader prints an error";
        return no_effect("the program is built for another kind of processor", advice);
    }
    if !library.path.file_name().is_some_and(|name| name.to_string_lossy().contains(".so")) {
        return no_effect("StarPU is linked statically", "link the program to a shared StarPU");
    }
    match likely_preload_folder(&trace_parent(trace_dir).0) {
        Err(unfit) => no_effect(&unfit.to_string(), "set XDG_CACHE_HOME to another folder"),
        Ok(folder) => {
            let cost = match library.imports("_starpu_gettid") {
                true => "and make it cheaper",
                false => "but cannot make it cheaper in this build of StarPU",
            };
            let place = folder.display();
            Checked::fine(
                "preload",
                format!("`run`'s library, in {place}, will keep tracing on, {cost}"),
            )
        }
    }
}
