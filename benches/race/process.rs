//! Runs a child process to its end, and says what it cost or how it failed.

use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use anyhow::{Context, Error, Result, anyhow};
use serde::{Deserialize, Serialize};

use crate::digest;

/// How much of a child's standard error is kept. A miscompiled program may write without end.
const STDERR_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Usage {
    pub wall_seconds: f64,
    /// User and system time, over all threads.
    pub cpu_seconds: f64,
    /// Peak resident memory. Linux starts a child's count from its parent's, so the race itself stays
    /// small: it hashes modules and outputs as streams.
    pub peak_bytes: u64,
}

pub struct Finished {
    pub usage: Usage,
    pub stdout_sha256: String,
    pub stderr: String,
}

/// The error for a child that did not exit with 0.
fn failure(command: &Command, status: ExitStatus, stderr: &[u8]) -> Error {
    let lines: String = String::from_utf8_lossy(stderr).lines().map(|line| format!("\n    {line}")).collect();
    anyhow!("{status} from `{command:?}`{lines}")
}

/// Runs a tool whose cost is of no interest, and returns its standard output.
pub fn run(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| cannot_start(command))?;
    if !output.status.success() {
        return Err(failure(command, output.status, &output.stderr));
    }
    Ok(output.stdout)
}

/// Runs a command and measures it. If it reaches `cpu_limit`, it fails with `SIGXCPU`.
pub fn measure(command: &mut Command, cpu_limit: Duration) -> Result<Finished> {
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let start = Instant::now();
    let mut child = command.spawn().with_context(|| cannot_start(command))?;
    limit_cpu(&child, cpu_limit);
    let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).expect("both are piped");
    let stderr = thread::spawn(|| read_head(stderr));
    let stdout_sha256 = digest::of_stream(stdout)?;
    let (status, resources) = reap(child)?;
    let wall_seconds = start.elapsed().as_secs_f64();

    let stderr = stderr.join().expect("reading does not panic")?;
    if !status.success() {
        return Err(failure(command, status, &stderr));
    }
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let cpu_seconds = seconds(resources.ru_utime) + seconds(resources.ru_stime);
    let peak_bytes = resources.ru_maxrss as u64 * 1024;
    let stderr = String::from_utf8_lossy(&stderr).into();
    Ok(Finished { usage: Usage { wall_seconds, cpu_seconds, peak_bytes }, stdout_sha256, stderr })
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start `{}`", command.get_program().display())
}

/// Has the kernel give the child no transparent huge pages, whatever it asks for.
pub fn deny_huge_pages(command: &mut Command) {
    let deny = || {
        let (on, unused): (libc::c_ulong, libc::c_ulong) = (1, 0);
        // SAFETY: this option takes only integers. It outlasts `exec`.
        let result = unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, on, unused, unused, unused) };
        if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    };
    // SAFETY: between `fork` and `exec`, `deny` makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(deny) };
}

/// Reads to the end, so that the writer never blocks, and returns the start.
fn read_head(mut stream: impl Read) -> io::Result<Vec<u8>> {
    let mut head = vec![];
    stream.by_ref().take(STDERR_BYTES).read_to_end(&mut head)?;
    io::copy(&mut stream, &mut io::sink())?;
    Ok(head)
}

/// A guard against endless loops, which the child does without if the system refuses it.
fn limit_cpu(child: &Child, limit: Duration) {
    // The soft limit sends a signal that names the cause, and the hard one kills a child that ignores it.
    let limit = libc::rlimit { rlim_cur: limit.as_secs(), rlim_max: limit.as_secs() + 1 };
    // SAFETY: `limit` outlives the call, and the pointer for the old limit may be null.
    unsafe { libc::prlimit(child.id() as libc::pid_t, libc::RLIMIT_CPU, &limit, ptr::null_mut()) };
}

/// Like [`Child::wait`], but also returns the resources that the child used.
fn reap(child: Child) -> io::Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, for which zero is valid.
    let mut resources: libc::rusage = unsafe { mem::zeroed() };
    // SAFETY: both pointers are to live values of the types that `wait4` writes.
    if unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut resources) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok((ExitStatus::from_raw(status), resources))
}
