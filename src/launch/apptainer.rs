//! How the job's variables, its trace folder and the library get into Apptainer or Singularity.

use std::ffi::OsString;

use super::command_text::CommandText;
use super::containers::APPTAINERS;
use super::launchers::{LOADER_VARIABLE, inherited, spreads};
use super::preload::Preload;
use crate::copier::OwnFolder;
use crate::os::environment::variable;

/// With one of these, Apptainer passes on only the variables that are meant for it.
const CLEANING_FLAGS: [&str; 5] = ["-e", "--cleanenv", "-C", "--containall", "--compat"];

/// The variables that carry `given`, the folder and the library into an Apptainer that the command
/// names.
pub fn variables(
    given: &[(String, OsString)],
    folder: Option<&OwnFolder>,
    preload: Option<&Preload>,
    command: &CommandText,
) -> Vec<(String, OsString)> {
    let Some((_, start)) = APPTAINERS.iter().find(|(program, _)| command.starts_any(&[program]))
    else {
        return Vec::new();
    };
    // Each reads the other's variables too, as Apptainer is often installed as `singularity`.
    let set_by_user = |end: &str| {
        let mut names = APPTAINERS.iter().map(|(_, start)| format!("{start}{end}"));
        names.find(|name| variable(name).is_some())
    };
    let name_for = |end: &str| set_by_user(end).unwrap_or(format!("{start}{end}"));
    let mut added = Vec::new();
    for (name, value) in given {
        let end = format!("ENV_{name}");
        if name.starts_with("STARPU_") || name.starts_with("FXTAIL_") {
            added.push((name_for(&end), value.clone()));
        } else if let Some(preload) = preload.filter(|_| name == LOADER_VARIABLE)
            && (set_by_user(&end).is_some()
                || command.words.iter().any(|word| CLEANING_FLAGS.contains(&word.as_str())))
        {
            added.push((name_for(&end), preload.after(variable(&name_for(&end)))));
        }
    }
    // Apptainer fails on a node that lacks what it is to bind.
    let folder = folder.map(|folder| &folder.path).filter(|_| !spreads(command));
    let paths = folder.into_iter().chain(preload.map(|preload| &preload.path));
    let paths = paths.filter_map(|path| path.to_str()).filter(|path| !path.contains([',', ':']));
    let ours: Vec<_> = paths.map(String::from).collect();
    if !ours.is_empty() {
        let name = name_for("_BIND");
        let all: Vec<_> = inherited(&name).into_iter().chain(ours).collect();
        added.push((name, all.join(",").into()));
    }
    added
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apptainer_gets_the_variables_and_on_this_node_the_folder() {
        let folder = OwnFolder::direct("/scratch/f".into());
        let added = |command: &str| {
            let words: Vec<_> = command.split(' ').map(OsString::from).collect();
            let command = CommandText::of(&words);
            let added =
                variables(&[("STARPU_A".into(), "1".into())], Some(&folder), None, &command);
            Vec::from_iter(added.into_iter().map(|it| it.0))
        };
        assert_eq!(
            added("apptainer exec -e a.sif job"),
            ["APPTAINERENV_STARPU_A", "APPTAINER_BIND"]
        );
        assert_eq!(added("mpirun apptainer exec a.sif job"), ["APPTAINERENV_STARPU_A"]);
        assert!(added("job").is_empty());
    }
}
