// The most that any one of a run's processes held. Peaks at different times would not add up.
#include <math.h>

#include "client/analysis/diff/measure.h"
#include "client/model/lookup.h"
#include "common/recording/trace_event.h"

enum {
    // The kernel keeps these counts in batches for each CPU, and maps a file's pages in groups.
    RESOLUTION_BYTES = 256 << 10,
};

static void measure_peak(const struct measuring *run, Perfd__Resource resource, const char *name)
{
    const struct timeline *timeline = &run->profile->timeline;
    int64_t peak = 0;
    VEC_EACH (counter, &timeline->counters) {
        struct series_range range;
        if (counter->kind == COUNTER_RESOURCE && counter->resource == resource && counter->task == NOBODY &&
            run->explanation->is_examined[counter->leader] &&
            timeline->tasks.items[counter->leader].process_died_ns >= timeline->from_ns &&
            series_range(&counter->points, timeline->from_ns, timeline->to_ns, &range))
            peak = MAX(peak, range.max);
    }
    if (peak)
        study_observe(run->study, run->side, study_figure(run->study, FIGURE_MEMORY, name, MEASURE_ITSELF),
                      (struct observation){(double)peak, NAN, RESOLUTION_BYTES}, 0)
            ->unit = "bytes";
}

void measure_memory(const struct measuring *run)
{
    measure_peak(run, RESOURCE(RESIDENT_BYTES), "peak resident");
    measure_peak(run, RESOURCE(ANONYMOUS_BYTES), "peak anonymous");
}
