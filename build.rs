//! Builds the stub, the runtime of an executable, and the runtime of an object file, for the compiler to embed.
//!
//! The stub needs a profile and link arguments of its own, and a published package cannot hold a second
//! one, so its manifest is written here. Its dependencies are among ours, so Cargo has them already.
//!
//! That is only for x86-64 Linux, which gets `cfg(native)`. On other hosts, the crate makes and runs no machine code.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const TARGET: &str = "x86_64-unknown-linux-gnu";

/// The file name and the features of each build.
const VARIANTS: [(&str, &str); 10] = [
    ("plain.elf", ""),
    ("values.elf", "values"),
    ("paths.elf", "paths"),
    ("both.elf", "values,paths"),
    ("threads.elf", "threads"),
    ("threads-values.elf", "threads,values"),
    ("components.elf", "components"),
    ("training.elf", "training"),
    ("threads-training.elf", "threads,training"),
    ("components-training.elf", "components,training"),
];

/// A static, position-independent executable with no C library.
const RUSTFLAGS: &[&str] = &[
    "--cfg=stub",
    "--cfg=native",
    "--check-cfg=cfg(stub, native)",
    "-Ctarget-feature=+crt-static",
    "-Clink-arg=-nostartfiles",
    "-Clink-arg=-nostdlib",
    "-Clink-arg=-Wl,-z,norelro",
    // Debuggers can walk frame pointers, which take less room than tables.
    "-Cforce-frame-pointers=yes",
];

/// Position-independent code, which is linked only with the program that uses the object.
const OBJECT_RUSTFLAGS: &[&str] =
    &["--cfg=native", "--check-cfg=cfg(stub, native)", "-Crelocation-model=pic"];

/// All of the manifest but its targets, which go at the end.
const MANIFEST: &str = r#"
[workspace]

[package]
name = "stub"
edition = "2024"

[features]
# Parse the main function's arguments and print its results. For floats, that takes as much code as WASI.
values = []
# Embedded files, running without a sandbox, grants beside the executable, and the names that Go needs.
paths = []
# wasi-threads, and the locks that they need. It brings `paths`, which halves the number of its builds.
threads = ["paths"]
# WASI 0.2 in place of preview 1. It brings `paths` and `values`, so that it needs only one build.
components = ["paths", "values", "rustix/net"]
# Adding to a profile. The size of a training executable hardly matters, so this too brings both.
training = ["paths", "values", "dep:leb128fmt", "dep:xxhash-rust"]
# The runtime of an object file, and no stub.
object = ["dep:leb128fmt", "dep:libc", "dep:xxhash-rust"]

[dependencies]
bitflags = "2"
leb128fmt = { version = "0.1", optional = true, default-features = false }
libc = { version = "0.2", default-features = false, optional = true }
linux-raw-sys = { version = "0.12", default-features = false, features = ["general", "no_std"] }
xxhash-rust = { version = "0.8", optional = true, features = ["xxh64"] }

[dependencies.rustix]
version = "1"
default-features = false
features = [
    "event", "fs", "mm", "param", "pipe", "stdio", "termios", "thread", "time",
    "use-explicitly-provided-auxv",
]

[profile.stub]
inherits = "release"
opt-level = "s"
lto = true
codegen-units = 1
panic = "abort"
strip = "debuginfo"

[lints.clippy]
undocumented_unsafe_blocks = "deny"
"#;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rustc-check-cfg=cfg(stub, native)");
    let features = r#""components", "object", "paths", "threads", "training""#;
    println!("cargo::rustc-check-cfg=cfg(feature, values({features}))");
    println!("cargo::rerun-if-changed=Cargo.lock");
    println!("cargo::rerun-if-changed=src/runtime");

    if env::var("CARGO_CFG_TARGET_OS")? != "linux" || env::var("CARGO_CFG_TARGET_ARCH")? != "x86_64" {
        return Ok(());
    }
    println!("cargo::rustc-cfg=native");

    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let source = package.join("src/runtime/standalone");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let target = |kind: &str, name: &str, root: &Path| {
        format!("\n[[{kind}]]\nname = '{name}'\npath = '''{}'''\n", root.join("main.rs").display())
    };
    let stub = target("bin", "stub", &source);
    let object = target("example", "object", &package.join("src/runtime/hosted/object"));
    let manifest = format!("{MANIFEST}{stub}{object}crate-type = ['staticlib']\n");
    fs::write(out.join("Cargo.toml"), manifest)?;
    pin_dependencies(&package, &out)?;

    let target_dir = out.join("target");
    let layout = format!("-Clink-arg=-T{}", source.join("layout.ld").display());
    for (name, features) in VARIANTS {
        let rustflags = [RUSTFLAGS, &[&layout]].concat();
        build(cargo("build", &out)?, &target_dir, &rustflags, &["--features", features])?;
        fs::copy(target_dir.join(TARGET).join("stub/stub"), out.join(name))?;
    }

    // With link-time optimization, the crate's one object file holds all the Rust code that it needs.
    let emit = format!("--emit=obj={}", out.join("object.o").display());
    let arguments = ["--example=object", "--features=object", "--", &emit];
    build(cargo("rustc", &out)?, &out.join("object-target"), OBJECT_RUSTFLAGS, &arguments)
}

/// Clippy's wrapper is inherited, so `cargo clippy` checks these builds too.
fn build(
    mut cargo: Command,
    target_dir: &Path,
    rustflags: &[&str],
    arguments: &[&str],
) -> Result<(), Box<dyn Error>> {
    let status = cargo
        .arg("--profile=stub")
        .args(arguments)
        .env("CARGO_TARGET_DIR", target_dir)
        .env("CARGO_BUILD_BUILD_DIR", target_dir)
        .env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f"))
        .status()?;
    if !status.success() {
        return Err(format!("cannot build the runtime: {status}").into());
    }
    Ok(())
}

/// Gives the stub our `Cargo.lock`, of which Cargo keeps the entries that the stub needs.
///
/// A build that goes by that file has fetched those versions. One that does not, such as that of a crate
/// which depends on this one, may have fetched others in their place, and then the stub must use them.
fn pin_dependencies(package: &Path, out: &Path) -> Result<(), Box<dyn Error>> {
    let lock = out.join("Cargo.lock");
    // Distributions remove the file, and choose versions by other means.
    let Ok(versions) = fs::read(package.join("Cargo.lock")) else { return Ok(()) };
    fs::write(&lock, versions)?;
    let are_fetched = cargo("fetch", out)?.output()?.status.success();
    if !are_fetched {
        fs::remove_file(lock)?;
    }
    Ok(())
}

/// A Cargo command on the stub's package, which is in `out`.
fn cargo(subcommand: &str, out: &Path) -> Result<Command, env::VarError> {
    let mut command = Command::new(env::var("CARGO")?);
    command.args([subcommand, "--quiet", "--offline", "--target", TARGET]);
    command.arg("--manifest-path").arg(out.join("Cargo.toml"));
    Ok(command)
}
