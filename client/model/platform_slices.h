// Tells the slices that Android writes in every app from the sections that an app's own code traces.
#pragma once

#include <stdbool.h>

// A name that is not known is taken for the app's. So are Jetpack's, since the app decides what they hold.
bool slice_name_is_platforms(const char *name);

// Whether Android runs a thread of this name in every app, and never runs the app's own code on it.
bool thread_name_is_platforms(const char *name);
