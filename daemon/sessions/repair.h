// Puts right what a crash left: sessions that the catalogue still has as running, and half-done removals.
#pragma once

#include "daemon/sessions/store/ledger.h"

bool repair_state(struct ledger *ledger, struct state_dir *dir, struct error *error);
