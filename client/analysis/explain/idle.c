// A thread that waits for something to do is not slow, even if it does so inside a slice or a binder call.
#include "client/analysis/explain/steps.h"
#include "client/model/lookup.h"
#include "client/model/platform_slices.h"

enum {
    IDLE_PERCENT = 90,
    // A long poll is asked again as soon as it returns.
    FEWEST_POLLS = 3,
    POLLING_PERCENT = 80,
};

// The spans of one name on one thread.
struct series_of_spans {
    size_t count;
    uint64_t ns, first_ns, last_ns;
};

static bool has_idle_name(const char *name)
{
    return strcasestr(name, "poll") || strcasestr(name, "waitFor") || strcasestr(name, "idle") ||
           strcmp(name, "wait") == 0;
}

// The time at whose end of the chain a thread was asleep. Where a server's state is unknown, it may have
// been.
static uint64_t asleep_ns(const struct split *split, uint32_t first, bool may_be_unknown)
{
    uint64_t ns = 0;
    SPLIT_EACH (part, split, first) {
        enum part_kind kind = part->cause.kind;
        if (kind == PART_LOCK || kind == PART_RUNNABLE || part->cause.uninterruptible)
            continue;
        if (part->first_child != NOBODY)
            ns += asleep_ns(split, part->first_child, may_be_unknown || kind == PART_BINDER);
        else if (kind == PART_SLEEP || kind == PART_BLOCKED || (kind == PART_UNKNOWN && may_be_unknown))
            ns += part->ns;
    }
    return ns;
}

// An app's main thread must never wait. A daemon's may, where it is only one of a whole system.
static bool may_be_idle(const struct explanation *explanation, const struct slow_span *span)
{
    const struct timeline *timeline = &explanation->profile->timeline;
    bool is_daemons = timeline->selects_all && explanation->several_processes && !explanation->app &&
                      task_is_main(&timeline->tasks.items[span->task]) && has_idle_name(span->name);
    return (span->kind == SPAN_SLICE || span->kind == SPAN_CALL) &&
           (!explanation->is_waited_for[span->task] || is_daemons);
}

void idle_spans_mark(struct explanation *explanation)
{
    struct key_table keys = {0};
    struct series_of_spans *all = xcalloc(explanation->spans.count + 1, sizeof *all);
    uint32_t *places = xcalloc(explanation->spans.count + 1, sizeof *places);
    VEC_EACH (span, &explanation->spans) {
        const uint64_t key[] = {map_pair(span->task, span->kind), text_key(span->name)};
        uint32_t place = key_table_intern(&keys, key, sizeof key);
        places[span - explanation->spans.items] = place;
        struct series_of_spans *same = &all[place];
        same->first_ns = same->count++ ? MIN(same->first_ns, span->start_ns) : span->start_ns;
        same->last_ns = MAX(same->last_ns, span->end_ns);
        same->ns += span->wall_ns;
    }
    VEC_EACH (span, &explanation->spans) {
        if (!may_be_idle(explanation, span))
            continue;
        const struct series_of_spans *same = &all[places[span - explanation->spans.items]];
        bool is_named = has_idle_name(span->name);
        bool repeats = same->count >= FEWEST_POLLS &&
                       same->ns >= (same->last_ns - same->first_ns) / 100 * POLLING_PERCENT;
        span->idle =
            (is_named || repeats || (span->kind == SPAN_SLICE && slice_name_is_platforms(span->name))) &&
            asleep_ns(&span->split, span->split.first, is_named) >= span->wall_ns / 100 * IDLE_PERCENT;
        if (!span->idle || !span->slow)
            continue;
        span->slow = false;
        explanation->idle_spans++;
        explanation->counts[span->kind].idle++;
        explanation->counts[span->kind].slow--;
        explanation->counts[span->kind].explained =
            MIN(explanation->counts[span->kind].explained, explanation->counts[span->kind].slow);
    }
    key_table_free(&keys);
    free(all);
    free(places);
}

bool idle_is_pacing(const struct explanation *explanation, const struct slow_span *span,
                    const struct part *part)
{
    return span->kind == SPAN_FRAME && map_get(&explanation->splitter->producers, part->cause.task) &&
           part->cause.woken_by_interrupt && !part->cause.uninterruptible &&
           !*cause_own_place(&part->cause) && part->ns <= explanation->frames->budget_ns;
}
