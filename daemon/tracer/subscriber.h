// The tracer's side of one recorder. Sending never waits: what a slow recorder has no room for is dropped,
// from the sources that took the room, and reported to it as a gap.
#pragma once

#include <event2/bufferevent.h>

#include "common/base/vec.h"
#include "daemon/tracer/tracer.pb-c.h"
#include "daemon/tracer/wire.h"

struct subscriber {
    struct tracer *tracer;
    struct bufferevent *socket;
    Perfd__TraceRequest *request; // NULL until it has come, and once it has been stopped
    source_set sources;           // those that it is sent
    size_t queued_bytes[SOURCE_COUNT];
    struct ftrace_loss dropped[SOURCE_COUNT];
};

typedef VEC(struct subscriber *) subscriber_list;

void subscriber_send_record(struct subscriber *subscriber, enum tracepoint tracepoint,
                            const struct ftrace_record *record);

// Leaves out what is not about a subscriber's sources.
void subscribers_send_gap(const subscriber_list *subscribers, source_set sources, struct ftrace_loss loss,
                          Perfd__GapCause cause);

void subscriber_send_signal(struct subscriber *subscriber, uint16_t kind);

// Before each round of records: sees how much the recorder has taken.
void subscriber_note_progress(struct subscriber *subscriber);

// After it: reports what was dropped.
void subscriber_settle(struct subscriber *subscriber);
