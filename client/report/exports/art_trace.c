// Looper messages as an ART method trace, version 3 with both clocks, as `am profile looper` wrote them: each
// name is a method of the class EventQueue, and each message is a call of it.
#include <inttypes.h>

#include "client/model/advice.h"
#include "client/model/lookup.h"
#include "client/report/exports/export_format.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define MAGIC "SLOW"

enum {
    VERSION = 3,
    HEADER_SIZE = 32,
    RECORD_SIZE = 14,
    METHOD_EXIT = 1,
    METHOD_ID_SHIFT = 4,
    MAX_THREADS = 32767, // dmtracedump's limit
};

struct record {
    uint64_t time_ns, cpu_ns;
    uint32_t order, thread, method_and_action;
};

struct traced_thread {
    const struct task *task;
    uint64_t cpu_ns; // of its messages so far
};

struct method_trace {
    VEC(struct traced_thread) threads; // numbered from 1, since a tid need not fit in 16 bits
    struct key_table methods;
    VEC(struct record) records;
};

static int compare_records(const void *left, const void *right)
{
    const struct record *a = left, *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->order, b->order);
}

static uint32_t method_id(struct method_trace *trace, const struct turn *turn)
{
    char *label = turn_label(turn), *printable = text_printable(label);
    uint32_t id = key_table_intern_text(&trace->methods, printable) + 1;
    free(printable);
    free(label);
    return id << METHOD_ID_SHIFT;
}

static struct method_trace collect(const struct timeline *timeline)
{
    struct method_trace trace = {0};
    struct id_table places = {0};
    VEC_EACH (turn, &timeline->turns) {
        if (!timeline_selects_task(timeline, turn->task, turn->start_ns))
            continue;
        uint32_t place = id_table_intern(&places, turn->task, trace.threads.count);
        if (place >= trace.threads.count)
            VEC_PUSH(&trace.threads, (struct traced_thread){&timeline->tasks.items[turn->task], 0});
        struct traced_thread *thread = &trace.threads.items[place];
        uint32_t method = method_id(&trace, turn), order = trace.records.count;
        VEC_PUSH(&trace.records, (struct record){turn->start_ns, thread->cpu_ns, order, place + 1, method});
        thread->cpu_ns += task_state_times(thread->task, turn->start_ns, turn->end_ns).in[TASK_RUNNING];
        VEC_PUSH(&trace.records,
                 (struct record){turn->end_ns, thread->cpu_ns, order + 1, place + 1, method | METHOD_EXIT});
    }
    id_table_free(&places);
    VEC_SORT(&trace.records, compare_records);
    return trace;
}

static void method_trace_free(struct method_trace *trace)
{
    VEC_FREE(&trace->threads);
    VEC_FREE(&trace->records);
    key_table_free(&trace->methods);
}

static uint64_t elapsed_us(const struct method_trace *trace, const struct timeline *timeline)
{
    return trace->records.count
               ? (trace->records.items[trace->records.count - 1].time_ns - timeline->from_ns) / NS_PER_US
               : 0;
}

static void write_text_part(const struct method_trace *trace, const struct timeline *timeline, FILE *out)
{
    fprintf(out,
            "*version\n%d\ndata-file-overflow=false\nclock=dual\nelapsed-time-usec=%" PRIu64
            "\nnum-method-calls=%zu\nclock-call-overhead-nsec=1\nvm=art\n",
            VERSION, elapsed_us(trace, timeline), trace->records.count / 2);
    if (trace->threads.count)
        fprintf(out, "pid=%u\n", trace->threads.items[0].task->pid);
    fputs("*threads\n", out);
    for (size_t i = 0; i < trace->threads.count; i++) {
        char *label = task_label(trace->threads.items[i].task), *printable = text_printable(label);
        fprintf(out, "%zu\t%s\n", i + 1, printable);
        free(printable);
        free(label);
    }
    fputs("*methods\n", out);
    for (uint32_t i = 0; i < trace->methods.keys.count; i++)
        fprintf(out, "0x%08x\tEventQueue\t%s\t()V\tLooper\t-2\n", (i + 1) << METHOD_ID_SHIFT,
                key_table_text(&trace->methods, i));
    fputs("*end\n", out);
}

// Little-endian. Past 8 bytes it is zeros.
static void put(FILE *out, uint64_t number, size_t size)
{
    for (; size; size--, number >>= 8)
        fputc((uint8_t)number, out);
}

static void write_art_trace(const struct profile *profile, uint32_t event, FILE *out)
{
    (void)event;
    const struct timeline *timeline = &profile->timeline;
    struct method_trace trace = collect(timeline);
    write_text_part(&trace, timeline, out);
    fputs(MAGIC, out);
    put(out, VERSION, 2);
    put(out, HEADER_SIZE, 2);
    put(out, timeline->from_ns / NS_PER_US, 8);
    put(out, RECORD_SIZE, HEADER_SIZE / 2);
    VEC_EACH (record, &trace.records) {
        put(out, record->thread, 2);
        put(out, record->method_and_action, 4);
        put(out, record->cpu_ns / NS_PER_US, 4);
        put(out, (record->time_ns - timeline->from_ns) / NS_PER_US, 4);
    }
    method_trace_free(&trace);
}

static bool check(const struct profile *profile, uint32_t event, const char **note, struct error *error)
{
    (void)event;
    (void)note;
    if (!timeline_has(&profile->timeline, SOURCE_LOOPER))
        return advice_fail(profile, "looper messages", SOURCE_LOOPER, error);
    struct method_trace trace = collect(&profile->timeline);
    bool fits = elapsed_us(&trace, &profile->timeline) <= UINT32_MAX && trace.threads.count <= MAX_THREADS;
    method_trace_free(&trace);
    return fits ||
           FAIL(error, ERROR_LIMIT,
                "a method trace holds at most 71 minutes and 32,767 threads; choose a part of %s with "
                "--from, --to or -p",
                profile->name);
}

const struct export_format art_trace_format = {
    .write = write_art_trace,
    .check = check,
    .without_samples = true,
    .binary = true,
};
