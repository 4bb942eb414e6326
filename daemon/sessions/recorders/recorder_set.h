// A session's recorders, started and stopped as one. Sources that cannot run, and were not asked for by name,
// are left out with a note.
#pragma once

#include "daemon/sessions/recorders/recorder_plan.h"

struct recorder_set;

// Called from the event loop. Only `ended` may free the set.
struct recorder_set_handlers {
    void (*note)(void *context, const char *text);
    // All are live. Nothing further is read until recorder_set_resume.
    void (*ready)(void *context, bool waiting_for_app);
    // A chunk with its header, a trigger, or that the app was found.
    void (*report)(void *context, const Perfd__RecorderReport *report, const struct chunk_header *header);
    // One recorder has ended, or the set cannot start. The arguments are as for a link.
    void (*ended)(void *context, const Perfd__RecorderEnd *end, const struct error *failure);
};

// `plan` must outlive the set.
struct recorder_set *recorder_set_start(const struct plan *plan, struct event_base *loop,
                                        struct children *children, struct tracer_link *tracer,
                                        const struct recorder_set_handlers *handlers, void *context,
                                        struct error *error);

// Fills in `sources` and `left_out`, once all are ready.
void recorder_set_list_sources(const struct recorder_set *set, Perfd__Session *info);

// Each leaves out its samples from before.
void recorder_set_tell_start(struct recorder_set *set, uint64_t started_ns);

void recorder_set_resume(struct recorder_set *set);

// A bit for the stream of each that has not ended.
uint64_t recorder_set_streams(const struct recorder_set *set);

// Asks each for a chunk that reaches this time.
void recorder_set_flush(struct recorder_set *set, uint64_t time_ns);

// Asks each to send what it has from before that time, and end.
void recorder_set_stop(struct recorder_set *set, uint64_t stopped_ns);

bool recorder_set_has_ended(const struct recorder_set *set);

// Kills those that have not ended. Accepts NULL.
void recorder_set_free(struct recorder_set *set);
