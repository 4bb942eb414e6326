#include "daemon/recorder/sources/waits/thread_snapshot.h"

#include <errno.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/platform/linux/proc.h"
#include "daemon/platform/linux/task_memory.h"
#include "daemon/recorder/sources/waits/epoll_calls.h"

// The file has "running", or the call's number or -1, perhaps its arguments, and then sp and pc.
static void read_registers(struct thread_snapshot *thread_snapshot, pid_t pid, pid_t tid)
{
    char text[256], *rest;
    if (!io_read_text(text, sizeof text, "/proc/%d/task/%d/syscall", pid, tid)) {
        thread_snapshot->refused = errno == EACCES || errno == EPERM;
        // This takes fewer rights.
        thread_snapshot->in_epoll = io_read_text(text, sizeof text, "/proc/%d/task/%d/wchan", pid, tid) &&
                                    (strstr(text, "epoll") || strcmp(text, "ep_poll") == 0);
        return;
    }
    long call = strtol(text, &rest, 10);
    if (rest == text)
        thread_snapshot->state = SEEN_RUNNABLE;
    thread_snapshot->descriptor = (int)strtoull(rest, NULL, 16);
    while (*rest == ' ' && rest[1] == '0') {
        thread_snapshot->sp = thread_snapshot->pc;
        thread_snapshot->pc = strtoull(rest, &rest, 16);
    }
    thread_snapshot->is_32_bit = thread_snapshot->sp <= UINT32_MAX && thread_snapshot->pc <= UINT32_MAX;
    thread_snapshot->in_epoll = thread_snapshot->pc && epoll_is_call(call, thread_snapshot->is_32_bit);
}

static void copy_stack(struct thread_snapshot *thread_snapshot, pid_t tid, size_t size)
{
    ssize_t copied = task_memory_read(tid, thread_snapshot->sp, thread_snapshot->stack, size);
    thread_snapshot->refused = copied < 0 && errno == EPERM;
    thread_snapshot->stack_size = MAX(copied, 0);
    thread_snapshot->stack_fills_copy = thread_snapshot->stack_size == size;
}

struct thread_snapshot *thread_snapshot_take(pid_t pid, pid_t tid, size_t stack_bytes)
{
    struct thread_snapshot *thread_snapshot = xmalloc(sizeof *thread_snapshot + stack_bytes);
    *thread_snapshot = (struct thread_snapshot){.began_ns = monotonic_ns(), .descriptor = -1};
    struct proc_stat stat;
    if (!proc_read_stat(pid, tid, &stat) || stat.state == 'Z' || stat.state == 'X')
        return thread_snapshot;
    thread_snapshot->state = stat.state == 'R'   ? SEEN_RUNNABLE
                             : stat.state == 'D' ? SEEN_UNINTERRUPTIBLE
                                                 : SEEN_SLEEPING;
    if (thread_snapshot->state != SEEN_RUNNABLE)
        read_registers(thread_snapshot, pid, tid);
    if (thread_snapshot->sp && stack_bytes)
        copy_stack(thread_snapshot, tid, stack_bytes);
    return thread_snapshot;
}
