#include "daemon/recorder/sources/waits/sighting.h"

#include <errno.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/platform/linux/proc.h"
#include "daemon/platform/linux/task_memory.h"
#include "daemon/recorder/sources/waits/epoll_calls.h"

// The file has "running", or the call's number or -1, perhaps its arguments, and then sp and pc.
static void read_registers(struct sighting *sighting, pid_t pid, pid_t tid)
{
    char text[256], *rest;
    if (!io_read_text(text, sizeof text, "/proc/%d/task/%d/syscall", pid, tid)) {
        sighting->refused = errno == EACCES || errno == EPERM;
        // This takes fewer rights.
        sighting->in_epoll = io_read_text(text, sizeof text, "/proc/%d/task/%d/wchan", pid, tid) &&
                             (strstr(text, "epoll") || strcmp(text, "ep_poll") == 0);
        return;
    }
    long call = strtol(text, &rest, 10);
    if (rest == text)
        sighting->state = SEEN_RUNNABLE;
    sighting->descriptor = (int)strtoull(rest, NULL, 16);
    while (*rest == ' ' && rest[1] == '0') {
        sighting->sp = sighting->pc;
        sighting->pc = strtoull(rest, &rest, 16);
    }
    sighting->is_32_bit = sighting->sp <= UINT32_MAX && sighting->pc <= UINT32_MAX;
    sighting->in_epoll = sighting->pc && epoll_is_call(call, sighting->is_32_bit);
}

static void copy_stack(struct sighting *sighting, pid_t tid, size_t size)
{
    ssize_t copied = task_memory_read(tid, sighting->sp, sighting->stack, size);
    sighting->refused = copied < 0 && errno == EPERM;
    sighting->stack_size = MAX(copied, 0);
    sighting->stack_fills_copy = sighting->stack_size == size;
}

struct sighting *sighting_take(pid_t pid, pid_t tid, size_t stack_bytes)
{
    struct sighting *sighting = xmalloc(sizeof *sighting + stack_bytes);
    *sighting = (struct sighting){.began_ns = monotonic_ns(), .descriptor = -1};
    struct proc_stat stat;
    if (!proc_read_stat(pid, tid, &stat) || stat.state == 'Z' || stat.state == 'X')
        return sighting;
    sighting->state = stat.state == 'R'   ? SEEN_RUNNABLE
                      : stat.state == 'D' ? SEEN_UNINTERRUPTIBLE
                                          : SEEN_SLEEPING;
    if (sighting->state != SEEN_RUNNABLE)
        read_registers(sighting, pid, tid);
    if (sighting->sp && stack_bytes)
        copy_stack(sighting, tid, stack_bytes);
    return sighting;
}
