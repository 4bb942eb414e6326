#include <math.h>

#include "client/analysis/diff/measure.h"
#include "client/analysis/tally.h"
#include "client/model/time_view.h"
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

// The profile as if functions of one name were one function. It owns only its stack frames.
static struct profile merge_by_name(const struct profile *profile, const uint32_t *names)
{
    struct profile merged = *profile;
    struct id_table first_with_name = {0};
    merged.stack_frames.items = xcalloc(profile->stack_frames.count, sizeof *merged.stack_frames.items);
    for (size_t id = 0; id < profile->stack_frames.count; id++) {
        uint32_t function = profile->stack_frames.items[id].function;
        merged.stack_frames.items[id].function = id_table_intern(&first_with_name, names[function], function);
    }
    id_table_free(&first_with_name);
    return merged;
}

// A figure is only as exact as one of its samples is long, except that waits are timed, however long they
// are.
static double coarsest_step(const struct profile *profile, uint32_t id)
{
    const struct profile_event *event = &profile->events.items[id];
    if (event->is_timed)
        return (double)MAX(event->period, NS_PER_US);
    if (!event_has_waits(event))
        return INFINITY;
    uint32_t running;
    bool sampled = event->sampled_squares > 0 && time_view_cpu_event(profile, &running);
    return (double)(sampled ? time_view_period_ns(&profile->events.items[running]) : NS_PER_US);
}

// A count of samples varies by at most its square root. A sampled method trace joins the samples that found
// the same stack.
static struct observation observe_cost(const struct profile_event *event, struct cost cost, double coarsest)
{
    if (event->is_timed && event->period)
        return (struct observation){(double)cost.weight, (double)cost.weight * coarsest, coarsest};
    double each = (double)cost.weight / (double)cost.samples;
    return (struct observation){(double)cost.weight, (double)cost.samples * each * each,
                                fmin(each, coarsest)};
}

static void measure_functions(struct study *study, enum side side, const struct profile *profile,
                              uint32_t event, const uint32_t *names)
{
    struct profile merged = merge_by_name(profile, names);
    tally_list tallies = tally_events(&merged, EVENT_BIT(event), (struct tally_request){0});
    const struct tally *tally = &tallies.items[0];
    const struct profile_event *measured = &profile->events.items[event];
    double coarsest = coarsest_step(profile, event);
    struct cost sampled = {tally->all.samples, tally->all.weight - tally->unsampled};
    if (sampled.samples)
        study_observe(study, side, study_figure(study, FIGURE_TOTAL, "all samples", MEASURE_ITSELF),
                      observe_cost(measured, sampled, coarsest), (double)sampled.weight)
            ->headline = true;
    VEC_EACH (row, &tally->functions) {
        struct cost cost = study->with_callees ? row->total : row->self;
        if (!cost.samples)
            continue;
        const char *library = profile->libraries.items[profile->functions.items[row->id].library].path;
        const char *name = key_table_text(&study->names, names[row->id]);
        study_observe(study, side, study_figure(study, FIGURE_FUNCTION, name, MEASURE_ITSELF),
                      observe_cost(measured, cost, coarsest), (double)cost.weight)
            ->library = key_table_keep(&study->names, library);
    }
    tally_list_free(&tallies);
    free(merged.stack_frames.items);
}

static void add_path_weight(struct study *study, enum side side, uint32_t path, double weight)
{
    VEC_EXTEND_TO(&study->path_weights[side], path);
    study->path_weights[side].items[path] += weight;
}

static void measure_paths(struct study *study, enum side side, const struct profile *profile, uint32_t event,
                          const uint32_t *names)
{
    uint32_t *paths = path_tree_add_samples(&study->tree, profile, EVENT_BIT(event), names,
                                            key_table_intern_text(&study->names, TRUNCATED_ROOT));
    for (size_t i = 0; i < profile->samples.count; i++)
        if (profile->samples.event[i] == event)
            add_path_weight(study, side, paths[i], (double)profile->samples.weight[i]);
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

static void add_unsampled(struct study *study, enum side side, struct figure *total, struct figure *row,
                          struct run_observation *sampled)
{
    double weight = study->runs[side].items[sampled->run].unsampled, step = sampled->observation.resolution;
    sampled->observation.value += weight;
    total->spent[side] += weight;
    row->is_unsampled = true;
    row->library = UNSAMPLED_NAME;
    row->spent[side] += weight;
    VEC_PUSH(&row->runs[side], (struct run_observation){sampled->run, {weight, weight * step, step}});
    if (study->with_paths)
        add_path_weight(
            study, side,
            path_tree_extend(&study->tree, 0, key_table_intern_text(&study->names, UNSAMPLED_NAME)), weight);
}

// A run without the count had less than the noted part unsampled, or else says so in its verdict.
static void leave_undecided(struct conditions *run, double sampled)
{
    run->undecided += fmax(run->unsampled - NOTED_UNSAMPLED_PERCENT / 100.0 * sampled, 0);
}

// Beside runs without the count, as from another tool, only the samples are like for like.
void measure_unsampled(struct study *study)
{
    bool are_all_counted = true;
    double sum = 0;
    for (enum side side = BEFORE; side < SIDES; side++) {
        VEC_EACH (run, &study->runs[side]) {
            are_all_counted &= run->is_counted;
            sum += run->unsampled;
        }
    }
    size_t place = 0;
    while (place < study->figures.count && study->figures.items[place].kind != FIGURE_TOTAL)
        place++;
    if (sum == 0 || place == study->figures.count)
        return;
    // Adding a figure moves the others.
    struct figure *row =
        are_all_counted ? study_figure(study, FIGURE_FUNCTION, UNSAMPLED_NAME, MEASURE_ITSELF) : NULL;
    struct figure *total = &study->figures.items[place];
    // It is small and unsteady in most runs.
    if (row)
        row->whole = place;
    for (enum side side = BEFORE; side < SIDES; side++) {
        VEC_EACH (sampled, &total->runs[side]) {
            if (row)
                add_unsampled(study, side, total, row, sampled);
            else
                leave_undecided(&study->runs[side].items[sampled->run], sampled->observation.value);
        }
    }
    if (!are_all_counted)
        VEC_PUSH(&study->notes, xstrdup("some runs lack the kernel's own count, so what no sample shows is "
                                        "left out of all the totals"));
}
