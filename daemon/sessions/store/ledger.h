// The catalogue, and in front of it the ended sessions that it could not take yet, as on a full disk. Clients
// see those as ended all the same. If the daemon exits first, their recordings' closing chunks tell the next
// one.
#pragma once

#include "common/base/vec.h"
#include "daemon/sessions/store/catalog.h"

struct ledger;

typedef VEC(Perfd__Session *) session_list;

// `dir` must outlive it.
struct ledger *ledger_open(struct state_dir *dir, struct error *error);

// Accepts NULL.
void ledger_close(struct ledger *ledger);

struct catalog *ledger_catalog(const struct ledger *ledger);

// Writes an ended session, or keeps a copy to try again with.
void ledger_save(struct ledger *ledger, const Perfd__Session *session);

// Tries the kept ones again. One whose row has gone is forgotten.
void ledger_retry(struct ledger *ledger);

// A kept session, or NULL.
const Perfd__Session *ledger_find_unsaved(const struct ledger *ledger, const char *id);
