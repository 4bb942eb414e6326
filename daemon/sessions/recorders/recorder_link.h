// The daemon's side of one recorder: the process, and the pipes to it. What the recorder sends is checked,
// since it parses other people's files and may run as another user.
#pragma once

#include "common/recording/chunk.h"
#include "common/recording/sources.h"
#include "daemon/platform/linux/children.h"
#include "daemon/recorder/channel/recorder.pb-c.h"

#define REPORT_BODY(kind) PERFD__RECORDER_REPORT__BODY_##kind

struct recorder_link;

// Called from the event loop. Only `ended` may free the link.
struct recorder_handlers {
    // Any but the last. `header` is a chunk's. After READY, nothing is read until recorder_link_resume.
    void (*report)(void *context, const Perfd__RecorderReport *report, const struct chunk_header *header);
    // The last call. It has `end` if the recorder sent everything, and otherwise `failure`.
    void (*ended)(void *context, const Perfd__RecorderEnd *end, const struct error *failure);
};

struct recorder_link *recorder_link_start(struct event_base *loop, struct children *children,
                                          const struct program *program, const Perfd__RecorderConfig *config,
                                          const struct recorder_handlers *handlers, void *context,
                                          struct error *error);

// The recorder leaves out its samples from before.
void recorder_link_tell_start(struct recorder_link *link, uint64_t started_ns, source_set running,
                              bool has_switches);

void recorder_link_resume(struct recorder_link *link);

// Asks the recorder for a chunk that reaches this time, unless it has been told to stop.
void recorder_link_flush(struct recorder_link *link, uint64_t time_ns);

// Passes on another recorder's report, unless this one has yet to read what it was sent before.
void recorder_link_pass_swaps(struct recorder_link *link, Perfd__RecorderSwaps *report);

// Asks the recorder to send what it has from before that time, and end.
void recorder_link_stop(struct recorder_link *link, uint64_t stopped_ns);

// Kills a recorder that has not ended. Accepts NULL.
void recorder_link_free(struct recorder_link *link);
