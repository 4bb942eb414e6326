#include "daemon/recorder/tasks/snapshot.h"

#include <errno.h>
#include <string.h>

#include "common/base/clock.h"

static void add_mapping(const struct proc_mapping *mapping, void *context)
{
    struct snapshot *snapshot = context;
    struct proc_mapping copy = *mapping;
    copy.path = xstrdup(mapping->path);
    VEC_PUSH(&snapshot->mappings, copy);
}

void snapshot_read(struct snapshot *snapshot)
{
    pid_list tids = {0};
    proc_list_threads(snapshot->pid, &tids);
    VEC_EACH (tid, &tids) {
        struct proc_stat stat;
        if (!proc_read_stat(snapshot->pid, *tid, &stat))
            continue;
        struct seen_thread thread = {.tid = *tid};
        memcpy(thread.name, stat.name, sizeof thread.name);
        VEC_PUSH(&snapshot->threads, thread);

        // Through any thread that lives: a main thread that has exited shows no mappings.
        if (snapshot->mappings.count == 0 && !snapshot->refused &&
            !proc_read_mappings(snapshot->pid, *tid, CODE_MAPPINGS, add_mapping, snapshot))
            snapshot->refused = errno == EACCES || errno == EPERM;
    }
    VEC_FREE(&tids);
    snapshot->time = monotonic_ns();
}

void snapshot_free(struct snapshot *snapshot)
{
    VEC_EACH (mapping, &snapshot->mappings)
        free((char *)mapping->path);
    VEC_FREE(&snapshot->mappings);
    VEC_FREE(&snapshot->threads);
}
