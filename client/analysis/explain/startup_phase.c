// The phase of a start-up that a finding's time was in. A split has no times, so each phase is split again.
#include "client/analysis/explain/explain.h"
#include "client/analysis/explain/splitter.h"

enum {
    PHASE_PERCENT = 90, // of the finding's time in its worst span
};

// The time in the phase of the causes that are in `wanted`, which are its first `count`.
static uint64_t time_in_phase(const struct explanation *explanation, const struct slow_span *span,
                              const struct startup_phase *phase, struct key_table *wanted, uint32_t count)
{
    struct split split = {0};
    VEC_EACH (interval, &span->intervals)
        if (interval->start_ns < phase->end_ns && interval->end_ns > phase->start_ns)
            splitter_split(explanation->splitter, &split, interval->task,
                           MAX(interval->start_ns, phase->start_ns), MIN(interval->end_ns, phase->end_ns));
    uint64_t ns = 0;
    VEC_EACH (part, &split.parts)
        ns += part->parent == NOBODY && cause_intern(wanted, 0, &part->cause) < count ? part->ns : 0;
    split_free(&split);
    return ns;
}

const char *startup_phase_of(const struct explanation *explanation, const struct finding *finding)
{
    const struct slow_span *span = &explanation->spans.items[finding->shares.items[0].span];
    const struct startup *startup = span->kind == SPAN_STARTUP
                                        ? startup_set_at(&explanation->startups, span->task, span->start_ns)
                                        : NULL;
    if (!startup || startup->phase_count < 2)
        return NULL;
    struct key_table causes = {0};
    SPLIT_EACH (part, &finding->split, finding->split.first)
        cause_intern(&causes, 0, &part->cause);
    uint32_t count = causes.keys.count;
    const char *name = NULL;
    for (size_t i = 0; !name && i < startup->phase_count; i++)
        if (time_in_phase(explanation, span, &startup->phases[i], &causes, count) >
            finding->shares.items[0].ns / 100 * PHASE_PERCENT)
            name = startup->phases[i].name;
    key_table_free(&causes);
    return name;
}
