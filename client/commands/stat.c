// perfctl stat: how often events happened, in all or interval by interval.
#include <string.h>

#include "client/device/live.h"
#include "client/device/spec_flags.h"
#include "client/device/starting.h"
#include "client/formats/perfd/perfd_trace.h"
#include "client/report/stat_counts.h"
#include "client/text/print.h"
#include "client/text/spec_text.h"
#include "common/base/clock.h"
#include "common/base/message.h"
#include "common/base/text.h"

static const struct flag stat_flags[] = {
    {"event", 'e', "EVENT,...",
     "what to count; {a,b} is a group (default: time, switches, faults, cycles and more)"},
    {"group", 0, "EVENT,...",
     "count these at the same times, so that their ratios are exact; may be repeated"},
    {"interval", 'I', "TIME",
     "also print the counts of each interval this long; a bare number is milliseconds"},
    {"per-thread", 0, NULL, "count each thread apart"},
    {"per-core", 0, NULL, "count on each CPU apart"},
    {"duration", 0, "TIME", "stop after this long, such as 5, 1.5s or 10m (default 1h)"},
    {0},
};

struct stat_run {
    const struct invocation *invocation;
    FILE *out;
    struct stat_events events;
    struct stat_counts interval, total;
    bool shows_intervals, is_damaged, has_gap;
};

// ---- The command line ----

static Perfd__CounterGroup *add_group(Perfd__Counting *counting)
{
    Perfd__CounterGroup *group = NEW(Perfd__CounterGroup);
    perfd__counter_group__init(group);
    counting->groups = xreallocarray(counting->groups, counting->n_groups + 1, sizeof *counting->groups);
    return counting->groups[counting->n_groups++] = group;
}

// `open` is the group that the text's events join, or NULL if only braces make groups.
static bool add_events(Perfd__Counting *counting, const char *text, Perfd__CounterGroup *open,
                       struct error *error)
{
    bool in_braces = false, valid = true;
    const char *next = text;
    do {
        next += strspn(next, " ");
        if (*next == '{' && !open) {
            open = add_group(counting);
            in_braces = true;
            next++;
        }
        size_t length = strcspn(next, ",{}");
        Perfd__CounterGroup *group = open ? open : add_group(counting);
        group->events = xreallocarray(group->events, group->n_events + 1, sizeof *group->events);
        group->events[group->n_events++] = xstrndup(next, length);
        next += length;
        if (*next == '}' && in_braces) {
            open = NULL;
            in_braces = false;
            next++;
        }
        valid = *next == ',' || (!*next && !in_braces);
    } while (valid && *next++);
    return valid ||
           FAIL(error, ERROR_USAGE,
                "the braces in '%s' do not make groups; write them as in {cpu-cycles,instructions},faults",
                text);
}

// As in perf and simpleperf, a bare number is milliseconds.
static bool read_interval(const struct invocation *invocation, uint64_t *ns, struct error *error)
{
    const char *text = flag_value(invocation, "interval");
    uint64_t ms;
    if (text && text_to_number(text, UINT32_MAX, &ms))
        *ns = ms * NS_PER_MS;
    else if (!flag_duration(invocation, "interval", ns, error))
        return false;
    return !text || *ns || FAIL(error, ERROR_USAGE, "--interval must be more than 0");
}

static bool read_counting(Perfd__Spec *spec, const struct invocation *invocation, struct error *error)
{
    // These would be sampled.
    while (spec->n_events)
        free(spec->events[--spec->n_events]);
    Perfd__Counting *counting = spec->counting = NEW(Perfd__Counting);
    perfd__counting__init(counting);
    counting->per_thread = flag_given(invocation, "per-thread");
    counting->per_core = flag_given(invocation, "per-core");
    VEC_EACH (given, &invocation->flags) {
        bool is_group = strcmp(given->flag->name, "group") == 0;
        if ((is_group || strcmp(given->flag->name, "event") == 0) &&
            !add_events(counting, given->value, is_group ? add_group(counting) : NULL, error))
            return false;
    }
    return read_interval(invocation, &counting->interval_ns, error);
}

// ---- The recording ----

static void end_interval(struct stat_run *run, uint64_t elapsed_ns)
{
    run->total.to_ns = run->interval.to_ns = elapsed_ns;
    // The last one is empty if the target had exited before the one before.
    if (run->shows_intervals && elapsed_ns > run->interval.from_ns) {
        if (run->invocation->json) {
            json_t *document = stat_counts_json(&run->interval, &run->events);
            json_object_set_new(document, "interval", json_true());
            print_json(document);
        } else {
            stat_counts_print(run->out, &run->interval, &run->events, true);
            fputc('\n', run->out);
        }
        fflush(run->out);
    }
    stat_counts_clear(&run->interval);
    run->interval.from_ns = elapsed_ns;
}

static void take_row(void *context, const struct trace_event *row)
{
    struct stat_run *run = context;
    if (row->kind == TRACE_KIND(COUNTED_EVENT))
        run->is_damaged |= !stat_events_add(&run->events, row);
    else if (row->kind == TRACE_KIND(COUNT))
        run->is_damaged |= !stat_counts_add(&run->total, &run->events, row) ||
                           !stat_counts_add(&run->interval, &run->events, row);
    else if (row->kind == TRACE_KIND(READING))
        end_interval(run, row->reading.elapsed_ns);
    run->has_gap |= row->kind == TRACE_KIND(GAP);
}

static bool take_chunk(void *context, const uint8_t *bytes, size_t size, const struct chunk_header *header,
                       struct error *error)
{
    (void)size;
    struct stat_run *run = context;
    Perfd__Chunk *payload = chunk_decode(bytes, header);
    run->is_damaged |= !payload || perfd_trace_check(payload->trace, header->first_ns);
    if (payload && !run->is_damaged)
        perfd_trace_visit(payload->trace, header->first_ns, take_row, run);
    message_free(payload);
    if (run->has_gap)
        return FAIL(error, ERROR_LIMIT,
                    "perfd could not store the counts as fast as they came; raise --interval");
    return !run->is_damaged || FAIL(error, ERROR_BAD_RECORDING, "perfd sent counts that cannot be read");
}

static void print_total(struct stat_run *run, const Perfd__Session *session, int command_status)
{
    char *target = spec_describe_target(session->spec);
    if (run->invocation->json) {
        json_t *document = stat_counts_json(&run->total, &run->events), *notes = json_array();
        for (size_t i = 0; i < session->n_notes; i++)
            json_array_append_new(notes, json_text(session->notes[i]));
        json_object_set_new(document, "interval", json_false());
        json_object_set_new(document, "target", json_text(target));
        json_object_set_new(document, "notes", notes);
        if (command_status >= 0)
            json_object_set_new(document, "command_status", json_integer(command_status));
        print_json(document);
    } else {
        if (command_status > 0)
            print_note("the command ended with status %d", command_status);
        print_line(run->out, "%s, for %.3f s", target, (double)run->total.to_ns / NS_PER_SECOND);
        fputc('\n', run->out);
        stat_counts_print(run->out, &run->total, &run->events, false);
    }
    free(target);
}

static bool run_stat(struct invocation *invocation, struct error *error)
{
    // A command's output may be going to a file, which the counts would spoil.
    struct stat_run run = {invocation, starting_argv(invocation) && !invocation->json ? stderr : stdout,
                           .shows_intervals = flag_given(invocation, "interval")};
    const struct watcher watcher = {.verb = "counting", .take_chunk = take_chunk, .context = &run};
    Perfd__Spec *spec = spec_from_flags(invocation, starting_argv(invocation), true, error);
    Perfd__Session *session = NULL;
    int command_status;
    bool counted = spec && read_counting(spec, invocation, error) &&
                   live_run(invocation, spec, &watcher, &session, &command_status, error);
    if (counted)
        print_total(&run, session, command_status);

    message_free(session);
    message_free(spec);
    stat_counts_clear(&run.interval);
    stat_counts_clear(&run.total);
    stat_events_free(&run.events);
    return counted;
}

const struct command stat_command = {
    .name = "stat",
    .operands = "[-- COMMAND]",
    .summary = "Count events, such as cycles and page faults, in a command, a process or the whole system",
    .details =
        "It stops at the duration, the target's exit or Ctrl-C. 'perfctl events' lists what can be counted.\n"
        "With a COMMAND, the table goes to standard error.",
    .example = "perfctl stat -e '{cpu-cycles,instructions},page-faults' -- gzip -k big.tar",
    .flags = {stat_flags, target_flags},
    .takes_program = true,
    .fleet = FLEET_WAITS,
    .run = run_stat,
};
