//! Builds `src/stub`, the runtime of an executable, for the compiler to embed.
//!
//! The stub needs a profile and link arguments of its own, and a published package cannot hold a second
//! one, so its manifest is written here. Its dependencies are among ours, so Cargo has them already.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const TARGET: &str = "x86_64-unknown-linux-gnu";

/// The file name and the features of each build.
const VARIANTS: [(&str, &str); 2] = [("plain.elf", ""), ("values.elf", "values")];

/// A static, position-independent executable with no C library.
const RUSTFLAGS: &[&str] = &[
    "--cfg=stub",
    "--check-cfg=cfg(stub)",
    "-Ctarget-feature=+crt-static",
    "-Clink-arg=-nostartfiles",
    "-Clink-arg=-nostdlib",
    "-Clink-arg=-Wl,-z,norelro",
    // Debuggers can walk frame pointers, which take less room than tables.
    "-Cforce-frame-pointers=yes",
];

/// All of the manifest but the path of the source, which goes at the end.
const MANIFEST: &str = r#"
[workspace]

[package]
name = "stub"
edition = "2024"

[features]
# Parse the main function's arguments and print its results. For floats, that takes as much code as WASI.
values = []

[dependencies]
bitflags = "2"

[dependencies.rustix]
version = "1"
default-features = false
features = ["event", "fs", "mm", "param", "rand", "stdio", "termios", "time", "use-explicitly-provided-auxv"]

[profile.stub]
inherits = "release"
opt-level = "s"
lto = true
codegen-units = 1
panic = "abort"
strip = "debuginfo"

[lints.clippy]
undocumented_unsafe_blocks = "deny"

[[bin]]
name = "stub"
"#;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rustc-check-cfg=cfg(stub)");
    println!("cargo::rerun-if-changed=src/stub");
    println!("cargo::rerun-if-changed=src/runtime");

    let source = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("src/stub");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let (manifest, target_dir) = (out.join("Cargo.toml"), out.join("target"));
    fs::write(&manifest, format!("{MANIFEST}path = '''{}'''\n", source.join("main.rs").display()))?;
    let layout = format!("-Clink-arg=-T{}", source.join("layout.ld").display());

    for (name, features) in VARIANTS {
        // Clippy's wrapper is inherited, so `cargo clippy` checks the stub too.
        let status = Command::new(env::var("CARGO")?)
            .args(["build", "--quiet", "--offline", "--profile=stub", "--target", TARGET])
            .args(["--features", features, "--manifest-path"])
            .arg(&manifest)
            .env("CARGO_TARGET_DIR", &target_dir)
            .env("CARGO_BUILD_BUILD_DIR", &target_dir)
            .env("CARGO_ENCODED_RUSTFLAGS", [RUSTFLAGS, &[&layout]].concat().join("\x1f"))
            .status()?;
        if !status.success() {
            return Err(format!("cannot build the runtime: {status}").into());
        }
        fs::copy(target_dir.join(TARGET).join("stub/stub"), out.join(name))?;
    }
    Ok(())
}
