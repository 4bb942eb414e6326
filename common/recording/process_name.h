// The kernel knows a process only by its main thread's name, which is cut to 15 bytes and may be changed.
// Recorders and readers agree here on when another name is better.
#pragma once

#include <stdbool.h>

// Whether an app has this name only until Android tells it its own, as a child of zygote has.
bool process_name_is_provisional(const char *name);

// Whether it is what libbinder calls a main thread that joins its pool.
bool process_name_is_binder_thread(const char *name);

// Whether `kernels` may stand for `whole`: as its start, as its end, which is what ART keeps, or as binder's.
bool process_name_completes(const char *whole, const char *kernels);
