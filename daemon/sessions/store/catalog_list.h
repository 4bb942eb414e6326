// Searching the catalogue's sessions.
#pragma once

#include "daemon/sessions/store/catalog.h"

// How far a list has come. Start with a zeroed one.
struct list_cursor {
    bool begun;
    uint64_t after, before; // sessions' numbers
    bool has_older;         // the filter's limit left some out
};

// Hands `take` the next chosen sessions, oldest first, until it returns false or they run out; `*more` tells
// which.
bool catalog_list(struct catalog *catalog, const Perfd__List *filter, struct list_cursor *cursor,
                  bool (*take)(Perfd__Session *session, void *context), void *context, bool *more,
                  struct error *error);

// Fills in the totals of the sessions that it holds.
bool catalog_totals(struct catalog *catalog, Perfd__Status *status, struct error *error);
