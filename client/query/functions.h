// The SQL functions that perfctl adds to SQLite's.
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

struct sql_function {
    const char *name, *arguments, *about;
    int argument_count;
    void (*call)(sqlite3_context *context, int count, sqlite3_value **values); // for each row
    void (*finish)(sqlite3_context *context);                                  // NULL unless it aggregates
};

// Ends with a zeroed one.
extern const struct sql_function sql_functions[];

bool sql_functions_add(sqlite3 *database);
