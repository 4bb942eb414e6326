// What the writer of a query that SQLite refused may have meant.
#pragma once

#include "client/query/store.h"

// SQLite's message, and after it the tables, columns or functions that are near a name that it did not find.
// The caller frees it.
char *mistake_describe(const struct store *store, const char *message);
