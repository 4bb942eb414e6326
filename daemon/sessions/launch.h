// A session's launch of its app, and the steps that it drives afterwards. Each step is a job of its own, so
// that its mark is written from the event loop, before it is played.
#pragma once

#include "daemon/sessions/session.h"

// Keeps what preparing found out, for the recording.
void launch_take_preparation(struct session *session);

// The session has just begun to record.
void launch_begin(struct session *session);

// Whether a controlled run has yet to learn the type of its start, or has steps left.
bool launch_is_unfinished(const struct session *session);

// Whether the session's timer is now for the end that follows the last step.
bool launch_ends_session(const struct session *session);
