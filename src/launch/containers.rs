//! What a command's text tells of a container that it starts.

use std::path::Path;

use super::command_text::shell_words;

/// Each has its own start for the names of its variables.
pub const APPTAINERS: [(&str, &str); 2] =
    [("apptainer", "APPTAINER"), ("singularity", "SINGULARITY")];
const OTHERS: [&str; 8] =
    ["bwrap", "ch-run", "docker", "enroot", "podman", "sarus", "shifter", "unshare"];

/// Whether the text names something that may hide a folder from the job.
pub fn names_container(text: &str) -> bool {
    let is_container = |word: &str| {
        OTHERS.contains(&word)
            || APPTAINERS.iter().any(|(program, _)| *program == word)
            || word.starts_with("--container")
    };
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).any(is_container)
}

/// Whether the text names a container that may not show this folder at its own path. Apptainer is
/// told to bind what the job needs.
pub fn may_hide(text: &str, folder: &Path) -> bool {
    let words: Vec<_> = shell_words(text).collect();
    let names = |program: &str| words.iter().any(|word| Path::new(word).ends_with(program));
    let covers = |place: &str| place.starts_with('/') && folder.starts_with(place);
    if names("bwrap") {
        let mut mounts = (0..words.len()).filter_map(|start| match words[start..] {
            [flag, from, to, ..] if flag.contains("-bind") && covers(to) => Some(from != to),
            ["--tmpfs", place, ..] if covers(place) => Some(true),
            _ => None,
        });
        return mounts.next_back().unwrap_or(true);
    }
    if names("unshare") {
        let enters_root = names("chroot") || names("pivot_root") || text.contains("--root");
        return enters_root || (names("mount") && words.iter().any(|word| covers(word)));
    }
    names_container(text) && !APPTAINERS.iter().any(|(program, _)| names(program))
}

fn is_tmp(word: &str) -> bool {
    Path::new(word) == Path::new("/tmp")
}

fn covers_tmp(word: &str) -> bool {
    word == "/" || is_tmp(word)
}

/// Whether the last that the text does to the container's /tmp leaves it read-only.
pub fn locks_tmp(text: &str) -> bool {
    let mut is_locked = false;
    let mut is_own_mount = false;
    let words: Vec<_> = shell_words(text).collect();
    for start in 0..words.len() {
        match words[start..] {
            ["--ro-bind" | "--ro-bind-try", _, place, ..] if covers_tmp(place) => {
                is_locked = true;
                is_own_mount = is_tmp(place);
            }
            ["--bind" | "--dev-bind", _, place, ..] | ["--tmpfs", place, ..]
                if covers_tmp(place) =>
            {
                is_locked = false;
                is_own_mount = is_tmp(place);
            }
            ["--remount-ro", place, ..] if is_tmp(place) || (place == "/" && !is_own_mount) => {
                is_locked = true;
            }
            ["--no-mount", kinds, ..] if kinds.split(',').any(|kind| kind == "tmp") => {
                is_locked = true;
            }
            _ => {}
        }
    }
    for statement in text.split(['\n', ';', '&']) {
        let words: Vec<_> = shell_words(statement).collect();
        if words.contains(&"mount") && words.iter().any(|word| covers_tmp(word)) {
            let mut options = words.iter().flat_map(|word| word.split(','));
            is_locked = options.any(|option| ["ro", "-oro", "-r", "--read-only"].contains(&option));
        }
    }
    is_locked
}

/// Whether the text gives a container whose /tmp is locked this folder, or one above it.
pub fn binds(text: &str, folder: &Path) -> bool {
    let holds_folder = |place: &str| !covers_tmp(place) && folder.starts_with(place);
    let words: Vec<_> = shell_words(text).collect();
    words.windows(3).any(|words| match *words {
        ["--bind" | "--dev-bind", from, to] if from == to => holds_folder(to),
        ["--bind" | "-B", place, next] => !next.starts_with('/') && holds_folder(place),
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_mount_that_covers_tmp_decides() {
        for text in [
            "bwrap --ro-bind / / ./job",
            "bwrap --bind / / --tmpfs /tmp --remount-ro /tmp ./job",
            "bwrap --ro-bind /usr /usr --remount-ro / ./job",
            "apptainer exec --no-mount home,tmp a.sif job",
            "unshare -m sh -c 'mount -t tmpfs -o size=1M,ro none /tmp/ && ./job'",
            "mount --bind /tmp /tmp; mount -o remount,bind,ro /tmp",
        ] {
            assert!(locks_tmp(text), "{text}");
        }
        for text in [
            "bwrap --ro-bind / / --tmpfs /tmp ./job",
            "bwrap --ro-bind /usr /usr --tmpfs /tmp --remount-ro / ./job",
            "unshare -m sh -c 'mount -t tmpfs none /tmp; mount -o ro -t tmpfs none /scratch'",
        ] {
            assert!(!locks_tmp(text), "{text}");
        }
    }

    #[test]
    fn a_container_hides_what_it_does_not_bind_or_covers() {
        let hides = |text| may_hide(text, "/home/ada/.cache".as_ref());
        for text in [
            "bwrap --ro-bind /usr /usr job",
            "bwrap --bind / / --tmpfs /home job",
            "unshare -m sh -c 'mount -t tmpfs none /home; job'",
            "srun --container-image=a job",
            "ch-run image -- job",
        ] {
            assert!(hides(text), "{text}");
        }
        for text in [
            "./job",
            "bwrap --ro-bind / / --tmpfs /tmp job",
            "unshare -m sh -c 'mount -t tmpfs none /tmp; job'",
            "/opt/bin/apptainer exec --containall a.sif job",
        ] {
            assert!(!hides(text), "{text}");
        }
    }

    #[test]
    fn a_folder_is_bound_only_at_its_own_place() {
        let is_bound = |text| binds(text, "/scratch/traces".as_ref());
        assert!(is_bound("bwrap --bind /scratch /scratch job"));
        assert!(is_bound("apptainer exec -B /scratch/traces a.sif job"));
        assert!(!is_bound("bwrap --bind /scratch /data job"));
        assert!(!is_bound("bwrap --bind / / --remount-ro / job"));
        assert!(!binds("mount --bind /tmp /tmp; mount -o remount,ro /tmp", "/tmp".as_ref()));
    }
}
