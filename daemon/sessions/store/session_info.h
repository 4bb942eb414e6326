// The Perfd__Session that a session begins with.
#pragma once

#include "common/base/error.h"
#include "proto/perfd.pb-c.h"

// With a new id, and this device's description. For message_free.
Perfd__Session *session_info_new(const Perfd__Spec *spec, struct error *error);

bool session_info_starts_with_id(const char *text);
