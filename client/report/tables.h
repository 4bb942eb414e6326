// A tally's rows as tables for people. Each shows at most `limit` rows, or all with 0, and returns how many
// it left out.
#pragma once

#include <stdio.h>

#include "client/analysis/tally.h"
#include "client/model/event_terms.h"

// One line: the event, and how much of it there is.
void tables_print_event(FILE *out, const struct profile *profile, const struct tally *tally);

typedef size_t table_printer(FILE *out, const struct profile *profile, const struct tally *tally,
                             size_t limit);

table_printer tables_print_functions, tables_print_libraries, tables_print_threads;
table_printer tables_print_callers, tables_print_callees;
