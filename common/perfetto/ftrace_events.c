// What each of the kernel's events means. The numbers are of the fields of its message.
#include "common/perfetto/ftrace.h"
#include "common/perfetto/memory.h"
#include "common/perfetto/process_tree.h"
#include "common/recording/kernel_events.h"
#include "common/recording/marker.h"
#include "common/recording/memory_kill.h"
#include "common/recording/switch_state.h"

enum {
    MAX_FIELDS = 8,
    NAME_BYTES = 256,
    INTERNED_KERNEL_SYMBOLS = 26,

    // No kernel before 4.14 leaves a thread in these states: idle, and preempted.
    NEW_IDLE_BITS = 0x80,
    NEW_PREEMPTED_BITS = 0x100,
};

// An ordinary event.
struct message {
    struct ftrace_reading *reading;
    struct wire_field flags;
    struct wire_field fields[MAX_FIELDS];
};

static int32_t int_at(const struct message *message, uint32_t field)
{
    return (int32_t)message->fields[field].value;
}

static uint32_t uint_at(const struct message *message, uint32_t field)
{
    return message->fields[field].value;
}

static struct trace_event event_of(const struct ftrace_reading *reading, Perfd__TraceKind kind)
{
    return (struct trace_event){reading->time_ns, kind, reading->cpu_number, .tid = reading->tid};
}

#define EMIT(reading, kind, ...)                                                                     \
    perfetto_emit((reading)->packet->decoder,                                                        \
                  &(struct trace_event){(reading)->time_ns, TRACE_KIND(kind), (reading)->cpu_number, \
                                        (reading)->tid, __VA_ARGS__})

struct ftrace_name ftrace_name_of(struct bytes text)
{
    // FNV-1a.
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < text.left; i++)
        hash = (hash ^ text.next[i]) * 0x100000001b3;
    return (struct ftrace_name){text, hash};
}

static uint64_t *name_slot(const struct ftrace_reading *reading, uint32_t tid)
{
    return &reading->ftrace->names[tid % FTRACE_NAME_SLOTS];
}

// `thread` has what else is known of it.
static void describe(const struct ftrace_reading *reading, struct trace_event thread,
                     const struct ftrace_name *name)
{
    char text[NAME_BYTES];
    thread.time_ns = reading->time_ns;
    thread.kind = TRACE_KIND(THREAD);
    thread.cpu = TRACE_NO_CPU;
    thread.name = wire_text(name->text, text, sizeof text);
    *name_slot(reading, thread.tid) = name->hash + thread.tid;
    if (thread.tid)
        perfetto_emit(reading->packet->decoder, &thread);
}

// Every event of the scheduler's says it again.
static void name_thread(const struct ftrace_reading *reading, uint32_t tid, const struct ftrace_name *name)
{
    if (tid && name->text.left && *name_slot(reading, tid) != name->hash + tid)
        describe(reading, (struct trace_event){.tid = tid}, name);
}

void ftrace_switch(struct ftrace_reading *reading, uint64_t state, uint32_t next_tid, int32_t next_priority,
                   const struct ftrace_name *next_name)
{
    struct ftrace *ftrace = reading->ftrace;
    ftrace->has_switches = true;
    ftrace->has_new_state_bits |= state == NEW_IDLE_BITS || state == NEW_PREEMPTED_BITS;
    struct trace_event event = event_of(reading, TRACE_KIND(SWITCH));
    switch_state_from_bits(&event, state, reading->has_old_state_bits && !ftrace->has_new_state_bits);
    event.cpu_switch.next_tid = next_tid;
    event.cpu_switch.next_priority = next_priority;
    name_thread(reading, next_tid, next_name);
    perfetto_emit(reading->packet->decoder, &event);
    if (event.cpu_switch.state == THREAD_STATE(DEAD))
        *name_slot(reading, event.tid) = 0;
    reading->cpu->running = next_tid;
    reading->cpu->knows_running = true;
}

void ftrace_wake(struct ftrace_reading *reading, Perfd__WakeKind kind, uint32_t tid,
                 const struct ftrace_name *name, struct wire_field flags)
{
    static const struct perfetto_problem no_context = {
        "wake-up",
        "came with no sign of whether a thread or an interrupt did it, so some wakers are inferred", false};
    reading->ftrace->has_wakeups |= kind != WAKE_KIND(NEW);
    reading->ftrace->has_first_wakeups |= kind == WAKE_KIND(NEW);
    if (!flags.number && reading->tid && kind == WAKE_KIND(WAKING) && reading->session->has_config)
        perfetto_count(reading->packet->decoder, &no_context, 1);
    name_thread(reading, tid, name);
    EMIT(reading, WAKE,
         .wake = {.tid = tid,
                  .by_interrupt = (flags.value & KERNEL_IN_INTERRUPT) != 0,
                  .kind = kind,
                  .context_unknown = !flags.number});
}

static void read_switch(const struct message *message)
{
    struct ftrace_name name = ftrace_name_of(message->fields[1].bytes);
    struct ftrace_name next_name = ftrace_name_of(message->fields[5].bytes);
    message->reading->tid = uint_at(message, 2);
    name_thread(message->reading, message->reading->tid, &name);
    ftrace_switch(message->reading, message->fields[4].value, uint_at(message, 6), int_at(message, 7),
                  &next_name);
}

static void read_wake(const struct message *message, Perfd__WakeKind kind)
{
    struct ftrace_name name = ftrace_name_of(message->fields[1].bytes);
    struct wire_field success = message->fields[4];
    if (!success.number || success.value)
        ftrace_wake(message->reading, kind, uint_at(message, 2), &name, message->flags);
}

static void read_waking(const struct message *message)
{
    read_wake(message, WAKE_KIND(WAKING));
}

static void read_wakeup(const struct message *message)
{
    read_wake(message, WAKE_KIND(WAKEUP));
}

static void read_first_wakeup(const struct message *message)
{
    read_wake(message, WAKE_KIND(NEW));
}

// The caller is an interned symbol, or else an address that says nothing.
static void read_blocked_reason(const struct message *message)
{
    const struct perfetto_sequence *sequence = message->reading->packet->sequence;
    const struct perfetto_interned *symbol =
        sequence->is_stale ? NULL
                           : perfetto_interned(sequence, INTERNED_KERNEL_SYMBOLS, message->fields[2].value);
    EMIT(message->reading, BLOCKED_REASON,
         .blocked = {.tid = uint_at(message, 1), .for_io = uint_at(message, 3)},
         .kernel_function = symbol ? symbol->text : NULL);
}

static void read_new_task(const struct message *message)
{
    struct ftrace_reading *reading = message->reading;
    uint32_t tid = uint_at(message, 1);
    struct ftrace_name name = ftrace_name_of(message->fields[2].bytes);
    uint32_t pid = message->fields[3].value & KERNEL_CLONE_THREAD ? 0 : tid;
    perfetto_note_birth(reading->packet->decoder, tid, pid ? pid : reading->tid);
    describe(reading,
             (struct trace_event){
                 .tid = tid,
                 .thread = {.pid = pid, .born_ns = (int64_t)reading->time_ns, .creator_tid = reading->tid}},
             &name);
    // Android's category sched lacks sched_wakeup_new, which follows at once.
    const struct perfetto_session *session = reading->session;
    if (session->has_config && !session->asks_for_first_wakeups && !reading->ftrace->has_first_wakeups &&
        reading->ftrace->has_wakeups)
        EMIT(reading, WAKE, .wake = {.tid = tid, .kind = WAKE_KIND(NEW)});
}

// Newer kernels leave out the id, which is then the event's.
static void read_rename(const struct message *message)
{
    struct ftrace_name name = ftrace_name_of(message->fields[3].bytes);
    uint32_t tid = uint_at(message, 1);
    describe(message->reading, (struct trace_event){.tid = tid ? tid : message->reading->tid}, &name);
}

static void read_exit(const struct message *message)
{
    struct ftrace_name name = ftrace_name_of(message->fields[1].bytes);
    describe(message->reading,
             (struct trace_event){.tid = uint_at(message, 2), .thread = {.pid = uint_at(message, 3)}}, &name);
}

static void read_free(const struct message *message)
{
    message->reading->tid = uint_at(message, 2);
    *name_slot(message->reading, message->reading->tid) = 0;
    EMIT(message->reading, ENDED, .ended = {0});
}

static void read_transaction(const struct message *message)
{
    EMIT(message->reading, BINDER_SEND,
         .binder_send = {.id = int_at(message, 1),
                         .to_pid = int_at(message, 3),
                         .to_tid = int_at(message, 4),
                         .is_reply = int_at(message, 5),
                         .code = uint_at(message, 6),
                         .flags = uint_at(message, 7)});
}

static void read_received(const struct message *message)
{
    EMIT(message->reading, BINDER_RECEIVE, .binder_receive = {.id = int_at(message, 1)});
}

static void read_size(const struct message *message)
{
    EMIT(message->reading, BINDER_SIZE,
         .binder_size = {.id = int_at(message, 2), .bytes = uint_at(message, 1)});
}

static void read_return(const struct message *message)
{
    struct trace_event event = event_of(message->reading, TRACE_KIND(BINDER_FAILURE));
    if (kernel_binder_failure(&event, uint_at(message, 1)))
        perfetto_emit(message->reading->packet->decoder, &event);
}

static void read_lock(const struct message *message)
{
    EMIT(message->reading, BINDER_LOCK_WAIT, .values = {0});
}

static void read_locked(const struct message *message)
{
    EMIT(message->reading, BINDER_LOCK_TAKEN, .values = {0});
}

static void read_frequency(const struct message *message)
{
    EMIT(message->reading, FREQUENCY, .frequency = {.khz = uint_at(message, 1), .cpu = uint_at(message, 2)});
}

static void read_limits(const struct message *message)
{
    EMIT(message->reading, FREQUENCY_LIMITS,
         .limits = {.lowest_khz = uint_at(message, 1),
                    .highest_khz = uint_at(message, 2),
                    .cpu = uint_at(message, 3)});
}

static void read_idle(const struct message *message)
{
    EMIT(message->reading, IDLE, .idle = {.state = int_at(message, 1), .cpu = uint_at(message, 2)});
}

static void read_temperature(const struct message *message)
{
    EMIT(message->reading, TEMPERATURE, .temperature = {.millicelsius = int_at(message, 2)},
         .name = WIRE_TEXT(message->fields[4].bytes, NAME_BYTES));
}

// Programs write other things there too.
static void read_print(const struct message *message)
{
    char text[PERFETTO_MAX_TEXT_BYTES + 1];
    struct trace_event event = event_of(message->reading, TRACE_KIND(SLICE_BEGIN));
    if (marker_parse(wire_text(message->fields[2].bytes, text, sizeof text), &event))
        perfetto_emit(message->reading->packet->decoder, &event);
}

// Drivers write atrace's markers as events of their own. Their pid may be any, so it tells nothing of the
// thread.
static void emit_driver_marker(const struct message *message, uint32_t letter, uint32_t pid_field,
                               uint32_t name_field, int64_t value)
{
    char text[NAME_BYTES];
    const char *name = wire_text(message->fields[name_field].bytes, text, sizeof text);
    if (letter == 'B')
        EMIT(message->reading, SLICE_BEGIN, .marker = {0}, .name = name);
    else if (letter == 'E')
        EMIT(message->reading, SLICE_END, .marker = {0});
    else if (letter == 'I')
        EMIT(message->reading, INSTANT, .marker = {0}, .name = name);
    else if (letter == 'C')
        EMIT(message->reading, COUNTER, .marker = {.pid = uint_at(message, pid_field), .number = value},
             .name = name);
}

// Older drivers have no letter, and only say whether a slice begins.
static uint32_t letter_of(const struct message *message, uint32_t letter_field, uint32_t begins_field)
{
    uint32_t letter = uint_at(message, letter_field);
    return letter || !message->fields[begins_field].number ? letter
           : uint_at(message, begins_field)                ? 'B'
                                                           : 'E';
}

static void read_mdss_marker(const struct message *message)
{
    emit_driver_marker(message, uint_at(message, 3) ? 'B' : 'E', 1, 2, 0);
}

static void read_sde_marker(const struct message *message)
{
    emit_driver_marker(message, letter_of(message, 3, 5), 1, 2, int_at(message, 4));
}

static void read_samsung_marker(const struct message *message)
{
    emit_driver_marker(message, letter_of(message, 4, 3), 1, 2, int_at(message, 5));
}

static void read_display_marker(const struct message *message)
{
    emit_driver_marker(message, letter_of(message, 5, 3), 1, message->fields[4].number ? 4 : 2,
                       int_at(message, 6));
}

static void read_mali_marker(const struct message *message)
{
    emit_driver_marker(message, uint_at(message, 3), 2, 1, int_at(message, 4));
}

static void read_lwis_marker(const struct message *message)
{
    emit_driver_marker(message, uint_at(message, 2), 3, 4, (int64_t)message->fields[5].value);
}

// The event that is called "0" has a bit in place of each letter.
static void read_zero_marker(const struct message *message)
{
    uint32_t bits = uint_at(message, 1);
    uint32_t letter = bits & 1 ? 'B' : bits & 2 ? 'E' : bits & 4 ? 'C' : 0;
    emit_driver_marker(message, letter, 3, 2, (int64_t)message->fields[4].value);
}

static void count_function_graph(const struct message *message)
{
    static const struct perfetto_problem unread = {
        "call", "in the kernel's function graph went unread; Perfetto's own viewer shows them", true};
    perfetto_count(message->reading->packet->decoder, &unread, 1);
}

static void read_rss(const struct message *message)
{
    const struct ftrace_reading *reading = message->reading;
    perfetto_read_rss_stat(reading->packet->decoder, reading->time_ns, reading->tid, message->fields, false);
}

static void read_throttled_rss(const struct message *message)
{
    const struct ftrace_reading *reading = message->reading;
    perfetto_read_rss_stat(reading->packet->decoder, reading->time_ns, reading->tid, message->fields, true);
}

// Pid 0 is the whole system. Only the first GPU counts, since each has a total of its own.
static void read_gpu_memory(const struct message *message)
{
    message->reading->tid = uint_at(message, 2);
    if (message->reading->tid && !uint_at(message, 1))
        EMIT(message->reading, RESOURCE,
             .resource = {.which = RESOURCE(GPU_BYTES), .value = (int64_t)message->fields[3].value});
}

static void read_oom_victim(const struct message *message)
{
    message->reading->tid = uint_at(message, 1);
    EMIT(message->reading, KILLED_FOR_MEMORY, .killed = {0}, .killer = KILLER_KERNEL);
}

static void read_low_memory_kill(const struct message *message)
{
    message->reading->tid = uint_at(message, 2);
    EMIT(message->reading, KILLED_FOR_MEMORY, .killed = {0}, .killer = KILLER_DRIVER);
}

// By the field of FtraceEvent.
static void (*const readers[])(const struct message *message) = {
    [3] = read_print,
    [4] = read_switch,
    [11] = read_frequency,
    [12] = read_limits,
    [13] = read_idle,
    [17] = read_wakeup,
    [18] = read_blocked_reason,
    [20] = read_waking,
    [35] = read_low_memory_kill,
    [50] = read_transaction,
    [51] = read_received,
    [53] = read_lock,
    [54] = read_locked,
    [80] = read_mdss_marker,
    [114] = read_first_wakeup,
    [235] = read_new_task,
    [236] = read_rename,
    [238] = read_exit,
    [240] = read_free,
    [313] = read_rss,
    [323] = read_size,
    [331] = read_zero_marker,
    [333] = read_sde_marker,
    [334] = read_oom_victim,
    [340] = read_gpu_memory,
    [341] = read_temperature,
    [348] = read_display_marker, // dpu
    [349] = read_display_marker, // g2d
    [350] = read_mali_marker,
    [359] = read_throttled_rss,
    [437] = count_function_graph,
    [467] = read_lwis_marker,
    [484] = read_samsung_marker,
    [486] = read_return,
    [490] = read_display_marker, // panel
};

void ftrace_read_event(struct ftrace_reading *reading, struct wire_field kind, struct wire_field flags)
{
    if (kind.number >= COUNT_OF(readers) || !readers[kind.number])
        return;
    struct message message;
    message.reading = reading;
    message.flags = flags;
    if (WIRE_SPLIT(kind.bytes, message.fields))
        readers[kind.number](&message);
    else
        reading->is_damaged = true;
}
