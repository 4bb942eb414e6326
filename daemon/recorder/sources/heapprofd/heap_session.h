// One session of heapprofd, for the processes of some names: those that run, and those that start later.
#pragma once

#include "common/perfetto/decoder.h"
#include "daemon/platform/perfetto/consumer.h"

// The mean distance between samples, in bytes. heapprofd widens it when it falls behind.
#define HEAPPROFD_INTERVAL (16 << 10)

struct heap_session {
    struct perfetto_consumer *consumer; // NULL once it has ended
    struct perfetto_decoder *decoder;
    bool is_live; // heapprofd has taken it up
};

// The listener needs no `event`. Close the session even if this fails.
bool heap_session_start(struct heap_session *session, const string_list *names, source_set sources,
                        struct perfetto_listener listener, struct error *error);

// Gives the listener the dumps that have come. A failure ends the session.
bool heap_session_collect(struct heap_session *session, struct error *error);

// Ends it, and gives the listener each process's last dump.
bool heap_session_stop(struct heap_session *session, struct error *error);

void heap_session_close(struct heap_session *session);
