//! The layout of src/ that docs/architecture.md describes.

use std::path::{Path, PathBuf};

use support::source;

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    files.filter(|path| path.extension() == Some("rs".as_ref())).collect()
}

#[test]
fn each_room_imports_only_from_those_below_it() {
    let page = std::fs::read_to_string(source("docs/architecture.md")).unwrap();
    let rooms: Vec<_> =
        page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).collect();
    assert_eq!((rooms.first(), rooms.last()), (Some(&"cli"), Some(&"text")));
    for folder in source("src").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = folder.file_name().unwrap().to_str().unwrap();
        assert!(
            folder.is_file() || name == "fuzzing" || rooms.contains(&name),
            "{name} is no room"
        );
    }
    for (level, room) in rooms.iter().enumerate() {
        for file in rust_files(&source("src").join(room)) {
            let text = std::fs::read_to_string(&file).unwrap();
            for above in &rooms[..level] {
                assert!(!text.contains(&format!("crate::{above}::")), "{file:?} imports {above}");
            }
        }
    }
}
