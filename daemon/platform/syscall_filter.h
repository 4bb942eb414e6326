// Limits a process to the system calls that a recorder needs. Every other fails with an errno, so that it
// cannot change a file, run a program, make a socket or signal another process, even as uid 0.
#pragma once

#include "common/base/error.h"
#include "daemon/platform/rights.h"

// Applies to every thread, for good. With RIGHT_SET_UP it can be called again, to narrow the filter.
bool syscall_filter_install(right_set rights, struct error *error);
