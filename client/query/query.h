// One SELECT over a store, in a database that can do nothing else: it has no file, and cannot be given one.
#pragma once

#include "client/query/results.h"
#include "client/query/store.h"

// Checks the SQL, and marks in the store what it reads, so that a mistake shows before anything is loaded.
// Both must outlive the result.
struct query *query_new(struct store *store, const char *sql, struct error *error);

// Prints its rows, once the store is filled. An interrupt stops it.
bool query_run(struct query *query, enum result_format format, struct error *error);

// Accepts NULL.
void query_free(struct query *query);
