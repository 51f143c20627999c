//! Taking `openat2` away from a child process, as service managers and containers do.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter, sock_fprog};

#[derive(Clone, Copy, Debug)]
pub enum Openat2 {
    Available,
    /// Each call fails with this error number of Linux's.
    Refused(i32),
}

impl Openat2 {
    pub const MISSING: Openat2 = Openat2::Refused(libc::ENOSYS);

    pub fn apply(self, command: &mut Command) -> &mut Command {
        let Openat2::Refused(errno) = self else { return command };
        // SAFETY: the closure makes only system calls, which is safe between `fork` and `exec`.
        unsafe { command.pre_exec(move || install_filter(errno)) }
    }
}

fn install_filter(errno: i32) -> io::Result<()> {
    let step =
        |code: u32, k: u32, skip_if_false| sock_filter { code: code as u16, jt: 0, jf: skip_if_false, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, std::mem::offset_of!(libc::seccomp_data, nr) as u32, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_openat2 as u32, 1),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO | errno as u32, 0),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: the arguments are those that each option takes, and the kernel copies the program.
    let is_installed = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64) == 0
            && libc::prctl(libc::PR_SET_SECCOMP, u64::from(libc::SECCOMP_MODE_FILTER), &raw const program)
                == 0
    };
    if is_installed { Ok(()) } else { Err(io::Error::last_os_error()) }
}
