//! A newer wasi-libc than the machine's may be, as threads and Rust's standard library need.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use fs_err as fs;

use crate::{cache, process};

pub const THREADS_TARGET: &str = "wasm32-wasip1-threads";

/// A release of Debian, and the version of the source in it.
const RELEASE: &str = "trixie";
pub const VERSION: &str = "0.0~git20241209.574b88d-2";

fn home() -> PathBuf {
    cache::packages().join(format!("debian-wasi-libc@{VERSION}"))
}

/// Returns the folder that has Debian's libraries for `wasm32-wasip1`.
pub fn libraries() -> Result<PathBuf> {
    let libraries = home().join("wasm32-wasip1");
    if !libraries.exists() {
        let scratch = download(&["download"])?;
        shell("dpkg-deb --extract wasi-libc_*.deb .", &scratch)?;
        fs::rename(scratch.join("usr/lib/wasm32-wasi"), &libraries)?;
        fs::remove_dir_all(&scratch)?;
    }
    Ok(libraries)
}

/// Returns the folder to give clang as its `--sysroot`. Debian has no build with threads, so this makes one from the
/// source. It gets its name only once it is complete.
pub fn sysroot_with_threads(clang: &str) -> Result<PathBuf> {
    let sysroot = home().join("sysroot");
    if sysroot.exists() {
        return Ok(sysroot);
    }
    let scratch = download(&["source", "--download-only"])?;
    shell("tar -xf wasi-libc_*.orig.tar.* --strip-components=1", &scratch)?;

    let built = scratch.join("sysroot");
    let mut make = Command::new("make");
    make.args(["-j4", "AR=ar", "NM=nm", "THREAD_MODEL=posix", "EXTRA_CFLAGS=-O2 -DNDEBUG -w"]);
    make.args([
        format!("CC={clang}"),
        format!("TARGET_TRIPLE={THREADS_TARGET}"),
        format!("SYSROOT={}", built.display()),
    ]);
    // Only the library itself, and the code that starts a program.
    make.args(["STARTUP_FILES=startup.stamp", "startup.stamp"])
        .arg(built.join("lib").join(THREADS_TARGET).join("libc.a"));
    process::run(make.current_dir(&scratch))?;
    // `-pthread` names this library, though all its functions are in the other.
    process::run(
        Command::new("ar").arg("crs").arg(built.join("lib").join(THREADS_TARGET).join("libpthread.a")),
    )?;

    fs::rename(built, &sysroot)?;
    fs::remove_dir_all(&scratch)?;
    Ok(sysroot)
}

/// Runs a command of apt on the package, in a fresh folder, which it returns. apt uses the machine's own mirror, with
/// lists that are kept in that folder too.
fn download(apt_command: &[&str]) -> Result<PathBuf> {
    let folder = home().join("scratch");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    let state = folder.join("apt");
    fs::create_dir_all(state.join("lists/partial"))?;
    let query = ["indextargets", "--format", "$(REPO_URI)", "Identifier: Packages", "Label: Debian"];
    let mirrors = String::from_utf8(process::run(Command::new("apt-get").args(query))?)?;
    let mirror = mirrors.lines().next().context("apt knows no mirror of Debian; run `apt-get update`")?;
    let keys = "/usr/share/keyrings/debian-archive-keyring.gpg";
    let sources =
        ["deb", "deb-src"].map(|kind| format!("{kind} [signed-by={keys}] {mirror} {RELEASE} main\n"));
    fs::write(state.join("sources.list"), sources.concat())?;

    let apt = |arguments: &[&str]| {
        let mut command = Command::new("apt-get");
        command.args(["-o", "Dir::Etc::sourceparts=-"]);
        for (setting, name) in [("Etc::sourcelist", "sources.list"), ("State::lists", "lists"), ("Cache", "")]
        {
            command.arg("-o").arg(format!("Dir::{setting}={}", state.join(name).display()));
        }
        process::run(command.args(arguments).current_dir(&folder))
    };
    apt(&["update"])?;
    apt(&[apt_command, &[&format!("wasi-libc={VERSION}")]].concat()).context("cannot download wasi-libc")?;
    Ok(folder)
}

fn shell(command: &str, folder: &Path) -> Result<()> {
    process::run(Command::new("sh").args(["-c", command]).current_dir(folder))?;
    Ok(())
}
