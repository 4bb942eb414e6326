// A session's target, and how its launch was controlled, in words.
#pragma once

#include "proto/perfd.pb-c.h"

#define WHOLE_SYSTEM "the whole system"

// Such as "process 12" or "the whole system"; empty for NULL. The caller frees it.
char *spec_describe_target(const Perfd__Spec *spec);

// Such as "warm start, --compile full, compiled as speed"; empty if there is nothing to say. `compilation` is
// the device's word. The caller frees it.
char *spec_describe_launch(const char *start, const char *compile, uint32_t warm_up, const char *compilation);
