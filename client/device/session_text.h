// Sessions as people read them.
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "proto/perfd.pb-c.h"

// Everything, a field a line.
void session_print_details(FILE *out, const Perfd__Session *session);

// One row of a table, and the table's heading.
void session_print_heading(FILE *out);
void session_print_row(FILE *out, const Perfd__Session *session);

// One line on standard output: the session as JSON, or how it stands.
void session_print_outcome(const Perfd__Session *session, bool json);
