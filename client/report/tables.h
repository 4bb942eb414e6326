// A tally's tables, as text and as JSON.
#pragma once

#include "client/analysis/tally.h"
#include "client/model/event_terms.h"
#include "client/text/columns.h"

// One line: the event, and how much of it there is.
void tables_print_event(FILE *out, const struct profile *profile, const struct tally *tally);

// Shows at most `limit` rows, or all with 0, and returns how many it left out.
typedef size_t table_printer(FILE *out, const struct profile *profile, const struct tally *tally,
                             size_t limit);

table_printer tables_print_functions, tables_print_libraries, tables_print_threads;
table_printer tables_print_callers, tables_print_callees;

// Adds each table to the "stacks" of a report. The tally was made for `request`.
void tables_add_json(json_t *stacks, const struct profile *profile, const struct tally *tally,
                     struct tally_request request);
