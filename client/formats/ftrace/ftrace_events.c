#include "client/formats/ftrace/ftrace_events.h"

#include <string.h>

#include "common/base/text.h"
#include "common/recording/kernel_events.h"
#include "common/recording/marker.h"
#include "common/recording/memory_kill.h"
#include "common/recording/switch_state.h"

// One line on its way to becoming `event`.
struct reading {
    struct ftrace_events *events;
    const struct ftrace_line *line;
    char *rest; // of the fields; NULL once one is missing
    struct trace_event event;
    bool ignored;
};

struct known_thread *ftrace_events_thread(struct ftrace_events *events, uint32_t tid)
{
    uint32_t place = id_table_intern(&events->places, tid, events->threads.count);
    if (place == events->threads.count)
        VEC_PUSH(&events->threads, (struct known_thread){.name = ""});
    return &events->threads.items[place];
}

static void describe(struct reading *reading, uint32_t tid, uint32_t pid, const char *name, uint64_t born_ns)
{
    struct builder *builder = reading->events->builder;
    struct known_thread *known = ftrace_events_thread(reading->events, tid);
    known->is_mentioned = true;
    bool renamed = *name && strcmp(name, known->name) != 0;
    if (!tid || !(renamed || born_ns || (pid && pid != known->pid)))
        return;
    known->name = renamed ? builder_text(builder, name) : known->name;
    known->pid = pid || born_ns ? pid : known->pid;
    builder_trace_event(
        builder, &(struct trace_event){reading->line->time_ns, TRACE_KIND(THREAD), TRACE_NO_CPU, tid,
                                       .thread = {.pid = pid, .born_ns = born_ns}, .name = known->name});
}

static void name_thread(struct reading *reading, uint32_t tid, const char *name)
{
    if (!reading->rest)
        return;
    describe(reading, tid, 0, name, 0);
    ftrace_events_thread(reading->events, tid)->named_by_event = true;
}

// Fields are read in their order. Returns where the value after `key` starts.
static char *seek(struct reading *reading, const char *key)
{
    char *found = reading->rest ? strstr(reading->rest, key) : NULL;
    return reading->rest = found ? found + strlen(key) : NULL;
}

static int64_t number_in_base(struct reading *reading, const char *key, int base)
{
    char *start = seek(reading, key);
    int64_t number = start ? strtoll(start, &reading->rest, base) : 0;
    if (reading->rest == start)
        reading->rest = NULL;
    return number;
}

static int64_t number(struct reading *reading, const char *key)
{
    return number_in_base(reading, key, 10);
}

// A value that may hold spaces, and so ends at the next key, which begins with one.
static const char *text(struct reading *reading, const char *key, const char *next_key)
{
    char *start = seek(reading, key), *end = start ? strstr(start, next_key) : NULL;
    reading->rest = end ? end + 1 : NULL;
    if (end)
        *end = '\0';
    return end ? start : "";
}

static void read_switch(struct reading *reading)
{
    struct trace_event *event = &reading->event;
    const char *name = text(reading, "prev_comm=", " prev_pid=");
    event->tid = number(reading, "prev_pid=");
    name_thread(reading, event->tid, name);
    const char *state = seek(reading, "prev_state=");
    if (state)
        switch_state_from_letters(event, state);
    name = text(reading, "next_comm=", " next_pid=");
    event->cpu_switch.next_tid = number(reading, "next_pid=");
    name_thread(reading, event->cpu_switch.next_tid, name);
    event->cpu_switch.next_priority = number(reading, "next_prio=");
}

static void read_wake(struct reading *reading)
{
    // The name itself may hold " pid=".
    char *name = seek(reading, "comm="), *end = NULL;
    for (char *found = name; found && (found = strstr(found, " pid=")); found++)
        end = found;
    reading->rest = end;
    reading->event.wake.tid = number(reading, "pid=");
    if (end)
        *end = '\0';
    reading->event.wake.by_interrupt = reading->line->in_interrupt;
    name_thread(reading, reading->event.wake.tid, name);
    reading->ignored = reading->rest && strstr(reading->rest, " success=0");
}

static void read_wakeup(struct reading *reading)
{
    reading->event.wake.kind = WAKE_KIND(WAKEUP);
    read_wake(reading);
}

static void read_first_wakeup(struct reading *reading)
{
    reading->event.wake.kind = WAKE_KIND(NEW);
    read_wake(reading);
}

static void read_blocked_reason(struct reading *reading)
{
    reading->event.blocked.tid = number(reading, "pid=");
    // Perfetto's converter writes "io_wait", and may give a number of its own for the function.
    reading->event.blocked.for_io = number(reading, "wait=");
    char *function = seek(reading, "caller=");
    if (function)
        function[function[strspn(function, "0123456789")] ? strcspn(function, "+ ") : 0] = '\0';
    reading->event.kernel_function = function;
}

// A thread shares its maker's memory and signal handlers, and sends no signal when it ends.
static bool makes_thread(uint64_t flags)
{
    const uint64_t shared = KERNEL_CLONE_THREAD | KERNEL_CLONE_SIGHAND | KERNEL_CLONE_VM;
    return (flags & (shared | KERNEL_CLONE_EXIT_SIGNAL)) == shared;
}

static void read_new_task(struct reading *reading)
{
    uint32_t tid = number(reading, "pid=");
    const char *name = text(reading, "comm=", " clone_flags=");
    // The kernel writes them in hexadecimal and Perfetto's converter in decimal, and neither says so.
    struct reading in_decimal = *reading;
    bool is_thread = makes_thread(number_in_base(reading, "clone_flags=", 16)) ||
                     makes_thread(number(&in_decimal, "clone_flags="));
    uint32_t pid = is_thread ? ftrace_events_thread(reading->events, reading->line->tid)->pid : tid;
    if (reading->rest)
        describe(reading, tid, pid, name, reading->line->time_ns);
    reading->ignored = true;
}

// Newer kernels leave out the id, which is then the line's.
static void read_rename(struct reading *reading)
{
    uint32_t tid = text_starts_with(reading->rest, "pid=") ? number(reading, "pid=") : reading->line->tid;
    name_thread(reading, tid, text(reading, "newcomm=", " oom_score_adj="));
    reading->ignored = true;
}

static void read_transaction(struct reading *reading)
{
    struct trace_event *event = &reading->event;
    event->binder_send.id = number(reading, "transaction=");
    event->binder_send.to_pid = number(reading, "dest_proc=");
    event->binder_send.to_tid = number(reading, "dest_thread=");
    event->binder_send.is_reply = number(reading, "reply=");
    event->binder_send.flags = number_in_base(reading, "flags=", 16);
    event->binder_send.code = number_in_base(reading, "code=", 16);
}

static void read_received(struct reading *reading)
{
    reading->event.binder_receive.id = number(reading, "transaction=");
}

static void read_size(struct reading *reading)
{
    reading->event.binder_size.id = number(reading, "transaction=");
    reading->event.binder_size.bytes = number(reading, "data_size=");
}

// By the command's number, since kernels print some names as "unknown".
static void read_return(struct reading *reading)
{
    reading->ignored = !kernel_binder_failure(&reading->event, number_in_base(reading, "cmd=", 16));
}

static void read_frequency(struct reading *reading)
{
    reading->event.frequency.khz = number(reading, "state=");
    reading->event.frequency.cpu = number(reading, "cpu_id=");
}

static void read_idle(struct reading *reading)
{
    reading->event.idle.state = (int32_t)number(reading, "state=");
    reading->event.idle.cpu = number(reading, "cpu_id=");
}

static void read_limits(struct reading *reading)
{
    reading->event.limits.lowest_khz = number(reading, "min=");
    reading->event.limits.highest_khz = number(reading, "max=");
    reading->event.limits.cpu = number(reading, "cpu_id=");
}

static void read_temperature(struct reading *reading)
{
    reading->event.name = text(reading, "thermal_zone=", " id=");
    reading->event.temperature.millicelsius = number(reading, " temp=");
}

static void read_oom_victim(struct reading *reading)
{
    reading->event.tid = number(reading, "pid=");
    reading->event.killer = KILLER_KERNEL;
    reading->event.killed.has_score = reading->rest && strstr(reading->rest, "oom_score_adj=");
    if (reading->event.killed.has_score)
        reading->event.killed.oom_score_adj = number(reading, "oom_score_adj=");
}

static void read_gpu_memory(struct reading *reading)
{
    bool is_first_gpu = number(reading, "gpu_id=") == 0;
    reading->event.tid = number(reading, "pid=");
    reading->event.resource.which = RESOURCE(GPU_BYTES);
    reading->event.resource.value = number(reading, "size=");
    reading->ignored = !is_first_gpu || !reading->event.tid;
}

// Programs write other things there too.
static void read_marker(struct reading *reading)
{
    reading->ignored = !marker_parse(reading->rest, &reading->event);
}

// The commonest first.
static const struct {
    const char *name;
    Perfd__TraceKind kind;
    void (*read)(struct reading *reading); // NULL if its fields say nothing
} readers[] = {
    {"tracing_mark_write", TRACE_KIND(SLICE_BEGIN), read_marker},
    {"sched_switch", TRACE_KIND(SWITCH), read_switch},
    {"sched_wakeup", TRACE_KIND(WAKE), read_wakeup},
    {"sched_waking", TRACE_KIND(WAKE), read_wake},
    {"sched_wakeup_new", TRACE_KIND(WAKE), read_first_wakeup},
    {"cpu_idle", TRACE_KIND(IDLE), read_idle},
    {"sched_blocked_reason", TRACE_KIND(BLOCKED_REASON), read_blocked_reason},
    {"binder_transaction", TRACE_KIND(BINDER_SEND), read_transaction},
    {"binder_transaction_received", TRACE_KIND(BINDER_RECEIVE), read_received},
    {"binder_transaction_alloc_buf", TRACE_KIND(BINDER_SIZE), read_size},
    {"binder_return", TRACE_KIND(BINDER_FAILURE), read_return},
    {"binder_lock", TRACE_KIND(BINDER_LOCK_WAIT), NULL},
    {"binder_locked", TRACE_KIND(BINDER_LOCK_TAKEN), NULL},
    {"cpu_frequency", TRACE_KIND(FREQUENCY), read_frequency},
    {"cpu_frequency_limits", TRACE_KIND(FREQUENCY_LIMITS), read_limits},
    {"thermal_temperature", TRACE_KIND(TEMPERATURE), read_temperature},
    {"task_newtask", TRACE_KIND(THREAD), read_new_task},
    {"task_rename", TRACE_KIND(THREAD), read_rename},
    {"gpu_mem_total", TRACE_KIND(RESOURCE), read_gpu_memory},
    {"mark_victim", TRACE_KIND(KILLED_FOR_MEMORY), read_oom_victim},
    // What a marker is called by a kernel that hides its symbols.
    {"0", TRACE_KIND(SLICE_BEGIN), read_marker},
};

bool ftrace_events_take(struct ftrace_events *events, const struct ftrace_line *line)
{
    struct reading reading = {
        events, line, line->fields, {line->time_ns, 0, line->cpu, .tid = line->tid}, false};
    describe(&reading, line->tid, line->pid,
             ftrace_events_thread(events, line->tid)->named_by_event ? "" : line->name, 0);
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        if (readers[i].name[0] != line->event[0] || strcmp(readers[i].name, line->event) != 0)
            continue;
        reading.event.kind = readers[i].kind;
        if (readers[i].read)
            readers[i].read(&reading);
        if (reading.rest && !reading.ignored)
            builder_trace_event(events->builder, &reading.event);
        return reading.rest != NULL;
    }
    return true;
}

void ftrace_events_free(struct ftrace_events *events)
{
    id_table_free(&events->places);
    VEC_FREE(&events->threads);
}
