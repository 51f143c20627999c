//! Working where the system denies something: a directory, threads, or programs in memory.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, c_int, c_long, sock_filter, sock_fprog};

use crate::scratch::{HELLO, Outcome, Scratch, WASMELT};

/// Makes each of the system `calls` fail with `errno`, in the process that `command` starts.
fn refuse(command: &mut Command, calls: &[c_long], errno: c_int) {
    let statement = |code: u32, k: u32| sock_filter { code: code as u16, jt: 0, jf: 0, k };
    // The number of the call is the first word that a filter sees.
    let mut filter = vec![statement(BPF_LD | BPF_W | BPF_ABS, 0)];
    for &call in calls {
        filter.push(sock_filter { jf: 1, ..statement(BPF_JMP | BPF_JEQ, call as u32) });
        filter.push(statement(BPF_RET, libc::SECCOMP_RET_ERRNO | errno as u32));
    }
    filter.push(statement(BPF_RET, libc::SECCOMP_RET_ALLOW));
    let install = move || {
        let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        // SAFETY: the kernel copies the program, which lives through the call.
        let failed = unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64) != 0
                || libc::prctl(libc::PR_SET_SECCOMP, u64::from(libc::SECCOMP_MODE_FILTER), &program) != 0
        };
        if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    };
    // SAFETY: the closure makes only system calls.
    unsafe { command.pre_exec(install) };
}

#[test]
fn every_command_works_where_no_thread_can_be_made() {
    let scratch = Scratch::with_app(HELLO, &[]);
    scratch.write("app.wast", r#"(module (func (export "f"))) (invoke "f")"#);
    let lines =
        ["compile app.wat -o -", "run app.wat", "opt app.wat -o -", "explain app.wat", "wast app.wast"];
    for line in lines {
        let mut command = scratch.command(WASMELT);
        let expected = command.args(line.split(' ')).env("RAYON_NUM_THREADS", "4").output().unwrap();
        refuse(&mut command, &[libc::SYS_clone, libc::SYS_clone3, libc::SYS_vfork], libc::EAGAIN);
        let found = command.output().unwrap();
        assert!(found.status.success() && found == expected, "{line}: {}", found.stderr.escape_ascii());
    }
}

#[test]
fn the_progress_bar_is_left_out_where_no_thread_can_be_made() {
    let (scratch, terminal) = (Scratch::with_app(HELLO, &[]), crate::terminal::Terminal::new());
    let mut command = scratch.command(WASMELT);
    refuse(&mut command, &[libc::SYS_clone, libc::SYS_clone3], libc::EAGAIN);
    Outcome::of(command.args(["run", "app.wat"]).stderr(terminal.device)).prints("Hello, world!\n");
}

/// Under `vm.memfd_noexec=2`, `memfd_create` refuses to make an executable file in this way.
#[test]
fn run_uses_a_temporary_file_where_programs_in_memory_are_forbidden() {
    let scratch = Scratch::with_app(HELLO, &[]);
    let mut command = scratch.command(WASMELT);
    refuse(command.args(["run", "--no-cache", "app.wat"]), &[libc::SYS_memfd_create], libc::EACCES);
    Outcome::of(command.env("TMPDIR", scratch.path("."))).prints("Hello, world!\n");
    assert_eq!(scratch.list("."), ["app", "app.wat"]);
    Outcome::of(command.env("TMPDIR", scratch.path("missing"))).fails(&["vm.memfd_noexec=2", "TMPDIR"]);
}

/// Runs a shell script as `Scratch::shell` does, but bound by the permissions of files even as root.
fn unprivileged_shell(scratch: &Scratch, script: &str) -> Outcome {
    const CAP_DAC_OVERRIDE: u64 = 1;
    let mut command = scratch.command("/bin/sh");
    // SAFETY: the closure makes one system call. That fails for other users, who lack the capability anyway.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
            Ok(())
        })
    };
    Outcome::of(command.args(["-c", script, WASMELT]))
}

#[test]
fn a_writable_output_in_a_read_only_directory_is_written_in_place() {
    let scratch = Scratch::with_app(HELLO, &[]);
    let program = scratch.read("app");
    let set_mode = |mode| fs::set_permissions(scratch.path("fixed"), Permissions::from_mode(mode)).unwrap();
    scratch.write("fixed/app", "");
    set_mode(0o555);
    let compile = r#"exec "$0" compile app.wat -o fixed/app"#;
    for old_len in [0, 100, program.len(), 2 * program.len()] {
        let old = vec![b'x'; old_len];
        scratch.write("fixed/app", &old);
        // A limit on the size of files stands in for a full disk. With its signal left on, it kills as well.
        unprivileged_shell(&scratch, &format!("trap '' XFSZ; ulimit -f 8; {compile}")).fails(&["too large"]);
        assert_eq!(
            unprivileged_shell(&scratch, &format!("ulimit -c 0; ulimit -f 8; {compile}")).status,
            None
        );
        assert!(scratch.read("fixed/app") == old);

        unprivileged_shell(&scratch, compile).prints("");
        assert!(scratch.read("fixed/app") == program);
    }
    scratch.shell("fixed/app").prints("Hello, world!\n");
    unprivileged_shell(&scratch, r#""$0" compile app.wat -o fixed/new"#).fails(&["Permission denied"]);
    set_mode(0o755);
}
