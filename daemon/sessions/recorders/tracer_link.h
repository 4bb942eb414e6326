// The daemon's side of the tracer, which runs while some session needs it, and once after a crash to put back
// what that left behind. Nothing here blocks, and no event passes through the daemon.
#pragma once

#include "daemon/platform/linux/children.h"
#include "daemon/sessions/store/state_dir.h"

struct tracer_link;

struct tracer_link *tracer_link_open(struct event_base *loop, struct children *children,
                                     const struct state_dir *dir);

// Returns a socket to the tracer, for a recorder; or -1.
int tracer_link_connect(struct tracer_link *link, struct error *error);

// The tracer ends after its last recorder. Accepts NULL.
void tracer_link_close(struct tracer_link *link);
