#include "client/analysis/diff/measure.h"

#include <math.h>
#include <string.h>

#include "client/model/java.h"

// Two runs of a whole system need not be about one app.
static void note_app(struct study *study, const struct explanation *explanation)
{
    if (!explanation->app)
        return;
    const char *app = explanation->profile->timeline.tasks.items[explanation->app->task].process_name;
    if (study->app && strcmp(study->app, app) != 0 && !study->has_several_apps) {
        study->has_several_apps = true;
        VEC_PUSH(&study->notes, xasprintf("sections, binder calls and memory are of %s in one run, and of %s "
                                          "in another; --app chooses one",
                                          study->app, app));
    }
    study->app = key_table_keep(&study->names, app);
}

enum startup_type study_add_timeline(struct study *study, enum side side, const struct profile *profile)
{
    VEC_PUSH(&study->recorded[side], 0);
    struct measuring run = {study, side, profile,
                            .explanation = explanation_prepare(profile, &(struct explain_options){0})};
    run.explanation->splitter->is_shallow = true;
    note_app(study, run.explanation);
    measure_messages(&run);
    measure_frames(&run);
    measure_startups(&run);
    measure_sections(&run);
    measure_calls(&run);
    measure_memory(&run);
    if (study->marks)
        measure_time(
            &run, FIGURE_MARKS, study->marks,
            (struct observation){(double)(profile->timeline.to_ns - profile->timeline.from_ns), NAN, 0})
            ->headline = true;

    const struct startup *startup = run.explanation->startups.main;
    enum startup_type type = startup ? startup->type : STARTUP_OF_UNKNOWN_TYPE;
    measure_end_splits(&run);
    explanation_free(run.explanation);
    return type;
}

void study_add_run(struct study *study, enum side side, const struct profile *profile, uint32_t event,
                   event_set judged)
{
    struct conditions run = conditions_of(profile, event, judged);
    enum startup_type type = study_add_timeline(study, side, profile);
    run.startup_type = type ? type : run.startup_type;
    // The work between two marks is whole, however the recording ended.
    if (study->marks) {
        run.set_length_ns = 0;
        run.was_kept_busy = false;
    }
    VEC_PUSH(&study->runs[side], run);
    measure_samples(study, side, profile, event);
}

void study_add_map_ids(struct study *study, enum side side, const struct profile *profile)
{
    string_list ids = java_map_ids(profile);
    VEC_EACH (id, &ids) {
        uint32_t place = key_table_intern_text(&study->map_ids, *id);
        VEC_EXTEND_TO(&study->sides_of_map_id, place);
        study->sides_of_map_id.items[place] |= 1U << side;
    }
    string_list_free(&ids);
}

static void note_map_ids(struct study *study)
{
    bool has_own[SIDES] = {false, false};
    VEC_EACH (sides, &study->sides_of_map_id)
        for (enum side side = BEFORE; side < SIDES; side++)
            has_own[side] |= *sides == 1U << side;
    if (has_own[BEFORE] && has_own[AFTER])
        VEC_PUSH(&study->notes,
                 xstrdup("R8 renamed the two sides differently, so one Java name may stand for "
                         "different methods; give --r8-before and --r8-after"));
}

static void note_bystanders(struct study *study)
{
    bool found = false;
    VEC_EACH (figure, &study->figures)
        found |= figure->is_bystanders;
    if (found)
        VEC_PUSH(
            &study->notes,
            xasprintf("the frames of apps that only drew beside %s are not tested; --app chooses another",
                      study->app));
}

void study_finish(struct study *study)
{
    note_bystanders(study);
    note_map_ids(study);
    measure_unsampled(study);
}

struct figure *study_figure(struct study *study, enum figure_kind kind, const char *name,
                            enum measure measure)
{
    uint32_t name_id = key_table_intern_text(&study->names, name);
    uint32_t id =
        id_table_intern(&study->figure_ids, map_pair(kind << 8 | measure, name_id), study->figures.count);
    if (id < study->figures.count)
        return &study->figures.items[id];
    struct figure figure = {
        kind,       key_table_text(&study->names, name_id), measure, .library = "", .sum = id, .whole = id,
        .split = id};
    figure.unit = figure_is_sampled(&figure) ? NULL : measure == MEASURE_COUNT ? "count" : "ns";
    VEC_PUSH(&study->figures, figure);
    return &study->figures.items[id];
}

struct figure *study_observe(struct study *study, enum side side, struct figure *figure,
                             struct observation observation, double spent)
{
    size_t run = study->recorded[side].count - 1;
    study->recorded[side].items[run] |= 1U << figure->kind;
    VEC_PUSH(&figure->runs[side], (struct run_observation){run, observation});
    figure->spent[side] += spent;
    return figure;
}

size_t study_count_recorded(const struct study *study, enum side side, enum figure_kind kind)
{
    size_t count = 0;
    for (size_t run = 0; run < study->recorded[side].count; run++)
        count += study_recorded(study, side, run, kind);
    return count;
}

bool figure_may_be_zero(const struct figure *figure, enum side side)
{
    // Work that no section marks yet has still been done.
    return figure_adds_up(figure) && (figure->runs[side].count || figure->kind != FIGURE_SECTION);
}

bool study_counts_as_zero(const struct study *study, const struct figure *figure, enum side side, size_t run)
{
    return figure_is_sampled(figure) ||
           (figure_may_be_zero(figure, side) && study_recorded(study, side, run, figure->kind));
}

struct observation *study_observations(const struct study *study, const struct figure *figure, enum side side,
                                       size_t *count)
{
    size_t seen = figure->runs[side].count, next = 0;
    double step = seen || figure->runs[!side].count
                      ? figure->runs[seen ? side : !side].items[0].observation.resolution
                      : 0;
    struct observation *runs = xcalloc(study->recorded[side].count + 1, sizeof *runs);
    *count = 0;
    for (size_t run = 0; run < study->recorded[side].count; run++) {
        if (next < seen && figure->runs[side].items[next].run == run)
            runs[(*count)++] = figure->runs[side].items[next++].observation;
        else if (study_counts_as_zero(study, figure, side, run))
            runs[(*count)++] = (struct observation){0, step * step, step};
    }
    return runs;
}

void study_free(struct study *study)
{
    for (enum side side = BEFORE; side < SIDES; side++) {
        VEC_EACH (run, &study->runs[side])
            conditions_free(run);
        VEC_FREE(&study->runs[side]);
        VEC_FREE(&study->recorded[side]);
        VEC_FREE(&study->path_weights[side]);
        VEC_EACH (figure, &study->figures)
            VEC_FREE(&figure->runs[side]);
    }
    VEC_FREE(&study->figures);
    VEC_FREE(&study->scopes);
    VEC_FREE(&study->parts);
    VEC_FREE(&study->activities);
    key_table_free(&study->activity_ids);
    id_table_free(&study->scope_ids);
    id_table_free(&study->part_ids);
    string_list_free(&study->notes);
    path_tree_free(&study->tree);
    key_table_free(&study->names);
    key_table_free(&study->map_ids);
    VEC_FREE(&study->sides_of_map_id);
    id_table_free(&study->figure_ids);
    id_table_free(&study->target_processes);
    id_table_free(&study->frame_kinds);
}
