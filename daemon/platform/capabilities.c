#include "daemon/platform/capabilities.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "daemon/platform/android.h"
#include "daemon/platform/perf_event.h"

#define BIT(capability) (UINT64_C(1) << (capability))

typedef uint64_t capability_set;

// Before Linux 5.8 there is no CAP_PERFMON, and Debian's paranoid level 3 does not accept it.
static capability_set for_perf_events(void)
{
    return BIT(CAP_PERFMON) |
           (!CAP_IS_SUPPORTED(CAP_PERFMON) || perf_event_paranoia() > 2 ? BIT(CAP_SYS_ADMIN) : 0);
}

// To open events, lock their rings, and be scheduled in time to drain them.
static capability_set for_sampling(void)
{
    return for_perf_events() | BIT(CAP_IPC_LOCK) | BIT(CAP_SYS_NICE);
}

// To read other users' maps and files, files that were deleted, and the kernel's names.
static capability_set for_naming(void)
{
    return BIT(CAP_SYS_PTRACE) | BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_CHECKPOINT_RESTORE) | BIT(CAP_SYSLOG) |
           BIT(CAP_BPF);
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
    capability_set recorders = for_sampling() | for_naming();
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

static bool keep_for_good(capability_set kept, struct error *error)
{
    return keep_only(kept, kept, error) && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 ||
                                            FAIL_ERRNO(error, "cannot give up gaining privileges"));
}

bool capabilities_limit_recorder(uid_t uid, struct error *error)
{
    // The other groups stay: /proc shows nothing without readproc.
    if (uid != 0 &&
        (prctl(PR_SET_KEEPCAPS, 1) < 0 || setresgid(uid, uid, uid) < 0 || setresuid(uid, uid, uid) < 0))
        return FAIL_ERRNO(error, "cannot take uid %u to sample its processes", uid);
    return keep_for_good(for_sampling() | (uid == 0 ? for_naming() : 0), error);
}

// tracefs goes by its files' owners and modes.
bool capabilities_limit_tracer(struct error *error)
{
    return keep_for_good(0, error);
}
