// The binder calls that a run waited for: all of them, and those of each server and method.
#include "client/analysis/diff/measure.h"
#include "client/model/call_terms.h"
#include "client/model/lookup.h"
#include "client/model/task_terms.h"

#define ALL_CALLS "all calls"

struct calls {
    durations walls;
    uint64_t sum_ns;
};

static char *name_call(const struct timeline *timeline, const struct binder_call *call)
{
    const char *server = process_short_name(timeline_process(timeline, call->server_pid).name);
    char *label = call_label(call), *name = xasprintf("%s%s%s", server, *server ? ", " : "", label);
    free(label);
    return name;
}

static void add_call(struct calls *calls, const struct binder_call *call)
{
    VEC_PUSH(&calls->walls, call_wall_ns(call));
    calls->sum_ns += call_wall_ns(call);
}

// One more call of a rare method would be an endless growth, so a method's limit is a share of all calls.
static void observe(const struct measuring *run, const char *name, struct calls *calls, uint32_t all)
{
    uint32_t own = measure_repeated(run, FIGURE_BINDER, name, &calls->walls, calls->sum_ns);
    struct figure *figures = run->study->figures.items;
    for (uint32_t i = 0; i < REPEATED_MEASURES; i++)
        if (figure_adds_up(&figures[own + i]))
            figures[own + i].whole = all + i;
}

void measure_calls(const struct measuring *run)
{
    const struct timeline *timeline = &run->profile->timeline;
    struct key_table names = {0};
    VEC(struct calls) by_name = {0};
    if (timeline_has(timeline, SOURCE_BINDER))
        measure_has_source(run, FIGURE_BINDER);
    VEC_EACH (call, &timeline->calls) {
        if (call->outcome != CALL_COMPLETED ||
            !timeline_selects_task(timeline, call->caller, call->sent_ns) ||
            !run->explanation->is_examined[call->caller])
            continue;
        char *name = name_call(timeline, call);
        uint32_t all = key_table_intern_text(&names, ALL_CALLS), own = key_table_intern_text(&names, name);
        VEC_EXTEND_TO(&by_name, own);
        add_call(&by_name.items[all], call);
        add_call(&by_name.items[own], call);
        free(name);
    }
    for (uint32_t id = 0; id < by_name.count; id++) {
        observe(run, key_table_text(&names, id), &by_name.items[id],
                measure_add_repeated(run->study, FIGURE_BINDER, ALL_CALLS));
        VEC_FREE(&by_name.items[id].walls);
    }
    VEC_FREE(&by_name);
    key_table_free(&names);
}
