#include "daemon/recorder/sources/counters/counters.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/platform/perf/perf_record.h"

bool lifetime_watch(struct lifetime *lifetime, pid_t pid, note_list *notes, struct error *error)
{
    struct perf_event_attr attributes = perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attributes.inherit = attributes.comm = attributes.comm_exec = attributes.task = 1;
    if (!cpu_buffers_open(&lifetime->buffers, 1 << BUFFER_TASKS, 0, notes, error))
        return false;
    VEC_EACH (buffer, &lifetime->buffers) {
        int fd = perf_event_open(&attributes, pid, buffer->cpu);
        VEC_PUSH(&lifetime->fds, fd);
        if (fd < 0 || !perf_buffer_connect(buffer->kernel, fd))
            return FAIL_ERRNO(error, "cannot watch process %d", pid);
    }
    return true;
}

static void take_record(const struct cpu_buffer *buffer, const struct perf_event_header *raw, void *context)
{
    (void)buffer;
    struct lifetime *lifetime = context;
    struct perf_record record;
    if (!perf_record_parse(raw, &record))
        return;
    if (record.type == PERF_RECORD_COMM && record.rename.by_exec && !lifetime->exec_ns)
        lifetime->exec_ns = record.time;
    lifetime->last_exit_ns = record.type == PERF_RECORD_EXIT ? record.time : 0;
}

void lifetime_update(struct lifetime *lifetime)
{
    cpu_buffers_drain(&lifetime->buffers, monotonic_ns(), take_record, lifetime);
}

void lifetime_close(struct lifetime *lifetime)
{
    VEC_EACH (fd, &lifetime->fds)
        io_close(fd);
    VEC_FREE(&lifetime->fds);
    cpu_buffers_close(&lifetime->buffers);
}
