// The labels of a Spec that owns its fields.
#pragma once

#include "proto/perfd.pb-c.h"

// Adds it, or replaces the value that it has.
void spec_set_label(Perfd__Spec *spec, const char *key, const char *value);
