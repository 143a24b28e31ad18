//! What a job that was started from this shell would do.

use super::folders::trace_folder;
use super::{Checked, folders};

/// `series` is StarPU's, such as "1.3", where it is known.
pub fn check_tracing(series: Option<&str>) -> Vec<Checked> {
    let old = matches!(series, Some("1.2" | "1.3"));
    let advice = "export STARPU_FXT_TRACE=1, or start the job with `fxtail run -- COMMAND`";
    let switch = match std::env::var("STARPU_FXT_TRACE").unwrap_or_default().as_str() {
        "" if old => Checked::fine("tracing", "it is on by default before StarPU 1.4"),
        "" => Checked::warning("tracing", "STARPU_FXT_TRACE is not set, so it is off", advice),
        value => match value.trim_start().parse::<u32>() {
            Ok(0) => Checked::warning("tracing", "STARPU_FXT_TRACE is 0, so it is off", advice),
            Ok(_) => Checked::fine("tracing", "STARPU_FXT_TRACE turns it on"),
            Err(_) => {
                let fact = format!("STARPU_FXT_TRACE is {value:?}, and StarPU wants a number");
                Checked::failure("tracing", fact, advice)
            }
        },
    };

    let folder = trace_folder();
    let shown = folder.display();
    let place = if let Err(error) = folders::try_writing(&folder) {
        let fact = format!("a job cannot write its trace to {shown}: {error}");
        Checked::failure("tracing", fact, "point STARPU_FXT_PREFIX at a folder of yours")
    } else if old && !folder.exists() {
        let fact = format!("{shown} does not exist, and StarPU makes it only from 1.4 on");
        Checked::failure("tracing", fact, "make that folder")
    } else if series == Some("1.2") && !shown.to_string().ends_with('/') {
        let fact = "StarPU 1.2 puts no slash between STARPU_FXT_PREFIX and the file's name";
        Checked::failure("tracing", fact, format!("export STARPU_FXT_PREFIX={shown}/"))
    } else {
        Checked::fine("tracing", format!("a job can write its trace to {shown}"))
    };
    vec![switch, place]
}

/// Whether the kernel lets `run` and `watch --pid` see a buffer before it is flushed.
pub fn check_memory_access() -> Checked {
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    judge_ptrace_scope(scope.trim(), nix::unistd::geteuid().is_root())
}

fn judge_ptrace_scope(scope: &str, root: bool) -> Checked {
    let flushes_only = || {
        Checked::warning(
            "memory",
            format!("kernel.yama.ptrace_scope is {scope}, so jobs show only what they flush"),
            "have it set to 1, or export STARPU_TRACE_BUFFER_SIZE=1 for frequent flushes",
        )
    };
    match (scope, root) {
        ("3", _) | ("2", false) => flushes_only(),
        ("1", false) => Checked::warning(
            "memory",
            "kernel.yama.ptrace_scope is 1, so `watch --pid` cannot read a job's buffer",
            "start the job with `fxtail run`, which can",
        ),
        _ => Checked::fine("memory", "ptrace_scope lets `run` and `watch --pid` read your jobs"),
    }
}

#[cfg(test)]
mod tests {
    use super::super::Grade::{Fine, Warning};
    use super::judge_ptrace_scope;

    #[test]
    fn each_ptrace_scope_is_judged_for_users_and_for_root() {
        for (scope, user, root) in
            [("", Fine, Fine), ("0", Fine, Fine), ("1", Warning, Fine), ("2", Warning, Fine)]
        {
            assert!(judge_ptrace_scope(scope, false).grade == user, "{scope}");
            assert!(judge_ptrace_scope(scope, true).grade == root, "{scope}");
        }
        assert!(judge_ptrace_scope("3", true).to_string().contains("only what they flush"));
    }
}
