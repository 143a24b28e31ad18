//! Stamps the build with a hash of its source, by which it knows its own caches.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for input in ["src", "Cargo.toml"] {
        println!("cargo::rerun-if-changed={input}");
        hash_files(Path::new(input), &mut hasher)?;
    }
    // The page is embedded as a folder, whose changes Cargo would not notice.
    println!("cargo::rerun-if-changed=web/page");
    println!("cargo::rustc-env=FXTAIL_BUILD={:016x}", hasher.finish());
    Ok(())
}

fn hash_files(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        (path, std::fs::read(path)?).hash(hasher);
        return Ok(());
    }
    let mut paths =
        path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    paths.iter().try_for_each(|path| hash_files(path, hasher))
}
