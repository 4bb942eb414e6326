// SPEC: the flags that say what to record, for `record`, `start` and `profile`.
#pragma once

#include "client/text/command.h"
#include "common/base/labels.h"
#include "proto/perfd.pb-c.h"

// What to record on, and how.
extern const struct flag target_flags[], control_flags[], recording_flags[];

// Reads the flags; `command` is the argv to profile, or NULL. With `needs_target`, exactly one kind of target
// must be named. The result is for message_free.
Perfd__Spec *spec_from_flags(const struct invocation *invocation, char *const *command, bool needs_target,
                             struct error *error);

void spec_add_pid(Perfd__Spec *spec, uint32_t pid);

// Adds each --label KEY=VALUE.
bool spec_read_labels(Perfd__Spec *spec, const struct invocation *invocation, struct error *error);

// An empty Spec, for message_free.
Perfd__Spec *spec_new(void);
