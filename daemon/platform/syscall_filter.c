#include "daemon/platform/syscall_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/vec.h"

#if defined(__x86_64__)
#define OWN_ARCH AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_ARCH AUDIT_ARCH_AARCH64
#elif defined(__arm__)
#define OWN_ARCH AUDIT_ARCH_ARM
#endif

#ifdef __arm__
#define FCNTL SYS_fcntl64
#else
#define FCNTL SYS_fcntl
#endif

#ifdef __has_feature
#define CHECKS_LEAKS __has_feature(address_sanitizer)
#else
#define CHECKS_LEAKS 0
#endif

#define CHANGES_FILE (O_ACCMODE | O_CREAT | O_TRUNC)

// clang-format off
static const uint16_t always_allowed[] = {
    // The descriptors that it has.
    SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_write, SYS_writev, SYS_lseek, SYS_close, SYS_ppoll,
    SYS_recvfrom, SYS_shutdown, SYS_eventfd2, SYS_epoll_create1, SYS_epoll_pwait,
    // Looking at files.
    SYS_getdents64, SYS_statx, SYS_faccessat, SYS_readlinkat, SYS_getcwd,
    // Its memory.
    SYS_brk, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise,
    // Its threads and signals.
    SYS_futex, SYS_set_robust_list, SYS_rseq, SYS_sched_yield, SYS_sched_getaffinity, SYS_rt_sigaction,
    SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack, SYS_restart_syscall, SYS_wait4, SYS_exit,
    SYS_exit_group,
    // Facts about itself and the machine. Capabilities can only be lowered.
    SYS_getpid, SYS_gettid, SYS_getrusage, SYS_uname, SYS_sysinfo, SYS_getrandom, SYS_clock_gettime,
    SYS_clock_getres, SYS_gettimeofday, SYS_getcpu, SYS_clock_nanosleep, SYS_capget, SYS_capset,
#ifdef __arm__
    SYS_mmap2, SYS__llseek, SYS_fstat64, SYS_fstatat64, SYS_stat64, SYS_lstat64, SYS_geteuid32, SYS_getuid32,
    SYS_ugetrlimit, SYS_sigreturn, SYS_recv, SYS_clock_gettime64, SYS_clock_nanosleep_time64, SYS_futex_time64,
    SYS_ppoll_time64, SYS_clock_getres_time64,
#else
    SYS_mmap, SYS_fstat, SYS_newfstatat, SYS_geteuid, SYS_getuid, SYS_getrlimit,
#endif
#ifndef __aarch64__
    SYS_poll, SYS_access, SYS_readlink, SYS_epoll_wait,
#endif
#if CHECKS_LEAKS
    // The leak check stops every thread, from a process of its own.
    SYS_clone, SYS_ptrace, SYS_prctl, SYS_getppid, SYS_getdents, SYS_stat,
#endif
};
// clang-format on

// Allows a call if the low half of one argument, under a mask, has a value.
struct rule {
    uint32_t call, argument, mask, value;
    right_set needs;
};

#define EQUALS(argument, value) argument, UINT32_MAX, value
#define LACKS(argument, bits) argument, bits, 0
#define ANY_ARGUMENTS 0, 0, 0

static const struct rule rules[] = {
    {SYS_openat, LACKS(2, CHANGES_FILE), 0},
#ifndef __aarch64__
    {SYS_open, LACKS(1, CHANGES_FILE), 0},
#endif
    // Its other commands can signal a process, or lock a file.
    {FCNTL, EQUALS(1, F_GETFD), 0},
    {FCNTL, EQUALS(1, F_SETFD), 0},
    {FCNTL, EQUALS(1, F_GETFL), 0},
    {FCNTL, EQUALS(1, F_DUPFD_CLOEXEC), 0},
    {SYS_ioctl, 1, _IOC_TYPEMASK << _IOC_TYPESHIFT, _IOC_TYPE(PERF_EVENT_IOC_ENABLE) << _IOC_TYPESHIFT, 0},
    {SYS_clone, 0, CLONE_THREAD, CLONE_THREAD, 0},
    {SYS_getpriority, ANY_ARGUMENTS, 0},
    {SYS_prctl, EQUALS(0, PR_GET_NAME), 0},
    {SYS_prctl, EQUALS(0, PR_SET_NAME), 0},
    // Here 0 is the caller.
    {SYS_sched_setaffinity, EQUALS(0, 0), 0},
    {SYS_prlimit64, EQUALS(0, 0), 0},
    {SYS_sched_setscheduler, EQUALS(0, 0), RIGHT_SET_UP},
    {SYS_prctl, EQUALS(0, PR_SET_NO_NEW_PRIVS), RIGHT_SET_UP},
    {SYS_prctl, EQUALS(0, PR_CAPBSET_READ), RIGHT_SET_UP},
    {SYS_seccomp, ANY_ARGUMENTS, RIGHT_SET_UP},
    {SYS_perf_event_open, ANY_ARGUMENTS, RIGHT_THREAD_EVENTS},
    {SYS_perf_event_open, EQUALS(1, -1), RIGHT_CPU_EVENTS},
    {SYS_process_vm_readv, ANY_ARGUMENTS, RIGHT_READ_TASKS},
    {SYS_bpf, EQUALS(0, BPF_PROG_TEST_RUN), RIGHT_NAME_KERNEL},
    {SYS_bpf, EQUALS(0, BPF_MAP_LOOKUP_ELEM), RIGHT_NAME_KERNEL},
};

typedef VEC(struct sock_filter) instruction_list;

static void load(instruction_list *program, uint32_t offset)
{
    VEC_PUSH(program, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset));
}

static void skip_unless(instruction_list *program, uint32_t value, uint8_t instructions)
{
    VEC_PUSH(program, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, instructions));
}

static void answer(instruction_list *program, uint32_t verdict)
{
    VEC_PUSH(program, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, verdict));
}

// The call's number is loaded before, and after.
static void add_rule(instruction_list *program, const struct rule *rule)
{
    skip_unless(program, rule->call, 5);
    load(program, offsetof(struct seccomp_data, args) + rule->argument * sizeof(uint64_t));
    VEC_PUSH(program, (struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND | BPF_K, rule->mask));
    skip_unless(program, rule->value, 1);
    answer(program, SECCOMP_RET_ALLOW);
    load(program, offsetof(struct seccomp_data, nr));
}

bool syscall_filter_install(right_set rights, struct error *error)
{
    instruction_list program = {0};
    load(&program, offsetof(struct seccomp_data, arch));
    VEC_PUSH(&program, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCH, 1, 0));
    answer(&program, SECCOMP_RET_ERRNO | EPERM);

    load(&program, offsetof(struct seccomp_data, nr));
    for (size_t i = 0; i < COUNT_OF(always_allowed); i++) {
        skip_unless(&program, always_allowed[i], 1);
        answer(&program, SECCOMP_RET_ALLOW);
    }
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if ((rules[i].needs & rights) == rules[i].needs)
            add_rule(&program, &rules[i]);
    add_rule(&program, &(struct rule){SYS_tgkill, EQUALS(0, getpid()), 0});
    // Its flags are in memory, which a filter cannot read. At this answer the C library uses clone.
    skip_unless(&program, SYS_clone3, 1);
    answer(&program, SECCOMP_RET_ERRNO | ENOSYS);
    answer(&program, SECCOMP_RET_ERRNO | EPERM);

    bool installed = (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                              &(struct sock_fprog){program.count, program.items}) == 0) ||
                     FAIL_ERRNO(error, "the recorder runs without a filter on its system calls: seccomp");
    VEC_FREE(&program);
    return installed;
}
