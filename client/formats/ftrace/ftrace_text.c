// The text that ftrace prints, as atrace and systrace save it. Lines that are not events are passed over, so
// a banner, or the page that systrace puts around a trace, makes no difference.
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "client/formats/ftrace/ftrace_events.h"
#include "client/formats/ftrace/ftrace_search.h"
#include "client/formats/ftrace/line_reader.h"
#include "client/formats/ftrace/process_dump.h"
#include "client/formats/input_format.h"
#include "client/text/layout.h"
#include "common/base/text.h"
#include "common/recording/chunk.h"
#include "common/recording/kernel_events.h"

// Events were lost on a CPU, from its latest line until its next.
struct cpu_progress {
    uint64_t latest_ns, lost;
    bool in_gap;
};

struct importer {
    struct builder *builder;
    struct ftrace_events events;
    struct line_reader lines;
    struct process_dump dump;
    struct cpu_progress cpus[TIMELINE_MAX_CPUS];
    uint64_t first_ns, latest_ns;
    uint64_t line_number, event_lines, unreadable, first_unreadable;
    bool has_header;
};

static void add_gap(struct importer *importer, int32_t cpu, uint64_t start_ns, uint64_t end_ns, uint64_t lost,
                    Perfd__GapCause cause)
{
    builder_trace_event(importer->builder,
                        &(struct trace_event){start_ns, TRACE_KIND(GAP), cpu,
                                              .gap = {.sources = KERNEL_SOURCES,
                                                      .length_ns = MAX(end_ns, start_ns) - start_ns,
                                                      .events = lost,
                                                      .cause = cause}});
}

static void end_gap(struct importer *importer, uint32_t number, uint64_t end_ns)
{
    struct cpu_progress *cpu = &importer->cpus[number];
    if (cpu->in_gap)
        add_gap(importer, number, cpu->latest_ns ? cpu->latest_ns : importer->first_ns, end_ns, cpu->lost,
                GAP_CAUSE(BUFFER_FULL));
    *cpu = (struct cpu_progress){.latest_ns = end_ns};
}

static void read_event(struct importer *importer, const struct ftrace_line *line)
{
    importer->first_ns = importer->event_lines++ ? MIN(importer->first_ns, line->time_ns) : line->time_ns;
    end_gap(importer, line->cpu, line->time_ns);
    if (!ftrace_events_take(&importer->events, line)) {
        importer->first_unreadable =
            importer->unreadable++ ? importer->first_unreadable : importer->line_number;
        add_gap(importer, line->cpu, line->time_ns, line->time_ns, 1, GAP_CAUSE(DAMAGE));
    }
    importer->latest_ns = MAX(importer->latest_ns, line->time_ns);
}

// "CPU:2 [LOST 310 EVENTS]" tells of a reader that fell behind. "##### CPU 2 buffer started ####" tells that
// the CPU's earlier events were overwritten, while other CPUs' were not.
static void read_remark(struct importer *importer, const char *text)
{
    bool lost = text_starts_with(text, "CPU:") && strstr(text, " [LOST ");
    bool started = text_starts_with(text, "##### CPU ") && strstr(text, " buffer started");
    importer->has_header |= text_starts_with(text, "# tracer:");
    unsigned long cpu = lost || started ? strtoul(strstr(text, "CPU") + strlen("CPU:"), NULL, 10) : ULONG_MAX;
    if (cpu >= TIMELINE_MAX_CPUS)
        return;
    importer->cpus[cpu].in_gap = true;
    if (lost)
        importer->cpus[cpu].lost +=
            strtoull(strstr(text, "[LOST ") + strlen("[LOST "), NULL, 10) & UINT32_MAX;
}

static void read_line(struct importer *importer, char *text)
{
    if (!importer->line_number++)
        text += text_after_byte_order_mark(text) - text;
    struct ftrace_line line;
    if (!ftrace_line_parse(text, &line)) {
        read_remark(importer, text);
        process_dump_take(&importer->dump, importer->builder, text);
    } else if (line.cpu < TIMELINE_MAX_CPUS && line.time_ns <= TRACE_MAX_NS) {
        read_event(importer, &line);
    }
}

static bool conclude(struct importer *importer, const struct input_stream *stream, struct error *error)
{
    const char *name = stream->name;
    if (!importer->event_lines && !importer->has_header)
        return input_format_refuse(stream, error);
    if (!importer->event_lines)
        return FAIL(error, ERROR_BAD_RECORDING,
                    "%s is an ftrace text with no events in it, or with times that are not seconds", name);
    for (uint32_t cpu = 0; cpu < TIMELINE_MAX_CPUS; cpu++)
        end_gap(importer, cpu, importer->latest_ns);
    builder_profile(importer->builder)->start_ns = importer->first_ns;
    builder_profile(importer->builder)->end_ns = importer->latest_ns;
    if (importer->unreadable)
        builder_note(importer->builder, NOTE_PROBLEM,
                     "%s has %s event%s whose fields cannot be read, the first at line %" PRIu64, name,
                     format_count(importer->unreadable).text, plural(importer->unreadable),
                     importer->first_unreadable);
    return true;
}

static struct profile *load(struct input_stream *stream, const struct load_options *options,
                            struct error *error)
{
    struct importer *importer = NEW(struct importer);
    struct builder *builder = importer->builder = builder_new(stream->name, options, 0, 0);
    builder_profile(builder)->origin.tool = TOOL_FTRACE;
    importer->events.builder = builder;
    importer->lines.stream = stream;
    for (char *text; (text = line_reader_next(&importer->lines));)
        read_line(importer, text);
    process_dump_finish(&importer->dump, &importer->events, importer->latest_ns);
    ftrace_events_free(&importer->events);

    bool read = conclude(importer, stream, error);
    free(importer);
    return builder_finish(builder, read, error);
}

// Any text may be a trace: systrace puts megabytes of its viewer first. A program can put a NUL in a marker.
static bool recognises(const char *head, size_t size)
{
    size_t nuls = 0;
    for (size_t i = 0; i < size; i++)
        nuls += !head[i];
    return nuls <= size / 64 && head[0] != RECORDING_MAGIC[0];
}

const struct input_format ftrace_format = {"an ftrace text",
                                           {"*.txt.gz", "*.trace", "*.txt"},
                                           recognises,
                                           .load_stream = load,
                                           .confirms = ftrace_search_finds_trace};
