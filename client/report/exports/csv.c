// One table, with a row for each sample of one event, each looper message and each binder call.
#include <inttypes.h>
#include <string.h>

#include "client/model/call_terms.h"
#include "client/model/lookup.h"
#include "client/model/sample_index.h"
#include "client/report/exports/export_format.h"
#include "common/base/text.h"

// A row has the common columns and its own kind's. Those of the other kinds are empty.
#define COMMON_COLUMNS "kind,start_ns,pid,tid,process,thread,name,wall_ns"
#define SAMPLE_COLUMNS ",event,weight,cpu,library,truncated,stack"
#define MESSAGE_COLUMNS ",cpu_ns,runnable_ns,blocked_ns,unknown_ns,inferred,may_be_merged"
#define CALL_COLUMNS ",outcome,server_pid,server_tid,server,code,flags,bytes,queue_ns,service_ns"

static void leave_empty(FILE *out, const char *columns)
{
    for (; *columns; columns++)
        if (*columns == ',')
            fputc(',', out);
}

// Quoted, on one line, and with an apostrophe before what a spreadsheet would take for a formula.
static void put_text(FILE *out, const char *text)
{
    char *printable = text_printable(text);
    const char *start = printable + strspn(printable, " ");
    fputs(*start && strchr("=+-@", *start) ? ",\"'" : ",\"", out);
    for (const char *rest = printable; *rest;) {
        size_t length = strcspn(rest, "\"");
        fwrite(rest, 1, length, out);
        rest += length;
        if (*rest) {
            fputs("\"\"", out);
            rest++;
        }
    }
    fputc('"', out);
    free(printable);
}

// A negative number is unknown.
static void put_number(FILE *out, int64_t number)
{
    if (number < 0)
        fputc(',', out);
    else
        fprintf(out, ",%" PRId64, number);
}

static void begin_row(FILE *out, const char *kind, uint64_t start_ns, struct profile_thread thread,
                      const char *name, int64_t wall_ns)
{
    fprintf(out, "%s,%" PRIu64, kind, start_ns);
    put_number(out, thread.pid ? (int64_t)thread.pid : -1);
    put_number(out, thread.tid);
    put_text(out, thread.process_name);
    put_text(out, thread.name);
    put_text(out, name);
    put_number(out, wall_ns);
}

static struct profile_thread thread_of(const struct task *task)
{
    return (struct profile_thread){task->pid, task->tid, task->name, task->process_name, task->born_ns};
}

static void write_sample(const struct profile *profile, size_t row, FILE *out)
{
    const struct profile_samples *samples = &profile->samples;
    const struct profile_event *event = &profile->events.items[samples->event[row]];
    uint32_t stack = samples->stack[row];
    const struct profile_function *function =
        stack == EMPTY_STACK ? NULL : &profile->functions.items[profile_function_of(profile, stack)];
    begin_row(out, "sample", samples->time_ns[row], profile->threads.items[samples->thread[row]],
              function ? function->name : "", event->off_cpu ? (int64_t)samples->weight[row] : -1);
    put_text(out, event->name);
    put_number(out, samples->weight[row]);
    put_number(out, (int32_t)samples->cpu[row]);
    put_text(out, function ? profile_library_of(profile, stack)->path : "");
    put_number(out, samples->ending[row] >= ENDING_FIRST_CUT);
    char *frames = profile_describe_stack(profile, stack, PROFILE_MAX_DEPTH);
    put_text(out, frames);
    free(frames);
    leave_empty(out, MESSAGE_COLUMNS CALL_COLUMNS);
    fputc('\n', out);
}

static void write_message(const struct timeline *timeline, const struct turn *turn, FILE *out)
{
    const struct task *task = &timeline->tasks.items[turn->task];
    begin_row(out, "message", turn->start_ns, thread_of(task), turn->name, turn->end_ns - turn->start_ns);
    leave_empty(out, SAMPLE_COLUMNS);
    struct state_times times = task_state_times(task, turn->start_ns, turn->end_ns);
    put_number(out, times.in[TASK_RUNNING]);
    put_number(out, times.in[TASK_RUNNABLE]);
    put_number(out, state_times_blocked(&times));
    put_number(out, times.unknown);
    put_number(out, turn->name_inferred);
    put_number(out, turn->may_be_merged);
    leave_empty(out, CALL_COLUMNS);
    fputc('\n', out);
}

static void write_call(const struct timeline *timeline, const struct binder_call *call, FILE *out)
{
    begin_row(out, "call", call->sent_ns, thread_of(&timeline->tasks.items[call->caller]), call->method,
              call_wall_ns(call));
    leave_empty(out, SAMPLE_COLUMNS MESSAGE_COLUMNS);
    put_text(out, call_outcome_name(call));
    put_number(out, call_was_traced(call) ? (int64_t)call->server_pid : -1);
    put_number(out, call->server == NOBODY ? -1 : (int64_t)timeline->tasks.items[call->server].tid);
    put_text(out, timeline_process(timeline, call->server_pid).name);
    put_number(out, call_was_traced(call) ? (int64_t)call->code : -1);
    put_number(out, call_was_traced(call) ? (int64_t)call->flags : -1);
    put_number(out, call->bytes);
    put_number(out, call_queue_ns(call));
    put_number(out, call_service_ns(call));
    fputc('\n', out);
}

static void write_csv(const struct profile *profile, uint32_t event, FILE *out)
{
    const struct timeline *timeline = &profile->timeline;
    fputs(COMMON_COLUMNS SAMPLE_COLUMNS MESSAGE_COLUMNS CALL_COLUMNS "\n", out);
    sample_list samples = samples_by_time(profile, event);
    for (size_t i = 0; i < samples.count && !ferror(out); i++)
        write_sample(profile, samples.items[i].row, out);
    VEC_FREE(&samples);
    VEC_EACH (turn, &timeline->turns)
        if (timeline_selects_task(timeline, turn->task, turn->start_ns))
            write_message(timeline, turn, out);
    VEC_EACH (call, &timeline->calls)
        if (timeline_selects_task(timeline, call->caller, call->sent_ns))
            write_call(timeline, call, out);
}

const struct export_format csv_format = {.write = write_csv};
