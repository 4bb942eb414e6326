// A binder call in the words and figures that reports and exports give.
#pragma once

#include "client/model/timeline.h"
#include "client/text/columns.h"

// False for a call that the driver refused at once: its server, code and flags are then unknown.
static inline bool call_was_traced(const struct binder_call *call)
{
    return call->server_pid || call->outcome != CALL_FAILED;
}

// The caller's wait. For an unfinished call it is at least this.
static inline uint64_t call_wall_ns(const struct binder_call *call)
{
    return call->end_ns - call->sent_ns;
}

// From sending until a server's thread took it, and from then until the reply. -1 if that was not seen.
static inline int64_t call_queue_ns(const struct binder_call *call)
{
    return call->received_ns ? (int64_t)(call->received_ns - call->sent_ns) : -1;
}

static inline int64_t call_service_ns(const struct binder_call *call)
{
    return call->replied_ns ? (int64_t)(call->replied_ns - call->received_ns) : -1;
}

// "completed", "oneway", "failed" or "unfinished".
const char *call_outcome_name(const struct binder_call *call);

// "failed", "dead" or "frozen"; empty unless it failed.
const char *call_failure_name(const struct binder_call *call);

// Its method, or else its code: "code 7", or the name of one of libbinder's own. The caller frees it.
char *call_label(const struct binder_call *call);

// Of a struct binder_call, with the timeline as the context: whom it called, and all that is known of it.
table_columns method_columns, call_columns;
