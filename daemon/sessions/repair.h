// Puts right what a crash left: sessions that the catalogue still has as running, and half-done removals.
#pragma once

#include "daemon/sessions/store/catalog.h"

bool repair_state(struct catalog *catalog, struct state_dir *dir, struct error *error);
