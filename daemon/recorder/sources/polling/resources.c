#include "daemon/recorder/sources/polling/polling.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/io.h"

static void add_reading(struct stream *stream, struct scanned_task *task, Perfd__Resource resource,
                        int64_t value)
{
    if (value == task->readings[resource])
        return;
    struct trace_event row = {monotonic_ns(), TRACE_KIND(RESOURCE), TRACE_NO_CPU, task->tid,
                              .resource.which = resource};
    // All that a new task has counted belongs to the session.
    if (task->counts_from_zero && trace_resource_facts(resource)->is_count && value)
        stream_add_trace(stream, &row);
    row.time_ns++;
    row.resource.value = task->readings[resource] = value;
    stream_add_trace(stream, &row);
}

// From a line such as "VmRSS:    120 kB". Kernel threads and zombies lack some.
static void add_line(struct stream *stream, struct scanned_task *task, Perfd__Resource resource,
                     const char *text, const char *heading, int64_t unit)
{
    const char *line = strstr(text, heading);
    if (line)
        add_reading(stream, task, resource, strtoull(line + strlen(heading), NULL, 10) * unit);
}

// A peak between two readings shows in the kernel's own mark. It gets the time of the later one, and is
// returned.
static int64_t add_peak(struct stream *stream, struct scanned_task *process, const char *status)
{
    static const char heading[] = "\nVmHWM:";
    const char *line = strstr(status, heading);
    if (!line)
        return 0;
    int64_t bytes = strtoull(line + strlen(heading), NULL, 10) * 1024;
    bool is_new = bytes > process->peak_bytes && (process->was_read || process->counts_from_zero);
    if (is_new)
        add_reading(stream, process, RESOURCE(RESIDENT_BYTES), bytes);
    process->peak_bytes = bytes;
    return is_new ? bytes : 0;
}

static void add_memory(struct stream *stream, struct scanned_task *process, const char *status)
{
    if (!strstr(status, "\nVmRSS:"))
        return;
    int64_t peak_bytes = add_peak(stream, process, status);
    add_line(stream, process, RESOURCE(RESIDENT_BYTES), status, "\nVmRSS:", 1024);
    add_line(stream, process, RESOURCE(ANONYMOUS_BYTES), status, "\nRssAnon:", 1024);
    add_line(stream, process, RESOURCE(FILE_BYTES), status, "\nRssFile:", 1024);
    add_line(stream, process, RESOURCE(SHARED_BYTES), status, "\nRssShmem:", 1024);
    add_line(stream, process, RESOURCE(SWAP_BYTES), status, "\nVmSwap:", 1024);
    process->held_bytes = MAX(peak_bytes, process->readings[RESOURCE(RESIDENT_BYTES)] +
                                              MAX(process->readings[RESOURCE(SWAP_BYTES)], 0));
    // Only some of Android's kernels have this. The other way, through fdinfo and maps, takes a read for each
    // descriptor, and a right to trace the process that SELinux would refuse and log.
    char text[32];
    if (io_read_text(text, sizeof text, "/proc/%d/dmabuf_rss", process->pid) && isdigit((unsigned char)*text))
        add_line(stream, process, RESOURCE(DMA_BUFFER_BYTES), text, "", 1);
}

static void read_process(struct stream *stream, struct scanned_task *process, note_list *notes)
{
    char text[8192];
    struct proc_stat stat;
    // Its pid may have become another's since the last look.
    if (!io_read_text(text, sizeof text, "/proc/%d/status", process->pid) ||
        !proc_read_stat(process->pid, 0, &stat) || stat.start_boot_ns != process->start_boot_ns)
        return;
    add_memory(stream, process, text);
    add_reading(stream, process, RESOURCE(MINOR_FAULTS), stat.minor_faults);
    add_reading(stream, process, RESOURCE(MAJOR_FAULTS), stat.major_faults);

    if (io_read_text(text, sizeof text, "/proc/%d/io", process->pid)) {
        add_line(stream, process, RESOURCE(READ_BYTES), text, "\nread_bytes:", 1);
        add_line(stream, process, RESOURCE(WRITTEN_BYTES), text, "\nwrite_bytes:", 1);
    } else if (errno == EACCES && !stat.exiting) {
        NOTE(notes, "resources has no I/O for other users' processes: reading it needs root");
    }
    process->counts_from_zero = false;
    process->was_read = true;
}

void resources_read_processes(struct task_scanner *scanner, note_list *notes)
{
    VEC_EACH (target, &scanner->targets)
        if (target->whole_process)
            read_process(scanner->stream, target, notes);
}

void resources_follow_scan(struct task_scanner *scanner, note_list *notes)
{
    VEC_EACH (target, &scanner->targets) {
        if (target->whole_process && !target->was_read)
            read_process(scanner->stream, target, notes);
        if (target->has_ended && target->tid == target->pid)
            task_scanner_write_ends(scanner, target);
    }
}

void resources_read_threads(struct task_scanner *scanner)
{
    VEC_EACH (thread, &scanner->threads) {
        char text[8192];
        struct proc_stat stat;
        if (!io_read_text(text, sizeof text, "/proc/%d/task/%d/status", thread->pid, thread->tid) ||
            !proc_read_stat(thread->pid, thread->tid, &stat))
            continue;
        add_line(scanner->stream, thread, RESOURCE(VOLUNTARY_SWITCHES), text,
                 "\nvoluntary_ctxt_switches:", 1);
        add_line(scanner->stream, thread, RESOURCE(INVOLUNTARY_SWITCHES), text,
                 "\nnonvoluntary_ctxt_switches:", 1);
        add_reading(scanner->stream, thread, RESOURCE(PRIORITY), stat.priority);
        thread->counts_from_zero = false;
    }
}
