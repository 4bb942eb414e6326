// Shows the store's tables to SQLite. Preparing a statement marks in the store which tables and columns it
// reads. Once they are filled, preparing it again plans it by their sizes.
#pragma once

#include <sqlite3.h>

#include "client/query/store.h"

// The store must outlive the database.
bool virtual_tables_add(sqlite3 *database, struct store *store);
