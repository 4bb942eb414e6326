// The fields of a Spec that make a launch a controlled run. perfctl checks them to find a wrong command line,
// and perfd again because it trusts no request.
#pragma once

#include "common/base/error.h"
#include "proto/perfd.pb-c.h"

enum {
    MAX_WARM_UP = 20
};

bool run_is_controlled(const Perfd__Spec *spec);

bool run_control_check(const Perfd__Spec *spec, struct error *error);
