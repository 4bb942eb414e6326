#include "client/analysis/diff/study.h"

void study_add_run(struct study *study, enum side side, const struct profile *profile, uint32_t event,
                   event_set judged)
{
    VEC_PUSH(&study->runs[side], conditions_of(profile, event, judged));
    measure_samples(study, side, profile, event);
    measure_spans(study, side, profile);
    measure_startups(study, side, profile);
}

struct figure *study_figure(struct study *study, enum figure_kind kind, const char *name)
{
    uint32_t name_id = key_table_intern_text(&study->names, name);
    uint32_t id = id_table_intern(&study->figure_ids, map_pair(kind, name_id), study->figures.count);
    if (id == study->figures.count)
        VEC_PUSH(
            &study->figures,
            (struct figure){.kind = kind, .name = key_table_text(&study->names, name_id), .library = ""});
    return &study->figures.items[id];
}

struct figure *study_observe(struct study *study, enum side side, enum figure_kind kind, const char *name,
                             struct observation observation, double spent)
{
    struct figure *figure = study_figure(study, kind, name);
    VEC_PUSH(&figure->runs[side], (struct run_observation){study->runs[side].count - 1, observation});
    figure->spent[side] += spent;
    return figure;
}

struct observation *study_observations(const struct study *study, const struct figure *figure, enum side side,
                                       size_t *count)
{
    size_t seen = figure->runs[side].count;
    *count = figure_is_sampled(figure) ? study->runs[side].count : seen;
    double step = figure->runs[seen ? side : !side].items[0].observation.resolution;
    struct observation *runs = xcalloc(*count, sizeof *runs);
    for (size_t run = 0; run < *count; run++)
        runs[run] = (struct observation){0, step * step, step};
    for (size_t i = 0; i < seen; i++) {
        const struct run_observation *own = &figure->runs[side].items[i];
        runs[figure_is_sampled(figure) ? own->run : i] = own->observation;
    }
    return runs;
}

void study_free(struct study *study)
{
    for (enum side side = BEFORE; side < SIDES; side++) {
        VEC_EACH (run, &study->runs[side])
            conditions_free(run);
        VEC_FREE(&study->runs[side]);
        VEC_FREE(&study->path_weights[side]);
        VEC_EACH (figure, &study->figures)
            VEC_FREE(&figure->runs[side]);
    }
    VEC_FREE(&study->figures);
    string_list_free(&study->notes);
    path_tree_free(&study->tree);
    key_table_free(&study->names);
    id_table_free(&study->figure_ids);
    id_table_free(&study->target_processes);
    id_table_free(&study->frame_kinds);
}
