// A daemon for one run of perfctl, on a machine that has none. It has no socket that others could reach, and
// keeps its state in a temporary folder. If perfctl is killed, it ends its session and leaves the folder.
#pragma once

#include "common/base/error.h"
#include "common/base/vec.h"

struct private_daemon;

struct private_daemon *private_daemon_new(struct error *error);

// Returns a socket to it, or -1. After a crash it can be started again, on the same state.
int private_daemon_start(struct private_daemon *daemon, struct error *error);

// If perfctl is killed from now on, the next one says where this session's recording is.
void private_daemon_keep_session(struct private_daemon *daemon, const char *id);

const char *private_daemon_state_dir(const struct private_daemon *daemon);

// Waits for the daemon, whose connection must be closed, and deletes its state unless `keep_state`. Also
// deletes the folders of killed perfctls that hold no recording. Accepts NULL.
void private_daemon_free(struct private_daemon *daemon, bool keep_state);

// A sentence on each recording that was never saved: the first time, or with `again` for as long as it is
// there.
string_list private_daemon_describe_leftovers(bool again);
