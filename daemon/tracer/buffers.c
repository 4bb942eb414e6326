#include "daemon/tracer/tracer_parts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/android/stock_policy.h"
#include "daemon/platform/linux/cpus.h"

// For each CPU. A megabyte holds about 15,000 switches, and a busy core makes as many in a second.
enum {
    SHARED_KB = 4096,
    BUSY_SOURCE_KB = 2048,
    QUIET_SOURCE_KB = 512,
    LARGEST_PAGE_KB = 64,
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

// Perfetto shrinks the buffer to a page as it leaves, and if it took the buffer from perfd it leaves tracing
// on.
static bool has_tracers_size(const char *folder)
{
    char kilobytes[TRACEFS_VALUE_SIZE];
    return !tracefs_read(folder, "buffer_size_kb", kilobytes) ||
           strtoul(kilobytes, NULL, 10) > LARGEST_PAGE_KB;
}

// For a buffer whose tracing is on. Android keeps it off when nobody traces. Linux starts with it on, and
// nothing to trace; there a Perfetto session of markers alone shows only in its clock.
static bool looks_used(const char *folder)
{
    if (android_is_present())
        return has_tracers_size(folder);
    return has_tracers_events(folder) ||
           (!tracefs_differs(folder, "trace_clock", "boot") && has_tracers_size(folder));
}

static bool check_free(struct buffer *buffer, struct error *error)
{
    const char *folder = buffer->folder;
    char *path = xasprintf("%s/tracing_on", folder);
    buffer->lock_fd = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (flock(buffer->lock_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return FAIL(error, ERROR_BUSY, "another perfd is using the trace buffer in %s; stop its sessions",
                    folder);
    if (!stock_policy_applies() && tracefs_differs(folder, "current_tracer", "nop"))
        return FAIL(error, ERROR_BUSY,
                    "another tracer is using the trace buffer; stop it, or run 'echo nop >%s/current_tracer'",
                    folder);
    if (tracefs_differs(folder, "tracing_on", "0") && looks_used(folder))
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

// Puts it back as it was, and keeps only the knowledge of which sources are without it.
static void buffer_release(struct buffer *buffer)
{
    close_readers(buffer);
    if (buffer->place)
        journal_restore(buffer->journal, buffer->place);
    io_close(&buffer->lock_fd);
    free(buffer->place);
    buffer->place = NULL;
}

// Accepts NULL.
static void buffer_close(struct buffer *buffer)
{
    if (!buffer)
        return;
    buffer_release(buffer);
    free(buffer->folder);
    free(buffer);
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

// Fails with ERROR_BUSY if another tracer is using it. `first` is the source that it is opened for.
static struct buffer *buffer_open(struct journal *journal, enum ftrace_place kind, enum source first,
                                  struct error *error)
{
    char *place = kind == FTRACE_IN_NEW_INSTANCE
                      ? journal_make_instance(journal, source_name(first), error)
                      : xstrdup(kind == FTRACE_AT_TOP_LEVEL ? PLACE_TOP_LEVEL : FTRACE_INIT_INSTANCE);
    if (!place)
        return NULL;
    struct buffer *buffer =
        NEW_WITH(struct buffer, .journal = journal, .kind = kind, .place = place,
                 .folder = journal_folder_of(place, error), .lock_fd = -1, .checked_ns = monotonic_ns());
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

static void buffer_remove_source(struct buffer *buffer, enum source source)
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

static bool buffer_add_source(struct buffer *buffer, enum source source, struct error *error)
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

static void close_unused(struct buffers *buffers, bool instances_too)
{
    for (size_t i = buffers->open.count; i-- > 0;) {
        struct buffer *buffer = buffers->open.items[i];
        if (buffer->sources || (!instances_too && buffer->kind == FTRACE_IN_NEW_INSTANCE))
            continue;
        buffer_close(buffer);
        buffers->open.items[i] = buffers->open.items[--buffers->open.count];
    }
}

// The sessions that lost it get their events again, along with the new one.
static struct buffer *take_back(struct buffers *buffers, struct buffer **slot, struct error *error)
{
    struct buffer *lost = *slot;
    if (tracefs_differs(lost->folder, "tracing_on", "0")) {
        error_set(error, ERROR_BUSY,
                  "another tracer has taken the trace buffer; stop it, or run 'echo 0 >%s/tracing_on'",
                  lost->folder);
        error_set_remedy(error, ERROR_REMEDY_STOP_TRACER);
        return NULL;
    }
    buffer_release(lost);
    struct buffer *buffer = buffer_open(buffers->journal, lost->kind, SOURCE_SCHEDULER, error);
    bool whole = buffer;
    for (enum source source = 0; whole && source < SOURCE_COUNT; source++)
        whole = !(lost->sources & SOURCE_BIT(source)) || buffer_add_source(buffer, source, error);
    if (!whole) {
        buffer_close(buffer);
        return NULL;
    }
    buffer->checked_ns = lost->checked_ns;
    buffer->just_retaken = true;
    buffer_close(lost);
    return *slot = buffer;
}

static struct buffer *find_or_open(struct buffers *buffers, enum source source, struct error *error)
{
    enum ftrace_place kind;
    if (!ftrace_find_place(source, &kind, error))
        return NULL;
    VEC_EACH (slot, &buffers->open)
        if (((*slot)->sources & SOURCE_BIT(source)) ||
            ((*slot)->kind == kind && kind != FTRACE_IN_NEW_INSTANCE))
            return (*slot)->taken ? take_back(buffers, slot, error) : *slot;
    // An unused instance has the name that the new one needs.
    close_unused(buffers, true);
    struct buffer *buffer = buffer_open(buffers->journal, kind, source, error);
    if (buffer)
        VEC_PUSH(&buffers->open, buffer);
    return buffer;
}

const struct buffer *buffers_provide(struct buffers *buffers, enum source source, struct error *error)
{
    struct buffer *buffer = find_or_open(buffers, source, error);
    return buffer && ((buffer->sources & SOURCE_BIT(source)) || buffer_add_source(buffer, source, error))
               ? buffer
               : NULL;
}

void buffers_keep_only(struct buffers *buffers, source_set sources)
{
    VEC_EACH (buffer, &buffers->open)
        for (enum source source = 0; source < SOURCE_COUNT; source++)
            if ((*buffer)->sources & ~sources & SOURCE_BIT(source))
                buffer_remove_source(*buffer, source);
    close_unused(buffers, false);
}

void buffers_remove_unused(struct buffers *buffers)
{
    close_unused(buffers, true);
    if (buffers->open.count == 0)
        VEC_FREE(&buffers->open);
}
