#include "daemon/recorder/sources/tracing/decoder.h"

#include <sched.h>

#include "common/base/map.h"
#include "common/recording/kernel_events.h"
#include "common/recording/marker.h"
#include "common/recording/memory_kill.h"
#include "common/recording/switch_state.h"
#include "daemon/recorder/code/kernel_names.h"

enum {
    MAX_MARKER_SIZE = 4096,
};

struct decoder {
    struct row_sink sink;
    struct traced_threads *threads;
    struct ftrace_format formats[TRACEPOINT_COUNT]; // with no id if it was not learnt

    // For the functions that threads were blocked in.
    bool has_tried_kernel_names;
    struct kernel_names *kernel;
    struct map kernel_names; // by address
};

// One record on its way. `row` starts with its time, CPU and thread.
struct decoding {
    struct decoder *decoder;
    const struct ftrace_record *record;
    const struct ftrace_format *format;
    struct trace_event row;
};

// Fields are numbered as the table at the end names them.
static int64_t number(const struct decoding *decoding, int field)
{
    return ftrace_number(decoding->record, decoding->format->fields[field]);
}

static void mention(const struct decoding *decoding, uint32_t tid)
{
    traced_threads_mention(decoding->decoder->threads, decoding->row.time_ns, tid, NULL);
}

static void mention_by_name(const struct decoding *decoding, uint32_t tid, int name_field)
{
    char name[TASK_NAME_SIZE];
    ftrace_text(decoding->record, decoding->format->fields[name_field], name, sizeof name);
    traced_threads_mention(decoding->decoder->threads, decoding->row.time_ns, tid, name);
}

static void emit(struct decoding *decoding, Perfd__TraceKind kind)
{
    decoding->row.kind = kind;
    decoding->decoder->sink.add(decoding->decoder->sink.context, &decoding->row);
}

// ---- The scheduler ----

static void decode_switch(struct decoding *decoding)
{
    enum {
        NAME = 1,
        STATE,
        NEXT_TID,
        NEXT_NAME,
        NEXT_PRIORITY
    };
    struct trace_event *row = &decoding->row;
    row->cpu_switch.next_tid = number(decoding, NEXT_TID);
    switch_state_from_bits(row, number(decoding, STATE), !decoding->format->names_idle_state);
    row->cpu_switch.next_priority = (int32_t)number(decoding, NEXT_PRIORITY);
    mention_by_name(decoding, row->tid, NAME);
    mention_by_name(decoding, row->cpu_switch.next_tid, NEXT_NAME);
    emit(decoding, TRACE_KIND(SWITCH));
    if (row->cpu_switch.state == THREAD_STATE(DEAD))
        traced_threads_death(decoding->decoder->threads, row->tid);
}

static void decode_wake(struct decoding *decoding)
{
    enum {
        WOKEN_TID = 1,
        WOKEN_NAME,
        CONTEXT
    };
    struct trace_event *row = &decoding->row;
    row->wake.tid = number(decoding, WOKEN_TID);
    row->wake.by_interrupt = (number(decoding, CONTEXT) & KERNEL_IN_INTERRUPT) != 0;
    mention(decoding, row->tid);
    mention_by_name(decoding, row->wake.tid, WOKEN_NAME);
    emit(decoding, TRACE_KIND(WAKE));
}

static void decode_wakeup(struct decoding *decoding)
{
    decoding->row.wake.kind = WAKE_KIND(WAKEUP);
    decode_wake(decoding);
}

static void decode_first_wakeup(struct decoding *decoding)
{
    decoding->row.wake.kind = WAKE_KIND(NEW);
    decode_wake(decoding);
}

// Empty if the kernel keeps its names from perfd.
static const char *name_kernel_function(struct decoder *decoder, uint64_t address)
{
    const char *name = (const char *)map_get(&decoder->kernel_names, address);
    if (name)
        return name;
    struct error ignored;
    if (!decoder->has_tried_kernel_names)
        decoder->kernel = kernel_names_open(&ignored);
    decoder->has_tried_kernel_names = true;
    name = xstrdup(decoder->kernel ? kernel_names_find(decoder->kernel, address).name : "");
    map_put(&decoder->kernel_names, address, (uintptr_t)name);
    return name;
}

static void decode_blocked_reason(struct decoding *decoding)
{
    enum {
        BLOCKED_TID = 1,
        FOR_IO,
        FUNCTION
    };
    struct trace_event *row = &decoding->row;
    row->blocked.tid = number(decoding, BLOCKED_TID);
    row->blocked.for_io = number(decoding, FOR_IO) != 0;
    row->kernel_function = name_kernel_function(decoding->decoder, number(decoding, FUNCTION));
    mention(decoding, row->tid);
    emit(decoding, TRACE_KIND(BLOCKED_REASON));
}

static void decode_new_task(struct decoding *decoding)
{
    enum {
        NEW_TID = 1,
        NAME,
        CLONE_FLAGS
    };
    char name[TASK_NAME_SIZE];
    ftrace_text(decoding->record, decoding->format->fields[NAME], name, sizeof name);
    traced_threads_birth(decoding->decoder->threads, decoding->row.time_ns, decoding->row.tid,
                         number(decoding, NEW_TID), number(decoding, CLONE_FLAGS) & CLONE_THREAD, name);
}

// Some kernels leave out which thread it was. Nearly always it is the one that runs, and a switch corrects
// the rest.
static void decode_rename(struct decoding *decoding)
{
    enum {
        NAME = 1,
        RENAMED_TID
    };
    bool says_which = decoding->format->fields[RENAMED_TID].present;
    mention_by_name(decoding, says_which ? number(decoding, RENAMED_TID) : decoding->row.tid, NAME);
}

// ---- The other sources ----

static void decode_binder_send(struct decoding *decoding)
{
    enum {
        ID = 1,
        TO_PID,
        TO_TID,
        IS_REPLY,
        FLAGS,
        CODE
    };
    struct trace_event *row = &decoding->row;
    row->binder_send.id = number(decoding, ID);
    row->binder_send.to_pid = number(decoding, TO_PID);
    row->binder_send.to_tid = number(decoding, TO_TID);
    row->binder_send.is_reply = number(decoding, IS_REPLY);
    row->binder_send.flags = number(decoding, FLAGS);
    row->binder_send.code = number(decoding, CODE);
    mention(decoding, row->tid);
    mention(decoding, row->binder_send.to_pid);
    emit(decoding, TRACE_KIND(BINDER_SEND));
}

// The driver traces all that it tells a thread, and has no event for a failure as such.
static void decode_binder_return(struct decoding *decoding)
{
    enum {
        COMMAND = 1
    };
    if (!kernel_binder_failure(&decoding->row, (uint32_t)number(decoding, COMMAND)))
        return;
    mention(decoding, decoding->row.tid);
    emit(decoding, TRACE_KIND(BINDER_FAILURE));
}

// What is not in atrace's form, such as a script's `echo`, is an instant.
static void decode_marker(struct decoding *decoding)
{
    enum {
        TEXT = 1
    };
    struct trace_event *row = &decoding->row;
    char text[MAX_MARKER_SIZE];
    ftrace_text(decoding->record, decoding->format->fields[TEXT], text, sizeof text);
    bool is_atrace = marker_parse(text, row);
    // Other kinds may be written on another process's behalf.
    uint32_t claimed_pid = is_atrace && row->kind == TRACE_KIND(SLICE_BEGIN) ? row->marker.pid : 0;
    uint32_t pid =
        traced_threads_mention_writer(decoding->decoder->threads, row->time_ns, row->tid, claimed_pid);
    if (!is_atrace) {
        ftrace_text(decoding->record, decoding->format->fields[TEXT], text, sizeof text);
        text[strcspn(text, "\n")] = '\0';
        row->marker.pid = pid;
        row->name = text;
    }
    emit(decoding, is_atrace ? row->kind : TRACE_KIND(INSTANT));
}

static void decode_oom_victim(struct decoding *decoding)
{
    enum {
        SCORE = 1
    };
    struct trace_event *row = &decoding->row;
    row->killed.has_score = decoding->format->fields[SCORE].present;
    row->killed.oom_score_adj = row->killed.has_score ? (int16_t)number(decoding, SCORE) : 0;
    row->killer = KILLER_KERNEL;
    mention(decoding, row->tid);
    emit(decoding, TRACE_KIND(KILLED_FOR_MEMORY));
}

// Pid 0 is the whole system. Only the first GPU counts, since each has a total of its own.
static void decode_gpu_memory(struct decoding *decoding)
{
    enum {
        GPU = 1,
        SIZE
    };
    struct trace_event *row = &decoding->row;
    if (!row->tid || number(decoding, GPU))
        return;
    row->resource.which = RESOURCE(GPU_BYTES);
    row->resource.value = number(decoding, SIZE);
    mention(decoding, row->tid);
    emit(decoding, TRACE_KIND(RESOURCE));
}

#define THREAD_FIELD "common_pid"
#define WAKE_FIELDS                                 \
    {                                               \
        THREAD_FIELD, "pid", "comm", "common_flags" \
    }

// The first field is the row's thread. With no function, the others are those of `kind`, in their order.
static const struct {
    const char *fields[FTRACE_MAX_FIELDS];
    void (*decode)(struct decoding *decoding);
    Perfd__TraceKind kind;
    bool of_no_thread;
    const char *optional_field;
} layouts[TRACEPOINT_COUNT] = {
    [TRACEPOINT_SWITCH] = {{"prev_pid", "prev_comm", "prev_state", "next_pid", "next_comm", "next_prio"},
                           .decode = decode_switch},
    [TRACEPOINT_WAKING] = {WAKE_FIELDS, .decode = decode_wake},
    [TRACEPOINT_WAKEUP] = {WAKE_FIELDS, .decode = decode_wakeup},
    [TRACEPOINT_WAKEUP_NEW] = {WAKE_FIELDS, .decode = decode_first_wakeup},
    [TRACEPOINT_BLOCKED_REASON] = {{THREAD_FIELD, "pid", "io_wait", "caller"},
                                   .decode = decode_blocked_reason},
    [TRACEPOINT_NEW_TASK] = {{THREAD_FIELD, "pid", "comm", "clone_flags"}, .decode = decode_new_task},
    [TRACEPOINT_RENAME] = {{THREAD_FIELD, "newcomm", "pid"}, decode_rename, .optional_field = "pid"},
    [TRACEPOINT_BINDER_SEND] = {{THREAD_FIELD, "debug_id", "to_proc", "to_thread", "reply", "flags", "code"},
                                .decode = decode_binder_send},
    [TRACEPOINT_BINDER_RECEIVE] = {{THREAD_FIELD, "debug_id"}, .kind = TRACE_KIND(BINDER_RECEIVE)},
    [TRACEPOINT_BINDER_SIZE] = {{THREAD_FIELD, "debug_id", "data_size"}, .kind = TRACE_KIND(BINDER_SIZE)},
    [TRACEPOINT_BINDER_RETURN] = {{THREAD_FIELD, "cmd"}, .decode = decode_binder_return},
    [TRACEPOINT_BINDER_LOCK] = {{THREAD_FIELD}, .kind = TRACE_KIND(BINDER_LOCK_WAIT)},
    [TRACEPOINT_BINDER_LOCKED] = {{THREAD_FIELD}, .kind = TRACE_KIND(BINDER_LOCK_TAKEN)},
    [TRACEPOINT_FREQUENCY] = {{THREAD_FIELD, "cpu_id", "state"},
                              .kind = TRACE_KIND(FREQUENCY),
                              .of_no_thread = true},
    [TRACEPOINT_FREQUENCY_LIMITS] = {{THREAD_FIELD, "cpu_id", "min_freq", "max_freq"},
                                     .kind = TRACE_KIND(FREQUENCY_LIMITS),
                                     .of_no_thread = true},
    [TRACEPOINT_MARKER] = {{THREAD_FIELD, "buf"}, .decode = decode_marker},
    [TRACEPOINT_OOM_VICTIM] = {{"pid", "oom_score_adj"},
                               decode_oom_victim,
                               .optional_field = "oom_score_adj"},
    [TRACEPOINT_GPU_MEMORY] = {{"pid", "gpu_id", "size"}, .decode = decode_gpu_memory},
};

struct decoder *decoder_new(struct row_sink sink, struct traced_threads *threads)
{
    return NEW_WITH(struct decoder, .sink = sink, .threads = threads);
}

bool decoder_learn(struct decoder *decoder, const char *folder, enum tracepoint tracepoint,
                   struct error *error)
{
    const char *const *names = layouts[tracepoint].fields, *optional = layouts[tracepoint].optional_field;
    struct ftrace_format format;
    if (!ftrace_format_load(folder, tracepoint, names, &format, error))
        return false;
    for (size_t i = 0; names[i]; i++)
        if (!format.fields[i].present && !(optional && strcmp(names[i], optional) == 0))
            return FAIL(error, ERROR_UNSUPPORTED, "this kernel's %s has no field %s",
                        tracepoint_facts[tracepoint].folder, names[i]);
    decoder->formats[tracepoint] = format;
    return true;
}

void decoder_take(struct decoder *decoder, enum tracepoint tracepoint, const struct ftrace_record *record)
{
    struct decoding decoding = {decoder, record, &decoder->formats[tracepoint],
                                .row = {.time_ns = record->time_ns, .cpu = record->cpu}};
    if (decoding.format->id == 0)
        return;
    decoding.row.tid = layouts[tracepoint].of_no_thread ? 0 : number(&decoding, 0);
    if (layouts[tracepoint].decode) {
        layouts[tracepoint].decode(&decoding);
        return;
    }
    for (int i = 1; layouts[tracepoint].fields[i]; i++)
        decoding.row.values[i - 1] = number(&decoding, i);
    mention(&decoding, decoding.row.tid);
    emit(&decoding, layouts[tracepoint].kind);
}

void decoder_free(struct decoder *decoder)
{
    if (!decoder)
        return;
    map_free_with_values(&decoder->kernel_names);
    kernel_names_close(decoder->kernel);
    free(decoder);
}
