// Start-ups as `report` and `explain` word them, and their JSON.
#pragma once

#include "client/analysis/startup.h"
#include "client/text/columns.h"

// One sentence, with `am start -W`'s figure if there is one. The caller frees it.
char *startup_describe(const struct startup *startup, const struct timeline *timeline);

// As in "1 launch was canceled before it drew". NULL if Android counted them all; else the caller frees it.
char *startup_set_describe_not_counted(const struct startup_set *set);

// Says what is inferred, and what is left out.
void startup_set_add_notes(const struct startup_set *set, string_list *notes);

// A document of a struct startup_set that is not empty, with the timeline as the context.
table_columns startup_set_fields;

// Of a struct startup, with the same context, and of a struct startup_phase.
table_columns startup_columns, startup_phase_columns;
