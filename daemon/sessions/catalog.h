// The sessions that this daemon has acknowledged, and the request keys that made or removed them. Each change
// is on disk when its function returns. Sessions that are returned are the caller's, for message_free.
#pragma once

#include "daemon/sessions/state_dir.h"
#include "proto/perfd.pb-c.h"

struct catalog;

struct request_key {
    const char *text; // empty if the request had none
    ProtobufCBinaryData fingerprint;
};

// `dir` must outlive it.
struct catalog *catalog_open(struct state_dir *dir, struct error *error);

// Accepts NULL.
void catalog_close(struct catalog *catalog);

bool catalog_add(struct catalog *catalog, const Perfd__Session *session, const struct request_key *key,
                 struct error *error);

bool catalog_update(struct catalog *catalog, const Perfd__Session *session, struct error *error);

// Keys that led to the session will answer with `last` from now on, and so will `key`, which may be NULL.
bool catalog_remove(struct catalog *catalog, const Perfd__Session *last, const struct request_key *key,
                    struct error *error);

// Undoes catalog_add, key and all, for a session that was never acknowledged.
bool catalog_retract(struct catalog *catalog, const char *id, struct error *error);

// Fails with ERROR_NOT_FOUND if there is none.
Perfd__Session *catalog_find(struct catalog *catalog, const char *id, struct error *error);

// Sets `*result` to the session that a key's request led to, or to NULL if the key is new.
bool catalog_find_key(struct catalog *catalog, const struct request_key *key, Perfd__Session **result,
                      struct error *error);

// Hands `take` the chosen sessions that come after `*cursor`, oldest first, until it returns false or they
// run out; `*more` tells which. Start the cursor at 0.
bool catalog_list(struct catalog *catalog, const Perfd__List *filter, uint64_t *cursor,
                  bool (*take)(Perfd__Session *session, void *context), void *context, bool *more,
                  struct error *error);

bool catalog_totals(struct catalog *catalog, uint64_t *sessions, uint64_t *bytes, struct error *error);

// The error for a key that comes with another request than it first did.
void catalog_explain_key_conflict(const struct request_key *key, const char *id, struct error *error);
