// A search may find too many rows but never too few: SQLite tests every condition again.
#include "client/query/virtual_tables.h"

#include <math.h>

#include "client/query/row_search.h"
#include "common/base/text.h"

enum {
    ROWS_SAMPLED = 512,
    // How many times fewer rows a bound on time is taken to leave.
    NARROWING_OF_ONE_BOUND = 3,
    NARROWING_OF_TWO_BOUNDS = 1000,
    // A plan is a text with two letters for each argument: its role, and this plus its column.
    FIRST_COLUMN_LETTER = '0',
};

enum role {
    ROLE_NONE,
    ROLE_KEY = 'k',
    ROLE_LEAST_START = 's',
    ROLE_MOST_START = 'S',
    ROLE_LEAST_END = 'e',
};

struct binding {
    struct store *store;
    struct stored_table *table;
};

struct virtual_table {
    sqlite3_vtab base;
    struct store *store;
    struct stored_table *table;
    VEC(struct row_index *) indexes;
};

struct cursor {
    sqlite3_vtab_cursor base;
    struct row_search search;
    size_t row;
    bool has_row;
};

static int connect_table(sqlite3 *database, void *context, int count, const char *const *arguments,
                         sqlite3_vtab **result, char **message)
{
    (void)count, (void)arguments, (void)message;
    const struct binding *binding = context;
    char *declaration = xstrdup("CREATE TABLE x");
    VEC_EACH (column, &binding->table->columns)
        text_append(&declaration, "%c\"%s\" %s", column == binding->table->columns.items ? '(' : ',',
                    column->name, column->is_text ? "TEXT" : "INTEGER");
    text_append(&declaration, ")");
    int status = sqlite3_declare_vtab(database, declaration);
    free(declaration);
    binding->table->is_named = true;
    if (status == SQLITE_OK)
        *result = &NEW_WITH(struct virtual_table, .store = binding->store, .table = binding->table)->base;
    return status;
}

static int disconnect_table(sqlite3_vtab *base)
{
    struct virtual_table *shown = (struct virtual_table *)base;
    VEC_EACH (index, &shown->indexes)
        row_index_free(*index);
    VEC_FREE(&shown->indexes);
    free(shown);
    return SQLITE_OK;
}

// ---- Planning ----

static enum role role_of(const struct stored_table *table, sqlite3_index_info *info, int place)
{
    const struct sqlite3_index_constraint *constraint = &info->aConstraint[place];
    int column = constraint->iColumn, op = constraint->op;
    bool is_least = op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE;
    bool is_most = op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE;
    if (!constraint->usable || column < 0)
        return ROLE_NONE;
    if (op == SQLITE_INDEX_CONSTRAINT_EQ)
        return sqlite3_stricmp(sqlite3_vtab_collation(info, place), "BINARY") == 0 ? ROLE_KEY : ROLE_NONE;
    if (is_least && column == table->start_column)
        return ROLE_LEAST_START;
    if (is_least && column == table->end_column)
        return ROLE_LEAST_END;
    // What ends by a time also starts by it.
    return is_most && (column == table->start_column || column == table->end_column) ? ROLE_MOST_START
                                                                                     : ROLE_NONE;
}

// An estimate, from a sample.
static double count_distinct(const struct stored_table *table, int column)
{
    const int64_t *cells = table->columns.items[column].cells;
    size_t sampled = cells ? MIN(table->count, ROWS_SAMPLED) : 0;
    struct map seen = {0};
    for (size_t i = 0; i < sampled; i++)
        map_put(&seen, cells[(uint64_t)i * table->count / sampled], true);
    size_t distinct = seen.count;
    map_free(&seen);
    return (double)MAX(distinct == sampled ? table->count : distinct, 1);
}

static int plan_search(sqlite3_vtab *base, sqlite3_index_info *info)
{
    struct stored_table *table = ((struct virtual_table *)base)->table;
    table->is_read = true;
    table->wanted |= info->colUsed;
    if (table->end_column != NO_COLUMN && table->wanted >> table->end_column & 1)
        table->wanted |= UINT64_C(1) << table->start_column;

    char *plan = must_allocate(sqlite3_malloc(2 * info->nConstraint + 1)), *next = plan;
    double narrowing = 1;
    bool has_least = false, has_most = false;
    for (int i = 0, keys = 0; i < info->nConstraint; i++) {
        enum role role = role_of(table, info, i);
        if (!role || (role == ROLE_KEY && ++keys > SEARCH_MAX_KEYS))
            continue;
        // Keys such as recording, pid and tid mostly repeat each other, so only the best counts.
        if (role == ROLE_KEY)
            narrowing = fmax(narrowing, count_distinct(table, info->aConstraint[i].iColumn));
        has_least |= role == ROLE_LEAST_START || role == ROLE_LEAST_END;
        has_most |= role == ROLE_MOST_START;
        *next++ = (char)role;
        *next++ = (char)(FIRST_COLUMN_LETTER + info->aConstraint[i].iColumn);
        info->aConstraintUsage[i].argvIndex = (next - plan) / 2;
    }
    *next = '\0';
    narrowing *= has_least && has_most   ? NARROWING_OF_TWO_BOUNDS
                 : has_least || has_most ? NARROWING_OF_ONE_BOUND
                                         : 1;
    double rows = (double)table->count / narrowing + 1;
    info->idxStr = plan;
    info->needToFreeIdxStr = true;
    info->estimatedRows = (sqlite3_int64)rows;
    info->estimatedCost =
        rows + log2((double)table->count + 2) / (double)(1 + strlen(plan)) * (*plan != '\0');
    return SQLITE_OK;
}

// ---- Reading ----

// A fraction is cut off, which loses no row since bounds are included. False unless it is a number.
static bool read_number(sqlite3_value *value, int64_t *number)
{
    if (sqlite3_value_type(value) == SQLITE_INTEGER) {
        *number = sqlite3_value_int64(value);
        return true;
    }
    // Converting changes the value, which the statement may use again.
    sqlite3_value *copy = must_allocate(sqlite3_value_dup(value));
    int type = sqlite3_value_numeric_type(copy);
    *number = sqlite3_value_int64(copy);
    sqlite3_value_free(copy);
    return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

static bool read_key(struct virtual_table *shown, int column, sqlite3_value *value, int64_t *key)
{
    if (!shown->table->columns.items[column].is_text)
        return read_number(value, key);
    if (sqlite3_value_type(value) != SQLITE_TEXT)
        return false;
    *key = key_table_intern_text(&shown->store->texts, (const char *)sqlite3_value_text(value));
    return true;
}

static struct row_index *index_for(struct virtual_table *shown, const struct search_shape *shape)
{
    VEC_EACH (index, &shown->indexes)
        if (row_index_has_shape(*index, shape))
            return *index;
    struct row_index *index = row_index_new(shown->table, *shape);
    VEC_PUSH(&shown->indexes, index);
    return index;
}

static int step_cursor(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    cursor->has_row = row_search_next(&cursor->search, &cursor->row);
    return SQLITE_OK;
}

static int begin_search(sqlite3_vtab_cursor *base, int unused, const char *plan, int count,
                        sqlite3_value **values)
{
    (void)unused;
    struct cursor *cursor = (struct cursor *)base;
    struct virtual_table *shown = (struct virtual_table *)base->pVtab;
    struct search_shape shape = {0};
    struct search_terms terms = {.least_start = INT64_MIN, .most_start = INT64_MAX, .least_end = INT64_MIN};
    cursor->has_row = false;
    for (int i = 0; i < count; i++, plan += 2) {
        int column = plan[1] - FIRST_COLUMN_LETTER;
        int64_t number;
        if (sqlite3_value_type(values[i]) == SQLITE_NULL)
            return SQLITE_OK;
        // A value of another type is left to SQLite's own rules.
        if (!read_key(shown, column, values[i], &number))
            continue;
        if (*plan == ROLE_KEY) {
            terms.keys[shape.key_count] = number;
            shape.keys[shape.key_count++] = column;
        } else if (*plan == ROLE_LEAST_START) {
            terms.least_start = MAX(terms.least_start, number);
        } else if (*plan == ROLE_MOST_START) {
            terms.most_start = MIN(terms.most_start, number);
        } else {
            terms.least_end = MAX(terms.least_end, number);
        }
        shape.by_start |= *plan != ROLE_KEY;
        shape.by_end |= *plan == ROLE_LEAST_END;
    }
    cursor->search = row_search_begin(index_for(shown, &shape), &terms);
    return step_cursor(base);
}

static int read_cell(sqlite3_vtab_cursor *base, sqlite3_context *context, int place)
{
    const struct virtual_table *shown = (struct virtual_table *)base->pVtab;
    const struct stored_column *column = &shown->table->columns.items[place];
    if (!column->cells)
        return SQLITE_INTERNAL;
    int64_t cell = column->cells[((struct cursor *)base)->row];
    if (cell == NULL_CELL) {
        sqlite3_result_null(context);
    } else if (column->is_text) {
        const struct interned_key *text = &shown->store->texts.keys.items[cell];
        sqlite3_result_text64(context, text->bytes, text->size, SQLITE_STATIC, SQLITE_UTF8);
    } else {
        sqlite3_result_int64(context, cell);
    }
    return SQLITE_OK;
}

static int read_row_number(sqlite3_vtab_cursor *base, sqlite3_int64 *number)
{
    *number = (sqlite3_int64)((struct cursor *)base)->row;
    return SQLITE_OK;
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    return !((struct cursor *)base)->has_row;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **cursor)
{
    (void)base;
    *cursor = &NEW(struct cursor)->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
    free(cursor);
    return SQLITE_OK;
}

bool virtual_tables_add(sqlite3 *database, struct store *store)
{
    // Without xCreate a module is a table of its own name, and without xUpdate it cannot be written.
    static const sqlite3_module module = {.xConnect = connect_table,
                                          .xBestIndex = plan_search,
                                          .xDisconnect = disconnect_table,
                                          .xOpen = open_cursor,
                                          .xClose = close_cursor,
                                          .xFilter = begin_search,
                                          .xNext = step_cursor,
                                          .xEof = is_at_end,
                                          .xColumn = read_cell,
                                          .xRowid = read_row_number};
    VEC_EACH (table, &store->tables)
        if (sqlite3_create_module_v2(database, table->description->name, &module,
                                     NEW_WITH(struct binding, store, table), free) != SQLITE_OK)
            return false;
    return true;
}
