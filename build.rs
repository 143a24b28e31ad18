//! Stamps the build with a hash of its source, by which it knows its own caches, and compiles the
//! library that `run` preloads.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, io};

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for input in ["src", "Cargo.toml"] {
        println!("cargo::rerun-if-changed={input}");
        hash_files(Path::new(input), &mut hasher)?;
    }
    // The page is embedded as a folder, whose changes Cargo would not notice.
    println!("cargo::rerun-if-changed=web/page");
    println!("cargo::rustc-env=FXTAIL_BUILD={:016x}", hasher.finish());
    compile_preload()
}

/// It is linked to no C library, so it asks for no version of any, whatever this machine has. Only
/// `dlsym` lay elsewhere before glibc 2.34. That file is loaded if it exists: a container may lack it.
fn compile_preload() -> io::Result<()> {
    println!("cargo::rerun-if-changed=preload");
    let variable = |name| env::var_os(name).unwrap_or_default();
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["preload/lib.rs", "--crate-name=preload", "--crate-type=cdylib", "--edition=2024"]);
    rustc.arg("--target").arg(variable("TARGET"));
    rustc.arg("-o").arg(Path::new(&variable("OUT_DIR")).join("preload.so"));
    for option in ["opt-level=s", "lto", "panic=abort", "strip=symbols"] {
        rustc.args(["-C", option]);
    }
    for argument in ["-nostdlib", "-Wl,--auxiliary=libdl.so.2", "-Wl,--hash-style=both"] {
        rustc.arg(format!("-Clink-arg={argument}"));
    }
    if variable("TARGET") != variable("HOST")
        && let Ok(linker) = env::var("RUSTC_LINKER")
    {
        rustc.arg(format!("-Clinker={linker}"));
    }
    match rustc.status()?.success() {
        true => Ok(()),
        false => Err(io::Error::other("the library in preload/ does not compile")),
    }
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
