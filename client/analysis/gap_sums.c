#include "client/analysis/gap_sums.h"

#include "client/model/lookup.h"
#include "client/text/layout.h"
#include "common/base/text.h"

enum {
    CAUSE_COUNT = GAP_CAUSE(IN_MEMORY) + 1
};

static const struct {
    const char *name, *text;
} causes[CAUSE_COUNT] = {
    [GAP_CAUSE(BUFFER_FULL)] = {"buffer_full",
                                "the kernel's buffer was full; record fewer sources or --atrace categories"},
    [GAP_CAUSE(SLOW_WRITER)] = {"slow_writer", "the recording could not be written fast enough; record fewer "
                                               "sources, or give perfd a faster disk"},
    [GAP_CAUSE(TAKEN_OVER)] = {"taken_over",
                               "another tracer took the kernel's buffer; stop it, and record again"},
    [GAP_CAUSE(DAMAGE)] = {"damage", "a part of the file cannot be read"},
    [GAP_CAUSE(FLOOD)] =
        {"flood",
         "it made more events than perfd takes from one source; record fewer sources or --atrace categories"},
    [GAP_CAUSE(SOURCE_LOST)] = {"source_lost",
                                "Perfetto's service, which they came through, stopped giving them"},
    [GAP_CAUSE(BETWEEN_RUNS)] =
        {"between_runs",
         "the phone's simpleperf takes no samples between its runs; a --duration of up to 30 s is one run"},
    [GAP_CAUSE(IN_MEMORY)] =
        {"in_memory",
         "a ring keeps other processes' events only in memory, and perfd died; the target's own are there"},
};

// Time that gaps share counts once.
struct gap_sum {
    uint64_t count, events, ns, reached_ns;
    bool events_unknown;
};

static void add_gap(struct gap_sum *sum, const struct timeline *timeline, const struct gap *gap)
{
    // A long gap is written in parts.
    sum->count += !sum->count || gap->start_ns != sum->reached_ns;
    sum->events += gap->events;
    sum->events_unknown |= !gap->events;
    sum->ns +=
        overlap_ns(gap->start_ns, gap->end_ns, MAX(timeline->from_ns, sum->reached_ns), timeline->to_ns);
    sum->reached_ns = MAX(sum->reached_ns, gap->end_ns);
}

// Another tool's trace does not say which sources a gap was in, so those that it has none of are left out.
static source_set sources_hurt(const struct timeline *timeline, const struct gap *gap)
{
    if (!timeline_touches(timeline, gap->start_ns, gap->end_ns))
        return 0;
    return gap->sources & timeline->sources ? gap->sources & timeline->sources : gap->sources;
}

static const char *describe_cause(const struct profile *profile, size_t cause)
{
    if (profile->origin.tool == TOOL_PERFETTO && cause == GAP_CAUSE(BUFFER_FULL))
        return "a buffer was full; raise size_kb or ftrace_config's buffer_size_kb, or trace less";
    if (profile->origin.tool == TOOL_PERFETTO && cause == GAP_CAUSE(DAMAGE))
        return "a part of the trace is absent or cannot be read";
    return profile->origin.tool == TOOL_FTRACE && cause == GAP_CAUSE(BUFFER_FULL)
               ? "the kernel's buffer was full; give it more room, as with atrace's -b, or trace fewer "
                 "categories"
               : causes[cause].text;
}

static char *describe(const struct profile *profile, source_set sources, size_t cause,
                      const struct gap_sum *sum)
{
    char *sentence = xstrdup("");
    for (size_t source = 0; source < SOURCE_COUNT; source++)
        if (sources & SOURCE_BIT(source))
            text_append(&sentence, "%s%s", *sentence ? ", " : "", source_name(source));
    if (sum->events)
        text_append(&sentence, ": %s%s event%s", sum->events_unknown ? "at least " : "",
                    format_count(sum->events).text, sum->events == 1 ? " is" : "s are");
    else
        text_append(&sentence, ": events are");
    text_append(&sentence, " missing, in %s gap%s of %s%s, because %s", format_count(sum->count).text,
                plural(sum->count), format_duration(sum->ns).text, sum->count > 1 ? " in all" : "",
                describe_cause(profile, cause));
    return sentence;
}

void gap_sums_describe(const struct profile *profile, string_list *sentences)
{
    const struct timeline *timeline = &profile->timeline;
    // One pass for each set of sources that some gap hurt, in rising order.
    for (source_set sources = 0, next; sources != UINT32_MAX; sources = next) {
        struct gap_sum sums[CAUSE_COUNT] = {0};
        next = UINT32_MAX;
        VEC_EACH (gap, &timeline->gaps) {
            source_set hurt = sources_hurt(timeline, gap);
            if (hurt > sources)
                next = MIN(next, hurt);
            else if (hurt && hurt == sources)
                add_gap(&sums[gap->cause], timeline, gap);
        }
        for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
            if (sums[cause].count)
                VEC_PUSH(sentences, describe(profile, sources, cause, &sums[cause]));
    }
}

json_t *gap_sums_json(const struct profile *profile)
{
    const struct timeline *timeline = &profile->timeline;
    json_t *array = json_array();
    for (size_t source = 0; source < SOURCE_COUNT; source++) {
        struct gap_sum sums[CAUSE_COUNT] = {0};
        VEC_EACH (gap, &timeline->gaps)
            if (sources_hurt(timeline, gap) & SOURCE_BIT(source))
                add_gap(&sums[gap->cause], timeline, gap);
        for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
            if (sums[cause].count)
                json_array_append_new(
                    array, json_pack("{s:s,s:s,s:I,s:I,s:I}", "source", source_name(source), "cause",
                                     causes[cause].name, "count", (json_int_t)sums[cause].count, "events",
                                     (json_int_t)sums[cause].events, "total_ns", (json_int_t)sums[cause].ns));
    }
    return array;
}
