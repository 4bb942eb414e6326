#include <math.h>

#include "client/analysis/diff/measure.h"
#include "client/model/lookup.h"

#define UNNAMED_MESSAGE "[unnamed]"

struct moments {
    double count, sum, squares;
};

// A message's figure is its mean wall time, so that it does not depend on how many a run happened to handle.
void measure_messages(const struct measuring *run)
{
    const struct timeline *timeline = &run->profile->timeline;
    struct key_table names = {0};
    VEC(struct moments) by_name = {0};
    VEC_EACH (turn, &timeline->turns) {
        if (!timeline_selects_task(timeline, turn->task, turn->start_ns))
            continue;
        uint32_t id = key_table_intern_text(&names, *turn->name ? turn->name : UNNAMED_MESSAGE);
        VEC_EXTEND_TO(&by_name, id);
        double wall = (double)(turn->end_ns - turn->start_ns);
        by_name.items[id].count++;
        by_name.items[id].sum += wall;
        by_name.items[id].squares += wall * wall;
    }
    for (size_t id = 0; id < by_name.count; id++) {
        struct moments all = by_name.items[id];
        double mean = all.sum / all.count;
        double variance =
            all.count > 1 ? fmax(0, all.squares - all.sum * mean) / (all.count - 1) / all.count : NAN;
        study_observe(run->study, run->side,
                      study_figure(run->study, FIGURE_MESSAGE, key_table_text(&names, id), MEASURE_ITSELF),
                      (struct observation){mean, variance, 0}, all.sum);
    }
    VEC_FREE(&by_name);
    key_table_free(&names);
}
