#include "daemon/recorder/sources/waits/waits.h"

#include <errno.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/platform/linux/proc.h"
#include "daemon/platform/linux/task_memory.h"

// The file has "running", or the call's number or -1, perhaps its arguments, and then sp and pc.
static void read_registers(struct thread_snapshot *snapshot, pid_t pid, pid_t tid)
{
    char text[256], *rest;
    if (!io_read_text(text, sizeof text, "/proc/%d/task/%d/syscall", pid, tid)) {
        snapshot->refused = errno == EACCES || errno == EPERM;
        // This takes fewer rights.
        snapshot->in_epoll = io_read_text(text, sizeof text, "/proc/%d/task/%d/wchan", pid, tid) &&
                             (strstr(text, "epoll") || strcmp(text, "ep_poll") == 0);
        return;
    }
    long call = strtol(text, &rest, 10);
    if (rest == text)
        snapshot->state = SEEN_RUNNABLE;
    snapshot->descriptor = (int)strtoull(rest, NULL, 16);
    while (*rest == ' ' && rest[1] == '0') {
        snapshot->sp = snapshot->pc;
        snapshot->pc = strtoull(rest, &rest, 16);
    }
    snapshot->is_32_bit = snapshot->sp <= UINT32_MAX && snapshot->pc <= UINT32_MAX;
    snapshot->in_epoll = snapshot->pc && epoll_is_call(call, snapshot->is_32_bit);
}

static void copy_stack(struct thread_snapshot *snapshot, pid_t tid, size_t size)
{
    ssize_t copied = task_memory_read(tid, snapshot->sp, snapshot->stack, size);
    snapshot->refused = copied < 0 && errno == EPERM;
    snapshot->stack_size = MAX(copied, 0);
    snapshot->stack_fills_copy = snapshot->stack_size == size;
}

struct thread_snapshot *thread_snapshot_take(pid_t pid, pid_t tid, size_t stack_bytes)
{
    struct thread_snapshot *snapshot = xmalloc(sizeof *snapshot + stack_bytes);
    *snapshot = (struct thread_snapshot){.began_ns = monotonic_ns(), .descriptor = -1};
    struct proc_stat stat;
    if (!proc_read_stat(pid, tid, &stat) || stat.state == 'Z' || stat.state == 'X')
        return snapshot;
    snapshot->state = stat.state == 'R'   ? SEEN_RUNNABLE
                      : stat.state == 'D' ? SEEN_UNINTERRUPTIBLE
                                          : SEEN_SLEEPING;
    if (snapshot->state != SEEN_RUNNABLE)
        read_registers(snapshot, pid, tid);
    if (snapshot->sp && stack_bytes)
        copy_stack(snapshot, tid, stack_bytes);
    return snapshot;
}
