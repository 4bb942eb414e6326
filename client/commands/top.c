// perfctl top: where the time goes now. It records a session of short segments, so that the last few are a
// whole recording, and reports on those.
#include <string.h>
#include <strings.h>

#include "client/device/live.h"
#include "client/device/spec_flags.h"
#include "client/device/starting.h"
#include "client/formats/perfd/perfd_file.h"
#include "client/load/selection.h"
#include "client/os/screen.h"
#include "client/os/terminal.h"
#include "client/report/report_json.h"
#include "client/report/tables.h"
#include "client/text/layout.h"
#include "client/text/print.h"
#include "client/text/spec_text.h"
#include "common/base/clock.h"
#include "common/base/message.h"

#define DEFAULT_WINDOW_NS (3 * NS_PER_SECOND)
// Under the time between chunks, so that each of those ends a segment.
#define SEGMENT_NS (700 * NS_PER_MS)
#define KEYS "f functions, t threads, l libraries, c self or total, p pause, q quit"

enum {
    DEFAULT_LIMIT = 20,
    // The target, the event and the keys, blank lines, the table's heading, and the line that the cursor is
    // on.
    SCREEN_ROWS_BESIDE_TABLE = 8,
};

static const struct flag top_flags[] = {
    {"event", 'e', "EVENT", "what to sample (default cpu-cycles, else cpu-clock)"},
    {"frequency", 'F', "HZ", "samples a second (default 997; for tracepoints, every hit)"},
    {"call-graph", 0, "dwarf|fp|none", "how to find stacks (default dwarf)"},
    {"by", 0, "function|thread|library", "what the rows are (default function)"},
    {"window", 0, "TIME", "how far back the figures reach (default 3s)"},
    {"limit", 0, "N", "rows, when not on a terminal (default 20; 0 for all)"},
    {"iterations", 'n', "N", "stop after this many refreshes"},
    {"duration", 0, "TIME", "stop after this long, such as 5, 1.5s or 10m (default 1h)"},
    {0},
};

// The first letter of each name is its key.
static const struct view {
    const char *name;
    table_printer *print;
} views[] = {{"function", tables_print_functions},
             {"thread", tables_print_threads},
             {"library", tables_print_libraries}};

struct kept_chunk {
    ProtobufCBinaryData bytes;
    struct chunk_header header;
};

struct top {
    const struct invocation *invocation;
    const struct view *view;
    uint64_t window_ns, limit, refreshes_left;
    bool on_terminal, by_total, paused;
    struct screen screen;
    size_t screen_size;

    VEC(struct kept_chunk) chunks;
    uint64_t shown_until_ns;
    struct profile *profile; // of the chunks, as last shown; NULL before the first
    bool failed;
    struct error failure;
};

static bool take_chunk(void *context, const uint8_t *bytes, size_t size, const struct chunk_header *header,
                       struct error *error)
{
    (void)error;
    struct top *top = context;
    VEC_PUSH(&top->chunks, (struct kept_chunk){{size, xmemdup(bytes, size)}, *header});
    // From the latest segment with which the window is about covered.
    size_t first = 0;
    VEC_EACH (chunk, &top->chunks)
        if (chunk->header.sequence == 0 &&
            chunk->header.first_ns + top->window_ns <= header->last_ns + SEGMENT_NS / 2)
            first = chunk - top->chunks.items;
    for (size_t i = 0; i < first; i++)
        free(top->chunks.items[i].bytes.data);
    top->chunks.count -= first;
    memmove(top->chunks.items, top->chunks.items + first, top->chunks.count * sizeof *top->chunks.items);
    return true;
}

static struct profile *load_window(const struct top *top, struct error *error)
{
    FILE *file = tmpfile();
    if (!file) {
        error_set_errno(error, "cannot create a temporary file");
        return NULL;
    }
    uint8_t header[RECORDING_HEADER_SIZE];
    recording_header_write(header);
    fwrite(header, sizeof header, 1, file);
    VEC_EACH (chunk, &top->chunks)
        fwrite(chunk->bytes.data, chunk->bytes.len, 1, file);
    bool written = (fflush(file) == 0 && !ferror(file)) || FAIL_ERRNO(error, "cannot write a temporary file");
    struct profile *profile =
        written
            ? selection_of_all(perfd_file_load(fileno(file), "the session", &(struct load_options){0}, error))
            : NULL;
    fclose(file);
    return profile;
}

static void print_heading(const struct top *top, const Perfd__Session *session)
{
    const struct profile *profile = top->profile;
    char *target = spec_describe_target(session->spec);
    if (profile && session->state != PERFD__STATE__STATE_WAITING)
        print_line(stdout, "%s, the last %s%s", target,
                   format_duration(profile->end_ns - profile->start_ns).text, top->paused ? " (paused)" : "");
    else
        print_line(stdout, "%s: waiting for %s", target,
                   session->state == PERFD__STATE__STATE_WAITING ? "it to start" : "the first samples");
    free(target);
}

static void print_text(const struct top *top, const Perfd__Session *session, const struct tally *tally)
{
    size_t notes = top->on_terminal ? MIN(session->n_notes, terminal_rows() / 4) : 0;
    print_heading(top, session);
    if (tally) {
        tables_print_event(stdout, top->profile, tally);
        uint64_t lost = profile_lost_samples(top->profile, tally->event);
        if (lost)
            print_line(stdout, "%s more were lost, so the shares may be wrong", format_count(lost).text);
        fputc('\n', stdout);
        size_t room = MAX(terminal_rows() - notes, SCREEN_ROWS_BESIDE_TABLE + 1) - SCREEN_ROWS_BESIDE_TABLE;
        if (tally->all.samples)
            top->view->print(stdout, top->profile, tally, top->on_terminal ? room : top->limit);
    }
    fputc('\n', stdout);
    for (size_t i = 0; i < notes; i++)
        print_line(stdout, "note: %s", session->notes[i]);
    if (top->screen.reads_keys)
        puts(KEYS);
}

static void show(const struct top *top, const Perfd__Session *session)
{
    struct tally_request request = {.by_total = top->by_total};
    tally_list tallies = top->profile ? tally_events(top->profile, EVENT_BIT(0), request) : (tally_list){0};
    if (top->invocation->json && top->profile) {
        print_json(json_pack("{s:I, s:I, s:o}", "start_ns", (json_int_t)top->profile->start_ns, "end_ns",
                             (json_int_t)top->profile->end_ns, "stacks",
                             report_json_stacks(top->profile, tallies.items, request)));
    } else {
        if (top->on_terminal)
            screen_clear();
        print_text(top, session, tallies.items);
    }
    fflush(stdout);
    tally_list_free(&tallies);
}

// Returns whether the screen must be drawn again.
static bool take_keys(struct top *top)
{
    size_t size = terminal_rows() << 16 | layout_width(stdout);
    bool changed = size != top->screen_size;
    top->screen_size = size;
    for (char key; (key = screen_key(&top->screen)); changed = true) {
        for (const struct view *view = views; view < views + COUNT_OF(views); view++)
            top->view = key == view->name[0] ? view : top->view;
        top->by_total ^= key == 'c';
        top->paused ^= key == 'p';
        top->refreshes_left = key == 'q' ? 0 : top->refreshes_left;
    }
    return changed;
}

// A busy target fills chunks early, and that is no reason to refresh sooner.
static bool refresh(struct top *top, uint64_t min_advance_ns)
{
    if (!top->chunks.count || top->paused || !top->refreshes_left)
        return false;
    uint64_t until_ns = top->chunks.items[top->chunks.count - 1].header.last_ns;
    if (until_ns <= MAX(top->shown_until_ns, top->chunks.items[0].header.first_ns) + min_advance_ns)
        return false;
    top->shown_until_ns = until_ns;
    top->refreshes_left--;
    profile_free(top->profile);
    top->failed = !(top->profile = load_window(top, &top->failure));
    return !top->failed;
}

static bool tick(void *context, const Perfd__Session *session)
{
    struct top *top = context;
    // A command has the keyboard.
    if (top->on_terminal && !top->screen.is_taken)
        screen_take(&top->screen, !starting_argv(top->invocation));
    bool changed = top->on_terminal && take_keys(top);
    if (refresh(top, SEGMENT_NS) || changed)
        show(top, session);
    return top->refreshes_left && !top->failed;
}

static void end(void *context)
{
    screen_give_back(&((struct top *)context)->screen);
}

static bool read_options(struct top *top, Perfd__Spec *spec, struct error *error)
{
    const struct invocation *invocation = top->invocation;
    const char *by = flag_value(invocation, "by");
    while (by && strcasecmp(by, top->view->name) != 0)
        if (++top->view == views + COUNT_OF(views))
            return FAIL(error, ERROR_USAGE, "--by takes function, thread or library, not '%s'", by);
    if (spec->n_events > 1)
        return FAIL(error, ERROR_USAGE, "top shows one event at a time");
    spec->segment_ns = SEGMENT_NS;
    spec->sources = xmemdup(&(char *){xstrdup("stacks")}, sizeof *spec->sources);
    spec->n_sources = 1;
    return flag_duration(invocation, "window", &top->window_ns, error) &&
           flag_number(invocation, "limit", 0, UINT32_MAX, &top->limit, error) &&
           flag_number(invocation, "iterations", 1, UINT32_MAX, &top->refreshes_left, error);
}

static bool run_top(struct invocation *invocation, struct error *error)
{
    struct top top = {invocation,        views,
                      DEFAULT_WINDOW_NS, DEFAULT_LIMIT,
                      UINT64_MAX,        .on_terminal = !invocation->json && terminal_is_behind(stdout)};
    const struct watcher watcher = {"watching", take_chunk, tick, end, &top, .shows_notes = top.on_terminal};
    Perfd__Spec *spec = spec_from_flags(invocation, starting_argv(invocation), true, error);
    Perfd__Session *session = NULL;
    int command_status;
    bool watched = spec && read_options(&top, spec, error) &&
                   live_run(invocation, spec, &watcher, &session, &command_status, error);
    // The other screen has gone, so the last figures are left on this one.
    bool was_on_terminal = top.on_terminal;
    top.on_terminal = false;
    if (watched && (refresh(&top, 0) || (was_on_terminal && top.profile)))
        show(&top, session);
    if (watched && top.failed)
        *error = top.failure;

    VEC_EACH (chunk, &top.chunks)
        free(chunk->bytes.data);
    VEC_FREE(&top.chunks);
    profile_free(top.profile);
    message_free(session);
    message_free(spec);
    return watched && !top.failed;
}

const struct command top_command = {
    .name = "top",
    .operands = "[-- COMMAND]",
    .summary = "Show the busiest functions or threads, live",
    .details =
        "It refreshes about once a second, and keeps no recording. On a terminal the keys are:\n" KEYS ".",
    .example = "perfctl top --app com.example.app",
    .flags = {top_flags, target_flags},
    .takes_program = true,
    .run = run_top,
};
