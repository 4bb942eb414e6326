#include "daemon/platform/ftrace/ftrace.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/android/stock_policy.h"
#include "daemon/platform/ftrace/tracefs.h"

// The number is the kernel's PROC_PID_INIT_INO.
#define FIRST_PID_NAMESPACE "pid:[4026531836]"

const struct tracepoint_facts tracepoint_facts[TRACEPOINT_COUNT] = {
    [TRACEPOINT_SWITCH] = {"events/sched/sched_switch", SOURCE_SCHEDULER, .essential = true},
    [TRACEPOINT_WAKING] = {"events/sched/sched_waking", SOURCE_SCHEDULER},
    [TRACEPOINT_WAKEUP] = {"events/sched/sched_wakeup", SOURCE_SCHEDULER, .is_fallback = true,
                           .or_else = "who woke each thread is unknown"},
    [TRACEPOINT_WAKEUP_NEW] = {"events/sched/sched_wakeup_new", SOURCE_SCHEDULER},
    [TRACEPOINT_BLOCKED_REASON] = {"events/sched/sched_blocked_reason", SOURCE_SCHEDULER},
    [TRACEPOINT_NEW_TASK] = {"events/task/task_newtask", SOURCE_SCHEDULER,
                             .or_else = "the process of a short-lived thread may be unknown"},
    [TRACEPOINT_RENAME] = {"events/task/task_rename", SOURCE_SCHEDULER},
    [TRACEPOINT_BINDER_SEND] = {"events/binder/binder_transaction", SOURCE_BINDER, .essential = true},
    [TRACEPOINT_BINDER_RECEIVE] = {"events/binder/binder_transaction_received", SOURCE_BINDER,
                                   .essential = true},
    [TRACEPOINT_BINDER_SIZE] = {"events/binder/binder_transaction_alloc_buf", SOURCE_BINDER,
                                .or_else = "the sizes of binder calls are unknown"},
    [TRACEPOINT_BINDER_RETURN] = {"events/binder/binder_return", SOURCE_BINDER,
                                  .or_else = "binder calls that failed are missing, or count as unfinished"},
    [TRACEPOINT_BINDER_LOCK] = {"events/binder/binder_lock", SOURCE_BINDER},
    [TRACEPOINT_BINDER_LOCKED] = {"events/binder/binder_locked", SOURCE_BINDER},
    [TRACEPOINT_FREQUENCY] = {"events/power/cpu_frequency", SOURCE_CPUFREQ, .essential = true},
    [TRACEPOINT_FREQUENCY_LIMITS] = {"events/power/cpu_frequency_limits", SOURCE_CPUFREQ},
    [TRACEPOINT_MARKER] = {"events/ftrace/print", SOURCE_MARKERS, .essential = true},
    // These two are rare, and no reason to take a trace buffer, so they come along with the scheduler.
    [TRACEPOINT_OOM_VICTIM] = {"events/oom/mark_victim", SOURCE_SCHEDULER},
    [TRACEPOINT_GPU_MEMORY] = {"events/gpu_mem/gpu_mem_total", SOURCE_SCHEDULER},
};

source_set ftrace_sources(void)
{
    source_set sources = 0;
    for (enum tracepoint tracepoint = 0; tracepoint < TRACEPOINT_COUNT; tracepoint++)
        sources |= SOURCE_BIT(tracepoint_facts[tracepoint].source);
    return sources;
}

char *tracepoint_switch(enum tracepoint tracepoint)
{
    // Markers have no switch of their own: they are written whenever tracing is on.
    return tracepoint == TRACEPOINT_MARKER ? xstrdup("tracing_on")
                                           : xasprintf("%s/enable", tracepoint_facts[tracepoint].folder);
}

bool ftrace_is_own_setting(const char *name)
{
    static const char *const general[] = {"trace_clock", "buffer_size_kb", "options/overwrite",
                                          FTRACE_COPY_MARKERS};
    bool own = false;
    for (size_t i = 0; i < COUNT_OF(general); i++)
        own |= strcmp(name, general[i]) == 0;
    for (enum tracepoint tracepoint = 0; tracepoint < TRACEPOINT_COUNT; tracepoint++) {
        char *file = tracepoint_switch(tracepoint);
        own |= strcmp(name, file) == 0;
        free(file);
    }
    return own;
}

static bool check_file(const char *folder, const char *name, int mode, struct error *error)
{
    if (tracefs_allows(folder, name, mode))
        return true;
    if (errno == ENOENT)
        return FAIL(error, ERROR_UNSUPPORTED, "this kernel has no %s/%s", folder, name);
    return FAIL(
        error, ERROR_PERMISSION, "perfd may not %s %s/%s; %s", mode & W_OK ? "write" : "read", folder, name,
        android_is_present() && geteuid() == 0 ? "run it in the su domain, or as shell" : advice_on_rights());
}

static bool check_buffer(const char *folder, enum source source, struct error *error)
{
    bool usable = true;
    for (enum tracepoint tracepoint = 0; usable && tracepoint < TRACEPOINT_COUNT; tracepoint++) {
        if (tracepoint_facts[tracepoint].source != source || !tracepoint_facts[tracepoint].essential)
            continue;
        char *name = tracepoint_switch(tracepoint);
        usable = check_file(folder, name, W_OK, error);
        free(name);
    }
    if (!usable && source == SOURCE_BINDER && error_is(error, ERROR_UNSUPPORTED))
        return FAIL_WITH_REMEDY(error, android_is_present() ? "" : ERROR_REMEDY_LOAD_BINDER,
                                ERROR_UNSUPPORTED,
                                "this kernel has no binder driver, or one without tracepoints");
    return usable && check_file(folder, "trace_clock", W_OK, error) &&
           check_file(folder, "per_cpu/cpu0/trace_pipe_raw", R_OK, error);
}

// Apps write their markers to the top-level buffer, which Linux 6.17 learned to copy.
static bool can_be_in_instance(const char *folder, enum source source)
{
    return source != SOURCE_MARKERS || tracefs_allows(folder, FTRACE_COPY_MARKERS, F_OK);
}

// Android's policy lets a process read this link, but not follow it.
static bool is_in_pid_namespace(void)
{
    char name[32] = "";
    return readlink("/proc/self/ns/pid", name, sizeof name - 1) > 0 && strcmp(name, FIRST_PID_NAMESPACE) != 0;
}

bool ftrace_find_place(enum source source, enum ftrace_place *place, struct error *error)
{
    const char *root = tracefs_root(error);
    if (!root)
        return false;
    if (is_in_pid_namespace())
        return FAIL(error, ERROR_UNSUPPORTED,
                    "perfd is in a pid namespace, where the ids that ftrace gives mean other threads; run it "
                    "outside the container");

    if (stock_policy_applies()) {
        *place = FTRACE_AT_TOP_LEVEL;
        return check_buffer(root, source, error);
    }
    if (tracefs_allows(root, "instances", W_OK) && can_be_in_instance(root, source)) {
        *place = FTRACE_IN_NEW_INSTANCE;
        return check_buffer(root, source, error);
    }
    char *instance = xasprintf("%s/" FTRACE_INIT_INSTANCE, root);
    bool has_instance = tracefs_allows(instance, "tracing_on", W_OK) && can_be_in_instance(instance, source);
    *place = has_instance ? FTRACE_IN_INIT_INSTANCE : FTRACE_AT_TOP_LEVEL;
    bool usable = check_buffer(has_instance ? instance : root, source, error);
    free(instance);
    return usable;
}
