// A start-up is compared only with those of the same app and type that were timed in the same way, so all
// three are in its figures' names.
#include <math.h>
#include <string.h>

#include "client/analysis/diff/study.h"
#include "client/analysis/startup.h"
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

static void add_startup(struct sums *sums, const struct startup *startup, const char *suffix, bool is_main)
{
    uint32_t whole = add(sums, "whole start-up", suffix, startup_wall_ns(startup), NOBODY);
    sums->list.items[whole].headline |= is_main;
    for (const struct startup_phase *phase = startup->phases; phase < startup->phases + startup->phase_count;
         phase++)
        add(sums, phase->name, suffix, phase->end_ns - phase->start_ns, whole);
    if (startup->fully_drawn_ns) {
        uint32_t id = add(sums, "fully drawn", suffix, startup->fully_drawn_ns - startup->start_ns, NOBODY);
        sums->list.items[id].headline |= is_main;
    }
    if (startup->full_display_ns)
        add(sums, "full display", suffix, startup->full_display_ns - startup->start_ns, NOBODY);
}

// One that is cut would look quick, and so would one that Android began to time and did not finish.
static bool is_comparable(const struct startup *startup)
{
    return startup_is_whole(startup) &&
           (startup->start != STARTUP_STARTS_AT_REQUEST || startup->end == STARTUP_ENDS_DISPLAYED);
}

static void observe(struct study *study, enum side side, const struct sums *sums, bool phases)
{
    for (uint32_t id = 0; id < sums->list.count; id++) {
        const struct sum *sum = &sums->list.items[id];
        struct observation mean = {sum->ns / (double)sums->list.items[sum->whole].count, NAN, 0};
        if (phases == (sum->whole != id))
            study_observe(study, side, FIGURE_STARTUP, key_table_text(&sums->names, id), mean, mean.value)
                ->headline |= sum->headline;
    }
}

void measure_startups(struct study *study, enum side side, const struct profile *profile)
{
    struct startup_set set = startup_set_find(profile);
    struct sums sums = {0};
    if (set.main)
        study->runs[side].items[study->runs[side].count - 1].startup_type = set.main->type;
    VEC_EACH (startup, &set.list) {
        if (!set.main || !is_comparable(startup))
            continue;
        char *suffix = name_suffix(profile, startup, set.main);
        add_startup(&sums, startup, suffix, strcmp(startup->package, set.main->package) == 0);
        free(suffix);
    }
    // A table that is cut short should lose phases, and not whole start-ups.
    observe(study, side, &sums, false);
    observe(study, side, &sums, true);
    VEC_FREE(&sums.list);
    key_table_free(&sums.names);
    startup_set_free(&set);
}
