// Shows a file in the user's browser.
#pragma once

#include "common/base/error.h"

// With $BROWSER, or else as the desktop opens such a file. Does not wait for it.
bool browser_open(const char *path, struct error *error);
