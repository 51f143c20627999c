//! Starts child processes under limits, and says what each cost or how it failed.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{mem, ptr};

use anyhow::{Context, Error, Result, anyhow};
use serde::{Deserialize, Serialize};

/// How much of a child's standard error is read.
const STDERR_BYTES: u64 = 64 << 10;
/// The largest file that a child may write. A miscompiled program may print without end.
const FILE_BYTES: u64 = 2 << 30;

#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Usage {
    pub wall_seconds: f64,
    /// User and system time, over all threads.
    pub cpu_seconds: f64,
    /// Peak resident memory. Linux starts a child's count from its parent's, so the race itself stays small.
    pub peak_bytes: u64,
}

/// A child that has been started. Dropping it before it has ended kills it.
///
/// Its output goes to unnamed files. So nothing has to read while it runs, and it never waits for a reader.
pub struct Running {
    /// None once it has been reaped.
    child: Option<Child>,
    command_line: String,
    started: Instant,
    stdout: File,
    stderr: File,
}

/// What the kernel tells of a child that it has reaped.
pub struct Exit {
    pid: u32,
    status: ExitStatus,
    resources: libc::rusage,
}

pub struct Finished {
    pub command_line: String,
    pub status: ExitStatus,
    pub usage: Usage,
    pub stdout: File,
    pub stderr: String,
}

/// Runs a tool whose cost is of no interest, and returns its standard output.
pub fn run(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| cannot_start(command))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(failure(&format!("{command:?}"), output.status, &stderr));
    }
    Ok(output.stdout)
}

/// Runs the only child to its end, whatever its status.
pub fn measure(command: Command) -> Result<Finished> {
    Running::start(command)?.finish(wait_for_any()?)
}

impl Running {
    pub fn start(mut command: Command) -> Result<Running> {
        let stdout = tempfile::tempfile()?;
        let stderr = tempfile::tempfile()?;
        command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        limit(&mut command, libc::RLIMIT_FSIZE, FILE_BYTES);
        limit(&mut command, libc::RLIMIT_CORE, 0);
        let started = Instant::now();
        let child = command.spawn().with_context(|| cannot_start(&command))?;
        Ok(Running { child: Some(child), command_line: format!("{command:?}"), started, stdout, stderr })
    }

    pub fn has_ended_in(&self, exit: &Exit) -> bool {
        self.child.as_ref().is_some_and(|child| child.id() == exit.pid)
    }

    pub fn finish(mut self, exit: Exit) -> Result<Finished> {
        assert!(self.has_ended_in(&exit), "the exit is another child's");
        self.child = None;
        let usage = Usage {
            wall_seconds: self.started.elapsed().as_secs_f64(),
            cpu_seconds: seconds(exit.resources.ru_utime) + seconds(exit.resources.ru_stime),
            peak_bytes: exit.resources.ru_maxrss as u64 * 1024,
        };
        self.stdout.rewind()?;
        self.stderr.rewind()?;
        let mut stderr = vec![];
        (&self.stderr).take(STDERR_BYTES).read_to_end(&mut stderr)?;
        Ok(Finished {
            command_line: mem::take(&mut self.command_line),
            status: exit.status,
            usage,
            stdout: self.stdout.try_clone()?,
            stderr: String::from_utf8_lossy(&stderr).into(),
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            // Neither call fails on a child of ours that has not been reaped.
            _ = child.kill();
            _ = child.wait();
        }
    }
}

impl Finished {
    pub fn ensure_success(&self) -> Result<()> {
        if !self.status.success() {
            return Err(failure(&self.command_line, self.status, &self.stderr));
        }
        Ok(())
    }
}

/// Waits until some child ends, and reaps it.
pub fn wait_for_any() -> io::Result<Exit> {
    const ANY_CHILD: libc::pid_t = -1;
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, for which zero is valid.
    let mut resources: libc::rusage = unsafe { mem::zeroed() };
    // SAFETY: both pointers are to live values of the types that `wait4` writes.
    let pid = checked(unsafe { libc::wait4(ANY_CHILD, &mut status, 0, &mut resources) })?;
    Ok(Exit { pid: pid as u32, status: ExitStatus::from_raw(status), resources })
}

/// The kernel kills the child once it has used this much CPU time.
pub fn limit_cpu(command: &mut Command, time: Duration) {
    limit(command, libc::RLIMIT_CPU, time.as_secs());
}

/// The child's allocations fail past this many bytes. Addresses that it only reserves do not count.
pub fn limit_memory(command: &mut Command, bytes: u64) {
    limit(command, libc::RLIMIT_DATA, bytes);
}

/// Lowers the child's soft limit. A soft limit on time or on files sends a signal that names the cause.
fn limit(command: &mut Command, resource: libc::__rlimit_resource_t, value: u64) {
    let lower = move || {
        let mut limits = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the pointer is to a live `rlimit`.
        checked(unsafe { libc::getrlimit(resource, &mut limits) })?;
        limits.rlim_cur = limits.rlim_cur.min(value);
        // SAFETY: the pointer is to a live `rlimit`.
        checked(unsafe { libc::setrlimit(resource, &limits) })?;
        Ok(())
    };
    // SAFETY: between `fork` and `exec`, `lower` only makes system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(lower) };
}

/// The core that this process is on at the moment.
pub fn current_core() -> io::Result<usize> {
    // SAFETY: the call takes no arguments and changes nothing.
    Ok(checked(unsafe { libc::sched_getcpu() })? as usize)
}

/// Keeps the child and all its threads on one core.
pub fn pin(command: &mut Command, core: usize) {
    // SAFETY: `cpu_set_t` holds only integers, and zero is the empty set.
    let mut cores: libc::cpu_set_t = unsafe { mem::zeroed() };
    // SAFETY: it sets one bit, and panics if that is out of range.
    unsafe { libc::CPU_SET(core, &mut cores) };
    let confine = move || {
        // SAFETY: the pointer is to a live set of the given size.
        checked(unsafe { libc::sched_setaffinity(0, size_of_val(&cores), ptr::from_ref(&cores)) })?;
        Ok(())
    };
    // SAFETY: between `fork` and `exec`, `confine` makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(confine) };
}

/// Has the kernel give the child no transparent huge pages, whatever it asks for.
pub fn deny_huge_pages(command: &mut Command) {
    const ON: libc::c_ulong = 1;
    const UNUSED: libc::c_ulong = 0;
    let deny = || {
        // SAFETY: this option takes only integers. It outlasts `exec`.
        checked(unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, ON, UNUSED, UNUSED, UNUSED) })?;
        Ok(())
    };
    // SAFETY: between `fork` and `exec`, `deny` makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(deny) };
}

/// Turns the C library's way of failing into Rust's.
fn checked(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

fn seconds(time: libc::timeval) -> f64 {
    time.tv_sec as f64 + time.tv_usec as f64 / 1e6
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start `{}`", command.get_program().display())
}

/// The error for a child that did not exit with 0.
fn failure(command_line: &str, status: ExitStatus, stderr: &str) -> Error {
    let lines: String = stderr.lines().map(|line| format!("\n    {line}")).collect();
    anyhow!("{status} from `{command_line}`{lines}")
}
