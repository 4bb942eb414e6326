#include "daemon/recorder/sources/counters/counters.h"

#include <stdio.h>
#include <string.h>

#include "common/base/environment.h"

static bool prepare_event(struct counted_event *event, const char *name, const char *target_name,
                          note_list *notes, struct error *error)
{
    struct event_type *type = &event->type;
    if (!event_parse(name, type, error) || !event_resolve(type, error))
        return false;
    if (!event_can_be_counted(type, &event->attributes)) {
        perf_event_explain_count(error, type->name, target_name);
        return false;
    }
    event->attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    // A clock counts the kernel's time in any case.
    if (event->attributes.exclude_kernel && !type->user_only && !event_is_clock(type)) {
        snprintf(type->name + strlen(type->name), sizeof type->name - strlen(type->name), ":u");
        NOTE(notes, "permission to count in the kernel was refused, so it is left out; %s",
             advice_on_rights());
    }
    return true;
}

static void prepare_defaults(counted_event_list *events, bool system_wide, note_list *notes)
{
    const char *const names[] = {system_wide ? "cpu-clock" : "task-clock",
                                 "context-switches",
                                 "cpu-migrations",
                                 "page-faults",
                                 "cpu-cycles",
                                 "instructions",
                                 "branch-instructions",
                                 "branch-misses"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct counted_event event = {.group = i, .leads = true};
        struct error ignored;
        event.unavailable = !prepare_event(&event, names[i], "", notes, &ignored);
        VEC_PUSH(events, event);
    }
}

bool counted_events_prepare(counted_event_list *events, const Perfd__Spec *spec, const char *target_name,
                            note_list *notes, struct error *error)
{
    const Perfd__Counting *counting = spec->counting;
    if (counting->n_groups == 0) {
        // Whoever may not count this may count nothing.
        if (!prepare_event(&(struct counted_event){0}, "task-clock", target_name, notes, error))
            return false;
        prepare_defaults(events, spec->system_wide, notes);
    }
    for (size_t group = 0; group < counting->n_groups; group++) {
        for (size_t i = 0; i < counting->groups[group]->n_events; i++) {
            struct counted_event event = {.group = group, .leads = i == 0};
            if (!prepare_event(&event, counting->groups[group]->events[i], target_name, notes, error))
                return false;
            VEC_PUSH(events, event);
        }
    }
    return true;
}
