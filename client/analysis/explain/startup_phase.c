// The phase of a start-up that a finding's time was in. A split has no times, so each phase is split again.
#include "client/analysis/explain/steps.h"

enum {
    PHASE_PERCENT = 90, // of the finding's time in its worst span
};

// The time in the phase of the causes that are at the top of `wanted`.
static uint64_t time_in_phase(const struct explanation *explanation, const struct slow_span *span,
                              const struct startup_phase *phase, struct split *wanted)
{
    struct split split = {0};
    VEC_EACH (interval, &span->intervals)
        if (interval->start_ns < phase->end_ns && interval->end_ns > phase->start_ns)
            splitter_split(explanation->splitter, &split, interval->task,
                           MAX(interval->start_ns, phase->start_ns), MIN(interval->end_ns, phase->end_ns));
    uint64_t ns = 0;
    VEC_EACH (part, &split.parts)
        ns += part->parent == NOBODY && split_find(wanted, NOBODY, &part->cause) ? part->ns : 0;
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
    struct split causes = {.roles = explanation->splitter->roles};
    SPLIT_EACH (part, &finding->split, finding->split.first)
        split_add(&causes, NOBODY, part);
    const char *name = NULL;
    for (size_t i = 0; !name && i < startup->phase_count; i++)
        if (time_in_phase(explanation, span, &startup->phases[i], &causes) >
            finding->shares.items[0].ns / 100 * PHASE_PERCENT)
            name = startup->phases[i].name;
    split_free(&causes);
    return name;
}
