// Text as a field of a CSV file.
#pragma once

#include <stdio.h>

// Printable, quoted, and with an apostrophe before what a spreadsheet would take for a formula.
void csv_field_write(FILE *out, const char *text);
