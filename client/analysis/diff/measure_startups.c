// A start-up is compared only with those of the same app and type that were timed in the same way, so all
// three are in its figures' names.
#include <math.h>
#include <string.h>

#include "client/analysis/diff/measure.h"
#include "client/analysis/explain/steps.h"
#include "client/text/spec_text.h"
#include "common/base/text.h"

// Of one figure, over a run's start-ups.
struct sum {
    double ns;
    size_t count;
    uint32_t whole; // of a phase, the whole's sum: a start-up without the phase spent no time in it
    bool headline;
};

struct sums {
    struct key_table names;
    VEC(struct sum) list;
    VEC(struct timed {
        const struct startup *startup;
        uint64_t start_ns;
        uint64_t end_ns;
        uint32_t sum;
    })
    to_split;
};

// The target goes without saying, and a new build may change its name.
static char *name_suffix(const struct profile *profile, const struct startup *startup,
                         const struct startup *main)
{
    const struct profile_origin *origin = &profile->origin;
    bool has_target = *origin->target && strcmp(origin->target, WHOLE_SYSTEM) != 0;
    char *suffix = has_target && strcmp(startup->package, main->package) == 0
                       ? xstrdup("")
                       : xasprintf(" of %s", startup->package);
    const char *type = startup->type ? startup_type_name(startup->type) : "of unknown type";
    if (startup->start == STARTUP_STARTS_AT_REQUEST)
        text_append(&suffix, ", %s", type);
    else if (startup->start != STARTUP_STARTS_AT_BIRTH)
        text_append(&suffix, ", of a running process, %s", type);
    return suffix;
}

static uint32_t add(struct sums *sums, const char *what, const char *suffix, uint64_t ns, uint32_t whole)
{
    char *name = xasprintf("%s%s", what, suffix);
    uint32_t id = key_table_intern_text(&sums->names, name);
    free(name);
    VEC_EXTEND_TO(&sums->list, id);
    struct sum *sum = &sums->list.items[id];
    sum->ns += (double)ns;
    sum->count++;
    sum->whole = whole == NOBODY ? id : whole;
    return id;
}

// From the start of the start-up.
static uint32_t add_until(struct sums *sums, const char *what, const char *suffix,
                          const struct startup *startup, uint64_t end_ns)
{
    uint32_t id = add(sums, what, suffix, end_ns - startup->start_ns, NOBODY);
    VEC_PUSH(&sums->to_split, (struct timed){startup, startup->start_ns, end_ns, id});
    return id;
}

static void add_startup(struct sums *sums, const struct startup *startup, const char *suffix, bool is_main)
{
    uint32_t whole = add_until(sums, "whole start-up", suffix, startup, startup->end_ns);
    sums->list.items[whole].headline |= is_main;
    for (const struct startup_phase *phase = startup->phases; phase < startup->phases + startup->phase_count;
         phase++) {
        uint32_t id = add(sums, phase->name, suffix, phase->end_ns - phase->start_ns, whole);
        VEC_PUSH(&sums->to_split, (struct timed){startup, phase->start_ns, phase->end_ns, id});
    }
    // Otherwise the whole already ends there.
    if (startup->end == STARTUP_ENDS_DISPLAYED && startup_first_drawn_ns(startup) > startup->start_ns)
        add_until(sums, "initial display", suffix, startup, startup_first_drawn_ns(startup));
    if (startup->fully_drawn_ns) {
        uint32_t id = add_until(sums, "fully drawn", suffix, startup, startup->fully_drawn_ns);
        sums->list.items[id].headline |= is_main;
    }
    if (startup->full_display_ns)
        add_until(sums, "full display", suffix, startup, startup->full_display_ns);
}

// One that is cut would look quick, and so would one that Android began to time and did not finish.
static bool is_comparable(const struct startup *startup)
{
    return startup_is_whole(startup) &&
           (startup->start != STARTUP_STARTS_AT_REQUEST || startup->end == STARTUP_ENDS_DISPLAYED);
}

static uint32_t figure_of(const struct measuring *run, const struct sums *sums, uint32_t id)
{
    return study_place(run->study, study_figure(run->study, FIGURE_STARTUP, key_table_text(&sums->names, id),
                                                MEASURE_ITSELF));
}

static void observe(const struct measuring *run, const struct sums *sums, bool phases)
{
    for (uint32_t id = 0; id < sums->list.count; id++) {
        const struct sum *sum = &sums->list.items[id];
        if (phases != (sum->whole != id))
            continue;
        struct observation mean = {sum->ns / (double)sums->list.items[sum->whole].count, NAN, 0};
        measure_time(run, FIGURE_STARTUP, key_table_text(&sums->names, id), mean)->headline |= sum->headline;
    }
}

static void split_startup(struct measuring *run, const struct sums *sums, const struct timed *timed)
{
    const struct startup *startup = timed->startup;
    struct slow_span span = {.task = startup->task, .start_ns = timed->start_ns, .end_ns = timed->end_ns};
    spans_add_startup_intervals(&span, startup);
    measure_split(run, &span.intervals, figure_of(run, sums, timed->sum));
    VEC_FREE(&span.intervals);
}

void measure_startups(struct measuring *run)
{
    const struct startup_set *set = &run->explanation->startups;
    struct sums sums = {0};
    VEC_EACH (startup, &set->list) {
        if (!set->main || !is_comparable(startup))
            continue;
        char *suffix = name_suffix(run->profile, startup, set->main);
        add_startup(&sums, startup, suffix, strcmp(startup->package, set->main->package) == 0);
        free(suffix);
    }
    // A table that is cut short should lose phases, and not whole start-ups.
    observe(run, &sums, false);
    observe(run, &sums, true);
    VEC_EACH (timed, &sums.to_split)
        if (run->study->with_splits && timed->startup->task != NOBODY)
            split_startup(run, &sums, timed);
    VEC_FREE(&sums.list);
    VEC_FREE(&sums.to_split);
    key_table_free(&sums.names);
}
