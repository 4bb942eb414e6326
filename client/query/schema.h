// The tables, columns and functions that a query can use, for `query --schema`.
#pragma once

#include "client/query/store.h"

void schema_print(const struct store *store, FILE *out);

json_t *schema_json(const struct store *store);
