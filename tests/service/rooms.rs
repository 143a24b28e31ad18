//! The layout of src/ that docs/developers/architecture.md describes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use support::source;
use syn::{UseName, UseRename, UseTree};

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    files.filter(|path| path.extension() == Some("rs".as_ref())).collect()
}

#[test]
fn each_room_imports_only_from_those_below_it() {
    let page = std::fs::read_to_string(source("docs/developers/architecture.md")).unwrap();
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

type Module = Vec<String>;

/// Every path that a file imports, from the crate's root. A glob ends in `*`.
fn imports(module: &Module, file: &syn::File) -> Vec<Module> {
    fn expand(mut path: Module, tree: &UseTree, found: &mut Vec<Module>) {
        match tree {
            UseTree::Path(step) => {
                match step.ident.to_string().as_str() {
                    "crate" => path.clear(),
                    "super" => _ = path.pop(),
                    "self" => {}
                    name => path.push(name.into()),
                }
                expand(path, &step.tree, found);
            }
            UseTree::Group(group) => {
                group.items.iter().for_each(|item| expand(path.clone(), item, found))
            }
            UseTree::Name(UseName { ident }) | UseTree::Rename(UseRename { ident, .. }) => {
                path.extend((ident != "self").then(|| ident.to_string()));
                found.push(path);
            }
            UseTree::Glob(_) => found.push([path, vec!["*".into()]].concat()),
        }
    }
    let mut found = Vec::new();
    for item in &file.items {
        if let syn::Item::Use(import) = item {
            expand(module.clone(), &import.tree, &mut found);
        }
    }
    found
}

struct SourceFile {
    imports: Vec<Module>,
    types: Vec<String>,
}

fn types_in(file: &syn::File) -> Vec<String> {
    let name = |item: &syn::Item| match item {
        syn::Item::Struct(item) => Some(item.ident.to_string()),
        syn::Item::Enum(item) => Some(item.ident.to_string()),
        // `named_enum!` defines one.
        syn::Item::Macro(item) => {
            let text = item.mac.tokens.to_string();
            Some(text.split_once("enum ")?.1.split(' ').next()?.into())
        }
        _ => None,
    };
    file.items.iter().filter_map(name).collect()
}

/// The file in which a path ends, also by way of re-exports.
fn file_of(path: &[String], files: &BTreeMap<Module, SourceFile>) -> Module {
    let length = (0..=path.len()).rfind(|&length| files.contains_key(&path[..length])).unwrap();
    let (module, Some(name)) = (&path[..length], path.get(length)) else { return path.into() };
    let passes_on = |import: &&Module| match import.split_last().unwrap() {
        (glob, from) if glob == "*" => files.get(from).is_some_and(|it| it.types.contains(name)),
        (last, _) => last == name && *import != path,
    };
    files[module].imports.iter().find(passes_on).map_or(module.into(), |it| file_of(it, files))
}

/// A file may use what its folder's `mod.rs` defines: it is a part of that.
#[test]
fn the_files_of_a_room_form_no_circle() {
    let mut files = BTreeMap::new();
    for path in rust_files(&source("src")) {
        let names = path.strip_prefix(source("src")).unwrap().with_extension("");
        let names = names.iter().map(|name| name.to_str().unwrap().to_owned());
        let module: Module = names.filter(|name| name != "mod" && name != "lib").collect();
        let file = syn::parse_file(&std::fs::read_to_string(&path).unwrap()).unwrap();
        files.insert(
            module.clone(),
            SourceFile { imports: imports(&module, &file), types: types_in(&file) },
        );
    }
    let mut uses = BTreeMap::<&Module, Vec<Module>>::new();
    for (module, file) in &files {
        let used = file.imports.iter().map(|import| file_of(import, &files));
        uses.insert(module, used.filter(|used| !module.starts_with(used)).collect());
    }
    assert!(uses.values().flatten().count() > 1000);
    // Only files that lead into a circle are left, once all are gone that use none of those left.
    while let Some(&free) =
        uses.keys().find(|module| !uses[*module].iter().any(|used| uses.contains_key(used)))
    {
        uses.remove(free);
    }
    let next = |module: &&Module| uses[*module].iter().find(|used| uses.contains_key(used));
    let way: Vec<_> = std::iter::successors(uses.keys().next().copied(), next)
        .take(30)
        .map(|it| it.join("/"))
        .collect();
    assert!(way.is_empty(), "{way:#?}");
}
