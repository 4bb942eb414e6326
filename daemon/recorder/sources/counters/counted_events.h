// Works out how to count each event of a Spec's `counting`, within what this kernel and this user may do.
#pragma once

#include "daemon/platform/perf/event_names.h"
#include "daemon/platform/perf/perf_event.h"
#include "daemon/recorder/channel/notes.h"
#include "proto/perfd.pb-c.h"

struct counted_event {
    struct event_type type;
    struct perf_event_attr attributes;
    uint32_t group;
    bool leads;       // its group, whose other events follow it in the list
    bool unavailable; // only a default event can be: one that was asked for is an error
};

typedef VEC(struct counted_event) counted_event_list;

// `target_name` is for errors, such as "process 12".
bool counted_events_prepare(counted_event_list *events, const Perfd__Spec *spec, const char *target_name,
                            note_list *notes, struct error *error);
