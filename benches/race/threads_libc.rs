//! wasi-libc for `wasm32-wasip1-threads`. Debian has no build of it, so this makes one from Debian's source.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use fs_err as fs;

use crate::{cache, process};

pub const TARGET: &str = "wasm32-wasip1-threads";

/// A release of Debian, and the version of the source in it.
const RELEASE: &str = "trixie";
pub const VERSION: &str = "0.0~git20241209.574b88d-2";

/// Returns the folder to give clang as its `--sysroot`. It gets its name only once it is complete.
pub fn sysroot(clang: &str) -> Result<PathBuf> {
    let home = cache::packages().join(format!("debian-wasi-libc@{VERSION}"));
    let (sysroot, scratch) = (home.join("sysroot"), home.join("scratch"));
    if sysroot.exists() {
        return Ok(sysroot);
    }
    if scratch.exists() {
        fs::remove_dir_all(&scratch)?;
    }
    download(&scratch).context("cannot download the source of wasi-libc")?;

    let built = scratch.join("sysroot");
    let mut make = Command::new("make");
    make.args(["-j4", "AR=ar", "NM=nm", "THREAD_MODEL=posix", "EXTRA_CFLAGS=-O2 -DNDEBUG -w"]);
    make.args([
        format!("CC={clang}"),
        format!("TARGET_TRIPLE={TARGET}"),
        format!("SYSROOT={}", built.display()),
    ]);
    // Only the library itself, and the code that starts a program.
    make.args(["STARTUP_FILES=startup.stamp", "startup.stamp"])
        .arg(built.join("lib").join(TARGET).join("libc.a"));
    process::run(make.current_dir(&scratch))?;
    // `-pthread` names this library, though all its functions are in the other.
    process::run(Command::new("ar").arg("crs").arg(built.join("lib").join(TARGET).join("libpthread.a")))?;

    fs::rename(built, &sysroot)?;
    fs::remove_dir_all(&scratch)?;
    Ok(sysroot)
}

/// Unpacks the source in `folder`. apt gets it from the machine's own mirror, with lists that are kept there too.
fn download(folder: &Path) -> Result<()> {
    let state = folder.join("apt");
    fs::create_dir_all(state.join("lists/partial"))?;
    let query = ["indextargets", "--format", "$(REPO_URI)", "Identifier: Packages", "Label: Debian"];
    let mirrors = String::from_utf8(process::run(Command::new("apt-get").args(query))?)?;
    let mirror = mirrors.lines().next().context("apt knows no mirror of Debian; run `apt-get update`")?;
    let keys = "/usr/share/keyrings/debian-archive-keyring.gpg";
    fs::write(state.join("sources.list"), format!("deb-src [signed-by={keys}] {mirror} {RELEASE} main\n"))?;

    let apt = |arguments: &[&str]| {
        let mut command = Command::new("apt-get");
        command.args(["-o", "Dir::Etc::sourceparts=-"]);
        for (setting, name) in [("Etc::sourcelist", "sources.list"), ("State::lists", "lists"), ("Cache", "")]
        {
            command.arg("-o").arg(format!("Dir::{setting}={}", state.join(name).display()));
        }
        process::run(command.args(arguments).current_dir(folder))
    };
    apt(&["update"])?;
    apt(&["source", "--download-only", &format!("wasi-libc={VERSION}")])?;
    let unpack = "tar -xf wasi-libc_*.orig.tar.* --strip-components=1";
    process::run(Command::new("sh").args(["-c", unpack]).current_dir(folder))?;
    Ok(())
}
