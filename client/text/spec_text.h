// A session's target in words.
#pragma once

#include "proto/perfd.pb-c.h"

#define WHOLE_SYSTEM "the whole system"

// Such as "process 12" or "the whole system"; empty for NULL. The caller frees it.
char *spec_describe_target(const Perfd__Spec *spec);
