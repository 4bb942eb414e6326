// Trace events as the kernel's own, from which Perfetto makes its CPU tracks, thread states, slices and
// binder calls.
#include <inttypes.h>

#include "client/report/exports/perfetto/perfetto_writer.h"
#include "common/base/message.h"
#include "common/base/text.h"
#include "common/recording/kernel_events.h"
#include "common/recording/marker.h"
#include "common/recording/memory_kill.h"
#include "common/recording/switch_state.h"

enum {
    IN_HARD_INTERRUPT = 0x08,
    MAX_EXACT_TEXT_BYTES = 1000, // well within what any reader keeps
};

struct packing {
    struct perfetto_writer *writer;
    const struct trace_event *event;
    bool is_exact;
};

static int32_t number(struct packing *packing, int64_t value)
{
    packing->is_exact &= value >= 0 && value <= INT32_MAX;
    return (int32_t)value;
}

static char *text(struct packing *packing, const char *value)
{
    packing->is_exact &= strlen(value) <= MAX_EXACT_TEXT_BYTES && text_is_utf8(value) && !strchr(value, '\n');
    return perfetto_text(packing->writer, value);
}

static ProtobufCBinaryData pack(struct packing *packing, Perfetto__FtraceEvent *event)
{
    event->timestamp = packing->event->time_ns;
    event->pid = number(packing, event->pid ? event->pid : packing->event->tid);
    ProtobufCBinaryData bytes = message_pack(&event->base);
    string_list_free(&packing->writer->texts);
    return bytes;
}

#define PACK(field, type, name, ...) pack(packing, FTRACE_EVENT(.field = MESSAGE(type, name, __VA_ARGS__)))

// The export names no kernel, and Perfetto then takes the bits of a state for those of Linux 4.4.
static ProtobufCBinaryData pack_switch(struct packing *packing, const struct trace_event *event)
{
    struct perfetto_writer *writer = packing->writer;
    const struct perfetto_thread *from = perfetto_thread(writer, event->tid);
    struct perfetto_thread *to = perfetto_thread(writer, event->cpu_switch.next_tid);
    int32_t priority = from->priority;
    to->priority = number(packing, event->cpu_switch.next_priority);
    uint32_t bits = switch_state_bits_4_4(event->cpu_switch.state, event->cpu_switch.detail);
    struct trace_event read = {0};
    switch_state_from_bits(&read, bits, true);
    packing->is_exact &= read.cpu_switch.state == event->cpu_switch.state;
    return PACK(sched_switch, SchedSwitch, sched_switch, .prev_comm = perfetto_text(writer, from->name),
                .prev_pid = event->tid, .prev_prio = priority, .prev_state = bits,
                .next_comm = perfetto_text(writer, to->name),
                .next_pid = number(packing, event->cpu_switch.next_tid), .next_prio = to->priority);
}

// Perfetto starts a runnable time only at sched_waking, so each keeps its kind.
static ProtobufCBinaryData pack_wake(struct packing *packing, const struct trace_event *event)
{
    const char *name = perfetto_thread(packing->writer, event->wake.tid)->name;
    Perfetto__SchedWake *wake = MESSAGE(SchedWake, sched_wake, .comm = perfetto_text(packing->writer, name),
                                        .pid = number(packing, event->wake.tid), .success = 1);
    packing->is_exact &= !(event->wake.context_unknown && event->wake.by_interrupt);
    bool is_wakeup = event->wake.kind == WAKE_KIND(WAKEUP), is_new = event->wake.kind == WAKE_KIND(NEW);
    return pack(packing, FTRACE_EVENT(.has_common_flags = !event->wake.context_unknown,
                                      .common_flags = event->wake.by_interrupt ? IN_HARD_INTERRUPT : 0,
                                      .sched_wakeup = is_wakeup ? wake : NULL,
                                      .sched_wakeup_new = is_new ? wake : NULL,
                                      .sched_waking = is_wakeup || is_new ? NULL : wake));
}

static uint64_t kernel_symbol(struct packing *packing, const char *function)
{
    struct perfetto_writer *writer = packing->writer;
    size_t known = writer->kernel_symbols.keys.count;
    char *name = text(packing, function);
    uint64_t id = key_table_intern_text(&writer->kernel_symbols, name) + 1;
    Perfetto__InternedString *symbol =
        MESSAGE(InternedString, interned_string, .iid = id, .str = {strlen(name), (uint8_t *)name});
    if (id > known)
        perfetto_send(writer, packing->event->time_ns,
                      PACKET(.interned_data = MESSAGE(InternedData, interned_data, .n_kernel_symbols = 1,
                                                      .kernel_symbols = &symbol)));
    return id;
}

// A name with a bar in it, for one, may read back as something else.
static ProtobufCBinaryData pack_marker(struct packing *packing, const struct trace_event *event, char letter,
                                       char letter_with_track, bool has_number)
{
    bool has_track = letter_with_track && *event->track, is_end = event->kind == TRACE_KIND(SLICE_END);
    int64_t pid = is_end ? perfetto_thread(packing->writer, event->tid)->pid : event->marker.pid;
    char *line = xasprintf("%c|%" PRId64, has_track ? letter_with_track : letter, pid);
    if (has_track)
        text_append(&line, "|%s", text(packing, event->track));
    if (!is_end && (*event->name || letter_with_track != 'H' || !has_track))
        text_append(&line, "|%s", text(packing, event->name));
    if (has_number)
        text_append(&line, "|%" PRId64, event->marker.number);
    text_append(&line, "\n");
    ProtobufCBinaryData bytes = PACK(print, Print, print, .buf = line);

    struct trace_event read = {0};
    packing->is_exact &=
        marker_parse(line, &read) && !event->marker.is_track_event && !event->marker.after_loss &&
        (is_end || (read.marker.pid == pid && (!has_number || read.marker.number == event->marker.number) &&
                    strcmp(read.name ? read.name : "", event->name) == 0 &&
                    strcmp(read.track ? read.track : "", event->track) == 0));
    free(line);
    return bytes;
}

static ProtobufCBinaryData pack_binder_failure(struct packing *packing, uint64_t cause)
{
    static const uint32_t commands[] = {[BINDER_FAILURE(FAILED)] = KERNEL_FAILED_REPLY,
                                        [BINDER_FAILURE(DEAD)] = KERNEL_DEAD_REPLY,
                                        [BINDER_FAILURE(FROZEN)] = KERNEL_FROZEN_REPLY};
    packing->is_exact &= cause < COUNT_OF(commands);
    return PACK(binder_return, BinderReturn, binder_return,
                .cmd = commands[cause < COUNT_OF(commands) ? cause : 0]);
}

// It is only shown, since the trace event says more.
static ProtobufCBinaryData pack_birth(struct packing *packing, const struct trace_event *event)
{
    packing->is_exact = false;
    if (!event->thread.creator_tid || !timeline_has(&packing->writer->profile->timeline, SOURCE_SCHEDULER))
        return (ProtobufCBinaryData){0};
    Perfetto__TaskNewtask *task = MESSAGE(
        TaskNewtask, task_newtask, .pid = event->tid, .comm = perfetto_text(packing->writer, event->name),
        .clone_flags = event->thread.pid == event->tid ? 0 : KERNEL_CLONE_THREAD);
    return pack(packing, FTRACE_EVENT(.pid = event->thread.creator_tid, .task_newtask = task));
}

// Binder's old lock is left out: Perfetto needs its release too, which is not recorded.
static ProtobufCBinaryData pack_event(struct packing *packing, const struct trace_event *event)
{
    switch (event->kind) {
    case TRACE_KIND(THREAD):
        return pack_birth(packing, event);
    case TRACE_KIND(ENDED):
        packing->is_exact &= !event->ended.whole_process;
        // Perfetto would end a whole process with its main thread, which polling finds ended on its own.
        return packing->is_exact
                   ? PACK(sched_process_free, SchedProcessFree, sched_process_free, .pid = event->tid)
                   : (ProtobufCBinaryData){0};
    case TRACE_KIND(KILLED_FOR_MEMORY):
        // It is only shown, and only if the kernel itself told of it.
        packing->is_exact = false;
        return !event->killed.inferred && strcmp(event->killer, KILLER_KERNEL) == 0
                   ? PACK(mark_victim, MarkVictim, mark_victim, .pid = event->tid)
                   : (ProtobufCBinaryData){0};
    case TRACE_KIND(SWITCH):
        return pack_switch(packing, event);
    case TRACE_KIND(WAKE):
        return pack_wake(packing, event);
    case TRACE_KIND(BLOCKED_REASON):
        return PACK(sched_blocked_reason, SchedBlockedReason, sched_blocked_reason,
                    .pid = number(packing, event->blocked.tid),
                    .caller = kernel_symbol(packing, event->kernel_function),
                    .io_wait = event->blocked.for_io != 0);
    case TRACE_KIND(BINDER_SEND):
        return PACK(binder_transaction, BinderTransaction, binder_transaction,
                    .debug_id = number(packing, event->binder_send.id),
                    .to_proc = number(packing, event->binder_send.to_pid),
                    .to_thread = number(packing, event->binder_send.to_tid),
                    .reply = event->binder_send.is_reply != 0,
                    .code = number(packing, event->binder_send.code),
                    .flags = number(packing, event->binder_send.flags));
    case TRACE_KIND(BINDER_RECEIVE):
        return PACK(binder_transaction_received, BinderReceived, binder_received,
                    .debug_id = number(packing, event->binder_receive.id));
    case TRACE_KIND(BINDER_SIZE):
        return PACK(binder_transaction_alloc_buf, BinderBuffer, binder_buffer,
                    .debug_id = number(packing, event->binder_size.id),
                    .data_size = number(packing, event->binder_size.bytes));
    case TRACE_KIND(BINDER_FAILURE):
        return pack_binder_failure(packing, event->binder_failure.cause);
    case TRACE_KIND(FREQUENCY):
        packing->is_exact &= !event->frequency.polled;
        return PACK(cpu_frequency, CpuState, cpu_state, .state = number(packing, event->frequency.khz),
                    .cpu_id = number(packing, event->frequency.cpu));
    case TRACE_KIND(FREQUENCY_LIMITS):
        packing->is_exact &= !event->limits.polled;
        return PACK(cpu_frequency_limits, CpuFrequencyLimits, cpu_frequency_limits,
                    .min_freq = number(packing, event->limits.lowest_khz),
                    .max_freq = number(packing, event->limits.highest_khz),
                    .cpu_id = number(packing, event->limits.cpu));
    case TRACE_KIND(IDLE):
        return PACK(cpu_idle, CpuState, cpu_state, .state = event->idle.state,
                    .cpu_id = number(packing, event->idle.cpu));
    case TRACE_KIND(TEMPERATURE):
        return PACK(thermal_temperature, Temperature, temperature,
                    .temp = number(packing, event->temperature.millicelsius),
                    .thermal_zone = text(packing, event->name));
    case TRACE_KIND(SLICE_BEGIN):
        return pack_marker(packing, event, 'B', 0, false);
    case TRACE_KIND(SLICE_END):
        return pack_marker(packing, event, 'E', 0, false);
    case TRACE_KIND(ASYNC_BEGIN):
        return pack_marker(packing, event, 'S', 'G', true);
    case TRACE_KIND(ASYNC_END):
        return pack_marker(packing, event, 'F', 'H', true);
    case TRACE_KIND(INSTANT):
        return pack_marker(packing, event, 'I', 'N', false);
    case TRACE_KIND(COUNTER):
        return pack_marker(packing, event, 'C', 0, true);
    default:
        return (ProtobufCBinaryData){0};
    }
}

ProtobufCBinaryData perfetto_pack_kernel_event(struct perfetto_writer *writer,
                                               const struct trace_event *event, bool *is_exact)
{
    struct packing packing = {writer, event, event->cpu != TRACE_NO_CPU};
    ProtobufCBinaryData bytes = pack_event(&packing, event);
    *is_exact = bytes.len && packing.is_exact;
    return bytes;
}
