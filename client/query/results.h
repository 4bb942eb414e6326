// A query's rows, on standard output. Numbers are never rounded to a unit, and text stays text.
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

enum result_format {
    RESULT_TABLE,
    RESULT_CSV,
    RESULT_JSON,
};

// Runs the statement, until it ends or the output fails. Returns false if the statement fails: a table or CSV
// may then have some rows, but no JSON has been printed.
bool results_print(sqlite3_stmt *statement, enum result_format format);
