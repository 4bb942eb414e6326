// The flags that make a session a ring, and its rules as people write them.
#pragma once

#include "client/text/command.h"
#include "proto/perfd.pb-c.h"

// Reads --ring, --trigger-on, --trigger-after and --trigger-gap into a Spec that owns its fields.
bool ring_flags_read(Perfd__Spec *spec, const struct invocation *invocation, struct error *error);

// As --trigger-on takes it. The caller frees it.
char *ring_flags_describe_rule(const Perfd__TriggerRule *rule);
