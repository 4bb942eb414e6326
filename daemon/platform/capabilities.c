#include "daemon/platform/capabilities.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/platform/android/android.h"
#include "daemon/platform/linux/proc.h"
#include "daemon/platform/perf/perf_event.h"

#define BIT(capability) (UINT64_C(1) << (capability))

enum {
    HIGHEST_PRIORITY = -20
};

typedef uint64_t capability_set;

// Before Linux 5.8 there is no CAP_PERFMON, and Debian's paranoid level 3 does not accept it.
static capability_set for_perf_events(void)
{
    return BIT(CAP_PERFMON) |
           (!CAP_IS_SUPPORTED(CAP_PERFMON) || perf_event_paranoia() > 2 ? BIT(CAP_SYS_ADMIN) : 0);
}

static capability_set for_rights(right_set rights)
{
    return (rights & RIGHT_SET_UP ? BIT(CAP_IPC_LOCK) | BIT(CAP_SYS_NICE) : 0) |
           (rights & (RIGHT_THREAD_EVENTS | RIGHT_CPU_EVENTS) ? for_perf_events() : 0) |
           (rights & (RIGHT_SEE_TASKS | RIGHT_READ_TASKS) ? BIT(CAP_SYS_PTRACE) : 0) |
           (rights & RIGHT_READ_TASKS ? BIT(CAP_DAC_READ_SEARCH) : 0) |
           (rights & RIGHT_OPEN_MAPPED ? BIT(CAP_CHECKPOINT_RESTORE) : 0) |
           (rights & RIGHT_NAME_KERNEL ? BIT(CAP_SYSLOG) | BIT(CAP_BPF) : 0);
}

static bool has(cap_t state, cap_flag_t flag, cap_value_t capability)
{
    cap_flag_value_t value = CAP_CLEAR;
    cap_get_flag(state, capability, flag, &value);
    return value == CAP_SET;
}

bool capabilities_permit(cap_value_t capability)
{
    cap_t state = cap_get_proc();
    bool permitted = has(state, CAP_PERMITTED, capability);
    cap_free(state);
    return permitted;
}

static bool keep_only(capability_set kept, capability_set effective, struct error *error)
{
    cap_t state = cap_get_proc();
    // Root gets its bounding set back at each exec. Without CAP_SETPCAP, init has chosen that set already.
    bool can_bound = has(state, CAP_EFFECTIVE, CAP_SETPCAP);
    for (cap_value_t capability = 0; capability < cap_max_bits(); capability++) {
        bool keep = kept & BIT(capability) && has(state, CAP_PERMITTED, capability);
        if (!keep && can_bound)
            cap_drop_bound(capability);
        if (!keep)
            cap_set_flag(state, CAP_INHERITABLE, 1, &capability, CAP_CLEAR);
        cap_set_flag(state, CAP_PERMITTED, 1, &capability, keep ? CAP_SET : CAP_CLEAR);
        cap_set_flag(state, CAP_EFFECTIVE, 1, &capability,
                     keep && effective & BIT(capability) ? CAP_SET : CAP_CLEAR);
    }
    bool limited = cap_set_proc(state) == 0 || FAIL_ERRNO(error, "cannot give up capabilities");
    cap_free(state);
    return limited;
}

bool capabilities_limit_daemon(bool owns_state, struct error *error)
{
    // To try events for `hello`, and to reach its state through other users' folders.
    capability_set own =
        for_perf_events() | BIT(CAP_DAC_READ_SEARCH) | (owns_state ? 0 : BIT(CAP_DAC_OVERRIDE));
    capability_set recorders = for_rights(~0U);
    if (android_is_present() && capabilities_permit(CAP_SYS_PTRACE)) {
        // To see whose process a target is, on a build where that decides whether it may be sampled.
        own |= BIT(CAP_SYS_PTRACE);
    } else if (android_is_present()) {
        // A recorder must then take its app's uid, and one that hangs must still be killed.
        recorders |= BIT(CAP_SETUID) | BIT(CAP_SETGID);
        own |= BIT(CAP_KILL);
    }
    return keep_only(own | recorders, own, error);
}

void capabilities_raise_priority(void)
{
    const cap_value_t nice = CAP_SYS_NICE;
    cap_t before = cap_get_proc(), raised = cap_dup(before);
    cap_set_flag(raised, CAP_EFFECTIVE, 1, &nice, CAP_SET);
    cap_set_proc(raised);
    setpriority(PRIO_PROCESS, 0, HIGHEST_PRIORITY);
    cap_set_proc(before);
    cap_free(raised);
    cap_free(before);
}

static bool keep_for_good(capability_set kept, struct error *error)
{
    return keep_only(kept, kept, error) && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 ||
                                            FAIL_ERRNO(error, "cannot give up gaining privileges"));
}

bool capabilities_limit_recorder(uid_t uid, right_set rights, struct error *error)
{
    // The other groups stay: /proc shows nothing without readproc.
    if (uid != 0 &&
        (prctl(PR_SET_KEEPCAPS, 1) < 0 || setresgid(uid, uid, uid) < 0 || setresuid(uid, uid, uid) < 0))
        return FAIL_ERRNO(error, "cannot take uid %u to sample its processes", uid);
    const right_set over_own_processes = RIGHT_SET_UP | RIGHT_THREAD_EVENTS | RIGHT_CPU_EVENTS;
    return keep_for_good(for_rights(uid == 0 ? rights : rights & over_own_processes), error);
}

static capability_set kept_by_threads;

// A signal handler, so it does without libcap's allocations.
static void narrow_own_thread(int number)
{
    (void)number;
    int saved_errno = errno;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3] = {0};
    capget(&header, halves);
    for (size_t i = 0; i < COUNT_OF(halves); i++) {
        halves[i].effective = halves[i].permitted &= kept_by_threads >> 32 * i;
        halves[i].inheritable = 0;
    }
    capset(&header, halves);
    errno = saved_errno;
}

void capabilities_narrow_recorder(right_set rights)
{
    kept_by_threads = for_rights(rights);
    narrow_own_thread(0);
    sigaction(CAPABILITIES_SIGNAL,
              &(struct sigaction){.sa_handler = narrow_own_thread, .sa_flags = SA_RESTART}, NULL);
    pid_list tids = {0};
    proc_list_threads(getpid(), &tids);
    VEC_EACH (tid, &tids)
        tgkill(getpid(), *tid, CAPABILITIES_SIGNAL);
    VEC_FREE(&tids);
}

// tracefs goes by its files' owners and modes.
bool capabilities_limit_tracer(struct error *error)
{
    return keep_for_good(0, error);
}
