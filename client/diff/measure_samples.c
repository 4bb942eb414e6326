#include <math.h>

#include "client/diff/measures.h"
#include "client/profile/tally.h"
#include "client/profile/time_view.h"
#include "common/base/clock.h"

// Returns each function's name in the study. Code without a name moves from build to build, so all of a
// library's is one.
static uint32_t *name_functions(struct study *study, const struct profile *profile)
{
    uint32_t *names = xcalloc(profile->functions.count, sizeof *names);
    for (size_t id = 0; id < profile->functions.count; id++) {
        const struct profile_function *function = &profile->functions.items[id];
        char *name = function->named ? xstrdup(function->name)
                                     : xasprintf("[unnamed in %s]",
                                                 profile->libraries.items[function->library].base_name);
        names[id] = key_table_intern_text(&study->names, name);
        free(name);
    }
    return names;
}

// The profile as if functions of one name were one function. It owns only its frames.
static struct profile merge_namesakes(const struct profile *profile, const uint32_t *names)
{
    struct profile merged = *profile;
    struct id_table first_with_name = {0};
    merged.frames.items = xcalloc(profile->frames.count, sizeof *merged.frames.items);
    for (size_t id = 0; id < profile->frames.count; id++) {
        uint32_t function = profile->frames.items[id].function;
        merged.frames.items[id].function = id_table_intern(&first_with_name, names[function], function);
    }
    id_table_free(&first_with_name);
    return merged;
}

// A figure is only as exact as one of its samples is long, except that waits are timed, however long they
// are.
static double coarsest_step(const struct profile *profile, uint32_t id)
{
    const struct profile_event *event = &profile->events.items[id];
    if (!event_has_waits(event))
        return INFINITY;
    uint32_t running;
    bool sampled = event->sampled_squares > 0 && time_view_cpu_event(profile, &running);
    return (double)(sampled ? time_view_period_ns(&profile->events.items[running]) : NS_PER_US);
}

// A count of samples varies by at most its square root.
static struct observation observe_cost(struct cost cost, double coarsest)
{
    double each = (double)cost.weight / (double)cost.samples;
    return (struct observation){(double)cost.weight, (double)cost.samples * each * each,
                                fmin(each, coarsest)};
}

static void measure_functions(struct study *study, enum side side, const struct profile *profile,
                              uint32_t event, const uint32_t *names)
{
    struct profile merged = merge_namesakes(profile, names);
    tally_list tallies = tally_events(&merged, EVENT_BIT(event), (struct tally_request){0});
    const struct tally *tally = &tallies.items[0];
    double coarsest = coarsest_step(profile, event);
    if (tally->all.samples)
        study_observe(study, side, FIGURE_TOTAL, "all samples", observe_cost(tally->all, coarsest),
                      (double)tally->all.weight)
            ->headline = true;
    VEC_EACH (row, &tally->functions) {
        struct cost cost = study->with_callees ? row->total : row->self;
        if (!cost.samples)
            continue;
        const char *library = profile->libraries.items[profile->functions.items[row->id].library].path;
        uint32_t library_name = key_table_intern_text(&study->names, library);
        study_observe(study, side, FIGURE_FUNCTION, key_table_text(&study->names, names[row->id]),
                      observe_cost(cost, coarsest), (double)cost.weight)
            ->library = key_table_text(&study->names, library_name);
    }
    tally_list_free(&tallies);
    free(merged.frames.items);
}

static void measure_paths(struct study *study, enum side side, const struct profile *profile, uint32_t event,
                          const uint32_t *names)
{
    uint32_t *paths = path_tree_add_samples(&study->tree, profile, EVENT_BIT(event), names,
                                            key_table_intern_text(&study->names, TRUNCATED_ROOT));
    while (study->path_weights[side].count < study->tree.paths.count)
        VEC_PUSH(&study->path_weights[side], 0);
    for (size_t i = 0; i < profile->samples.count; i++)
        if (profile->samples.event[i] == event)
            study->path_weights[side].items[paths[i]] += (double)profile->samples.weight[i];
    free(paths);
}

void measure_samples(struct study *study, enum side side, const struct profile *profile, uint32_t event)
{
    uint32_t *names = name_functions(study, profile);
    measure_functions(study, side, profile, event, names);
    if (study->with_paths)
        measure_paths(study, side, profile, event, names);
    free(names);
}
