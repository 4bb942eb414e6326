#include "daemon/platform/perf/perf_event.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/base/environment.h"
#include "common/base/io.h"
#include "daemon/platform/android/stock_policy.h"
#include "daemon/platform/linux/cpus.h"

static long read_setting(const char *name, long fallback)
{
    char text[32];
    return io_read_text(text, sizeof text, "/proc/sys/kernel/%s", name) ? strtol(text, NULL, 10) : fallback;
}

long perf_event_paranoia(void)
{
    return read_setting("perf_event_paranoid", 2);
}

struct perf_event_attr perf_event_attributes(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = type,
        .config = config,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

int perf_event_open_in_group(const struct perf_event_attr *attributes, pid_t tid, int cpu, int leader)
{
    if ((tid == -1 && stock_policy_applies()) ||
        (!attributes->exclude_kernel && stock_policy_refuses_kernel_samples())) {
        errno = EACCES;
        return -1;
    }
    return syscall(SYS_perf_event_open, attributes, tid, cpu, leader, PERF_FLAG_FD_CLOEXEC);
}

int perf_event_open(const struct perf_event_attr *attributes, pid_t tid, int cpu)
{
    return perf_event_open_in_group(attributes, tid, cpu, -1);
}

bool perf_event_allowed(struct perf_event_attr attributes, pid_t tid)
{
    attributes.disabled = 1;
    cpu_list cpus = cpus_present();
    int fd = -1, cause = ENODEV;
    for (size_t i = 0; fd < 0 && i < cpus.count; i++)
        if ((fd = perf_event_open(&attributes, tid, cpus.items[i])) < 0 && errno != ENODEV)
            cause = errno;
    VEC_FREE(&cpus);
    bool allowed = fd >= 0;
    io_close(&fd);
    errno = cause;
    return allowed;
}

bool perf_event_policy_refuses_kernel(void)
{
    struct perf_event_attr in_kernel = perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    in_kernel.exclude_kernel = 0;
    if (perf_event_paranoia() > 1)
        return false;
    int fd = perf_event_open(&in_kernel, 0, -1);
    bool refused = fd < 0 && errno == EACCES;
    io_close(&fd);
    return refused;
}

static void explain(struct error *error, const char *verb, const char *event, const char *target)
{
    int cause = errno;
    struct rlimit files = {0};
    switch (cause) {
    case EACCES:
    case EPERM:
        error_set(
            error, ERROR_PERMISSION,
            "permission to %s %s of %s was refused (perfd runs as uid %u, and kernel.perf_event_paranoid "
            "is %ld); %s",
            verb, event, target, geteuid(), perf_event_paranoia(), advice_on_rights());
        break;
    case ENOENT:
    case EOPNOTSUPP:
    case ENODEV:
        error_set(error, ERROR_UNSUPPORTED, "this machine cannot %s %s; cpu-clock works everywhere", verb,
                  event);
        break;
    case ENOSYS:
        error_set(error, ERROR_UNSUPPORTED, "cannot %s %s: this kernel or sandbox has no perf events", verb,
                  target);
        break;
    case EMFILE:
        getrlimit(RLIMIT_NOFILE, &files);
        error_set(error, ERROR_LIMIT,
                  "cannot %s %s: each thread takes a descriptor for each CPU and event, and the limit of "
                  "%llu is used up; raise it with 'ulimit -n', or record the whole system",
                  verb, target, (unsigned long long)files.rlim_cur);
        break;
    default:
        error_set_errno(error, "cannot %s %s of %s: perf_event_open", verb, event, target);
    }
}

void perf_event_explain(struct error *error, const char *event, const char *target)
{
    explain(error, "sample", event, target);
}

void perf_event_explain_count(struct error *error, const char *event, const char *target)
{
    explain(error, "count", event, target);
}

uint32_t perf_event_max_frequency(void)
{
    return read_setting("perf_event_max_sample_rate", 100000);
}

uint32_t perf_event_max_chain(void)
{
    return stock_policy_applies() ? PERF_MAX_STACK_DEPTH
                                  : read_setting("perf_event_max_stack", PERF_MAX_STACK_DEPTH);
}
