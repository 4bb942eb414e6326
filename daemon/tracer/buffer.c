#include "daemon/tracer/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/linux/cpus.h"

// For each CPU. A megabyte holds about 15,000 switches, and a busy core makes as many in a second.
enum {
    SHARED_KB = 4096,
    BUSY_SOURCE_KB = 2048,
    QUIET_SOURCE_KB = 512,
};

// An instance of perfd's own is removed as a whole, so its settings need no journal.
static bool set(struct buffer *buffer, const char *name, const char *value, struct error *error)
{
    if (buffer->kind != FTRACE_IN_NEW_INSTANCE)
        return journal_set(buffer->journal, buffer->place, name, value, error);
    return tracefs_write(buffer->folder, name, value) ||
           FAIL_ERRNO(error, "cannot write %s/%s", buffer->folder, name);
}

// The kernel switches this one on by itself for any BPF program that prints, and never off again.
static bool has_tracers_events(const char *folder)
{
    char events[TRACEFS_VALUE_SIZE];
    return tracefs_differs(folder, "events/enable", "0") &&
           !(io_read_text(events, sizeof events, "%s/set_event", folder) &&
             strcmp(events, "bpf_trace:bpf_trace_printk") == 0);
}

// Android keeps tracing off when nobody traces. Linux starts with it on, and nothing to trace.
static bool check_free(struct buffer *buffer, struct error *error)
{
    const char *folder = buffer->folder;
    char *path = xasprintf("%s/tracing_on", folder);
    buffer->lock_fd = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (flock(buffer->lock_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return FAIL(error, ERROR_BUSY, "another perfd is using the trace buffer in %s; stop its sessions",
                    folder);
    if (tracefs_differs(folder, "current_tracer", "nop"))
        return FAIL(error, ERROR_BUSY,
                    "another tracer is using the trace buffer; stop it, or run 'echo nop >%s/current_tracer'",
                    folder);
    if (tracefs_differs(folder, "tracing_on", "0") && (android_is_present() || has_tracers_events(folder)))
        return FAIL_WITH_REMEDY(
            error, ERROR_REMEDY_STOP_TRACER, ERROR_BUSY,
            "another tracer is using the trace buffer; stop it%s, or run 'echo 0 >%s/tracing_on'",
            android_is_present() ? " (atrace with --async_stop)" : "", folder);
    return true;
}

static bool open_readers(struct buffer *buffer, struct error *error)
{
    struct ftrace_page_layout layout;
    bool opened = ftrace_page_layout_load(buffer->folder, &layout, error);
    cpu_list cpus = cpus_present();
    for (size_t i = 0; opened && i < cpus.count; i++) {
        struct ftrace_reader *reader = ftrace_reader_open(buffer->folder, cpus.items[i], layout, error);
        if ((opened = reader))
            VEC_PUSH(&buffer->readers, reader);
    }
    VEC_FREE(&cpus);
    return opened;
}

static void close_readers(struct buffer *buffer)
{
    VEC_EACH (reader, &buffer->readers)
        ftrace_reader_close(*reader);
    VEC_FREE(&buffer->readers);
}

// Writing the clock empties the buffer. Tracing is off meanwhile, and so is again the last to be put back.
static bool prepare(struct buffer *buffer, int kilobytes, struct error *error)
{
    char size[16];
    snprintf(size, sizeof size, "%d", kilobytes);
    buffer->bytes_per_cpu = (size_t)kilobytes << 10;
    // A kernel that drops new events when it is full leaves no mark of where they were.
    return set(buffer, "tracing_on", "0", error) && set(buffer, "buffer_size_kb", size, error) &&
           set(buffer, "trace_clock", "mono", error) && set(buffer, "options/overwrite", "1", error) &&
           open_readers(buffer, error) && set(buffer, "tracing_on", "1", error);
}

struct buffer *buffer_open(struct journal *journal, enum ftrace_place kind, enum source first,
                           struct error *error)
{
    char *place = kind == FTRACE_IN_NEW_INSTANCE
                      ? journal_make_instance(journal, source_name(first), error)
                      : xstrdup(kind == FTRACE_AT_TOP_LEVEL ? PLACE_TOP_LEVEL : FTRACE_INIT_INSTANCE);
    if (!place)
        return NULL;
    struct buffer *buffer = NEW(struct buffer);
    *buffer = (struct buffer){.journal = journal,
                              .kind = kind,
                              .place = place,
                              .folder = journal_folder_of(place, error),
                              .lock_fd = -1,
                              .checked_ns = monotonic_ns()};
    bool is_own = kind == FTRACE_IN_NEW_INSTANCE;
    int kilobytes = !is_own ? SHARED_KB : first == SOURCE_CPUFREQ ? QUIET_SOURCE_KB : BUSY_SOURCE_KB;
    if (buffer->folder && (is_own || check_free(buffer, error)) && prepare(buffer, kilobytes, error))
        return buffer;
    buffer_close(buffer);
    return NULL;
}

// NULL if it takes nothing more than tracing being on. The caller frees it.
static char *switch_of(const struct buffer *buffer, enum tracepoint tracepoint)
{
    if (tracepoint != TRACEPOINT_MARKER)
        return tracepoint_switch(tracepoint);
    return buffer->kind == FTRACE_AT_TOP_LEVEL ? NULL : xstrdup(FTRACE_COPY_MARKERS);
}

static bool switch_on(struct buffer *buffer, enum tracepoint tracepoint, struct error *error)
{
    struct ftrace_format format;
    char *name = switch_of(buffer, tracepoint);
    bool on = ftrace_format_load(buffer->folder, tracepoint, NULL, &format, error) &&
              (!name || set(buffer, name, "1", error));
    free(name);
    if (on) {
        buffer->tracepoints |= 1U << tracepoint;
        buffer->ids[tracepoint] = format.id;
    }
    return on;
}

bool buffer_add_source(struct buffer *buffer, enum source source, struct error *error)
{
    buffer->sources |= SOURCE_BIT(source);
    bool previous_is_on = false;
    for (enum tracepoint tracepoint = 0; tracepoint < TRACEPOINT_COUNT; tracepoint++) {
        const struct tracepoint_facts *facts = &tracepoint_facts[tracepoint];
        if (facts->source != source || (facts->is_fallback && previous_is_on))
            continue;
        previous_is_on = switch_on(buffer, tracepoint, error);
        if (!previous_is_on && facts->essential) {
            buffer_remove_source(buffer, source);
            return false;
        }
    }
    return true;
}

void buffer_remove_source(struct buffer *buffer, enum source source)
{
    buffer->sources &= ~SOURCE_BIT(source);
    for (enum tracepoint tracepoint = 0; tracepoint < TRACEPOINT_COUNT; tracepoint++) {
        if (tracepoint_facts[tracepoint].source != source)
            continue;
        buffer->tracepoints &= ~(1U << tracepoint);
        // Another tracer may want the very same events.
        char *name = buffer->taken ? NULL : switch_of(buffer, tracepoint);
        if (name)
            journal_put_back(buffer->journal, buffer->place, name);
        free(name);
    }
}

bool buffer_find_interference(struct buffer *buffer, uint64_t now, struct ftrace_loss *loss)
{
    if (buffer->kind == FTRACE_IN_NEW_INSTANCE)
        return false;
    *loss = (struct ftrace_loss){.first_ns = buffer->checked_ns, .last_ns = now};
    buffer->checked_ns = now;
    // What is in it now may be on another clock, and is the other tracer's to read.
    if (!buffer->taken && !journal_is_intact(buffer->journal, buffer->place, NULL)) {
        buffer->taken = true;
        close_readers(buffer);
    }
    bool disturbed = buffer->taken || buffer->just_retaken;
    buffer->just_retaken = false;
    VEC_EACH (reader, &buffer->readers)
        disturbed |= ftrace_reader_was_disturbed(*reader, &loss->count);
    return disturbed;
}

void buffer_let_go(struct buffer *buffer)
{
    close_readers(buffer);
    if (buffer->place)
        journal_restore(buffer->journal, buffer->place);
    io_close(&buffer->lock_fd);
    free(buffer->place);
    buffer->place = NULL;
}

void buffer_close(struct buffer *buffer)
{
    if (!buffer)
        return;
    buffer_let_go(buffer);
    free(buffer->folder);
    free(buffer);
}
