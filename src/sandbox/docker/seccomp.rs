//! The system calls that a sandbox may make. Older engines' default profile allows vsock, which
//! reaches past a network namespace, so we bring our own.
//!
//! Left out, among others: mounts, namespaces, modules, keys, BPF, perf, io_uring, userfaultfd and
//! setting the clock. The runtime skips names that an architecture lacks, and kills 32-bit programs.

use serde_json::{Value, json};

use crate::protocol::VSOCK_ERRNO;

const FILES: &str = "access chdir chmod chown close close_range copy_file_range creat dup dup2 dup3 faccessat faccessat2 \
    fadvise64 fallocate fchdir fchmod fchmodat fchmodat2 fchown fchownat fcntl fdatasync flock fstat fstatfs fsync \
    ftruncate futimesat getcwd getdents getdents64 ioctl lchown link linkat lseek lstat memfd_create mkdir mkdirat mknod \
    mknodat newfstatat open openat openat2 pipe pipe2 pread64 preadv preadv2 pwrite64 pwritev pwritev2 read readahead \
    readlink readlinkat readv rename renameat renameat2 rmdir sendfile splice stat statfs statx symlink symlinkat sync \
    sync_file_range syncfs tee truncate umask unlink unlinkat utime utimensat utimes write writev";
const ATTRIBUTES: &str = "fgetxattr flistxattr fremovexattr fsetxattr getxattr lgetxattr listxattr llistxattr \
    lremovexattr lsetxattr removexattr setxattr";
const MEMORY: &str = "brk get_mempolicy madvise membarrier mincore mlock mlock2 mlockall mmap mprotect mremap msync \
    munlock munlockall munmap pkey_alloc pkey_free pkey_mprotect";
const PROCESSES: &str = "arch_prctl execve execveat exit exit_group fork futex futex_waitv get_robust_list getcpu \
    getpgid getpgrp getpid getppid getpriority getrlimit getrusage getsid gettid ioprio_get ioprio_set pidfd_open prctl \
    prlimit64 restart_syscall rseq sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getattr \
    sched_getparam sched_getscheduler sched_rr_get_interval sched_setaffinity sched_setattr sched_setparam \
    sched_setscheduler sched_yield seccomp set_robust_list set_tid_address setpgid setpriority setrlimit setsid vfork \
    wait4 waitid";
const IDENTITY: &str = "capget capset getegid geteuid getgid getgroups getresgid getresuid getuid setfsgid setfsuid \
    setgid setgroups setregid setresgid setresuid setreuid setuid";
const SIGNALS: &str = "kill pause pidfd_send_signal rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo \
    rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo sigaltstack signalfd signalfd4 tgkill tkill";
const WAITING: &str = "epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 \
    inotify_add_watch inotify_init inotify_init1 inotify_rm_watch poll ppoll pselect6 select";
const TIME: &str = "alarm clock_getres clock_gettime clock_nanosleep getitimer gettimeofday nanosleep setitimer time \
    timer_create timer_delete timer_getoverrun timer_gettime timer_settime timerfd_create timerfd_gettime \
    timerfd_settime times";
const SOCKETS: &str = "accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg recvmsg \
    sendmmsg sendmsg sendto setsockopt shutdown";
const IPC: &str = "mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv msgsnd \
    semctl semget semop semtimedop shmat shmctl shmdt shmget";
const SYSTEM: &str = "getrandom sysinfo uname";

const AF_UNIX: u8 = 1;
const AF_INET: u8 = 2;
const AF_INET6: u8 = 10;
/// The C library lists interfaces through it.
const AF_NETLINK: u8 = 16;
const AF_VSOCK: u8 = 40;
/// Every `CLONE_NEW*` flag that `clone` takes.
const NEW_NAMESPACES: u32 = 0x7E02_0000;
const ENOSYS: i32 = 38;

pub fn profile() -> Value {
    let groups = [FILES, ATTRIBUTES, MEMORY, PROCESSES, IDENTITY, SIGNALS, WAITING, TIME, SOCKETS, IPC, SYSTEM];
    let allowed: Vec<_> = groups.iter().flat_map(|group| group.split_whitespace()).collect();
    let family = |family: u8| json!([{"index": 0, "op": "SCMP_CMP_EQ", "value": family}]);
    let no_namespace = json!([{"index": 0, "op": "SCMP_CMP_MASKED_EQ", "value": NEW_NAMESPACES, "valueTwo": 0}]);
    let mut rules = vec![
        json!({"names": allowed, "action": "SCMP_ACT_ALLOW"}),
        json!({"names": ["clone"], "action": "SCMP_ACT_ALLOW", "args": no_namespace}),
        // A filter cannot read clone3's flags. This answer sends the C library back to clone.
        json!({"names": ["clone3"], "action": "SCMP_ACT_ERRNO", "errnoRet": ENOSYS}),
        json!({"names": ["socket"], "action": "SCMP_ACT_ERRNO", "errnoRet": VSOCK_ERRNO, "args": family(AF_VSOCK)}),
        json!({"names": ["socketpair"], "action": "SCMP_ACT_ALLOW", "args": family(AF_UNIX)}),
    ];
    let open = |allowed| json!({"names": ["socket"], "action": "SCMP_ACT_ALLOW", "args": family(allowed)});
    rules.extend([AF_UNIX, AF_INET, AF_INET6, AF_NETLINK].map(open));
    json!({"defaultAction": "SCMP_ACT_ERRNO", "syscalls": rules})
}
