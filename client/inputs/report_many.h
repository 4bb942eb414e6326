// perfctl report on many recordings: their stacks added up, and a row for each.
#pragma once

#include "client/report/sections/section.h"
#include "client/report/tables.h"
#include "client/text/command.h"

// What the flags of `report` ask for, of one recording or of many.
struct report_options {
    VEC(table_printer *) tables;
    struct tally_request request;
    section_set sections;
    bool asks_of_stacks; // a flag chose their event, or a table of them
    uint64_t limit, section_limit;
};

// An event's line and its tables.
void report_print_event(const struct profile *profile, const struct tally *tally,
                        const struct report_options *options);

bool report_many(const struct invocation *invocation, const struct report_options *options,
                 struct error *error);
