// Fills a query's tables from the recordings that a command line names, one recording at a time.
#pragma once

#include "client/query/store.h"
#include "client/text/command.h"

struct query_caveats {
    struct verdict verdict; // of all the recordings
    string_list notes;      // on what the tables that are read infer or lack
};

// The operands are the recordings alone. `caveats` must be zeroed, and its parts freed even after a failure.
bool query_input_fill(const struct invocation *invocation, struct store *store, struct query_caveats *caveats,
                      struct error *error);
