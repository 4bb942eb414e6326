#include "client/query/store.h"

// One COLUMN of a description, in the order in which they run, so that a row needs no search by name.
struct step {
    const char *name;
    int column;
    bool is_wanted;
    const char *last_text; // the store's; most rows repeat the one before
    int64_t last_id;
};

struct filler {
    struct table_writer writer;
    struct store *store;
    struct stored_table *table;
    VEC(struct step) steps;
    struct step *next;
    VEC(int64_t **) arrays; // of the wanted columns
    int64_t recording;
};

int store_find_column(const struct stored_table *table, const char *name)
{
    VEC_EACH (column, &table->columns)
        if (strcmp(column->name, name) == 0)
            return column - table->columns.items;
    return NO_COLUMN;
}

static bool is_stored(struct column column)
{
    return column.name && column.unit != UNIT_TABLE;
}

static bool note_step(struct cells *out, struct column column)
{
    struct filler *filler = (struct filler *)out;
    struct stored_table *table = filler->table;
    if (!is_stored(column))
        return false;
    if (store_find_column(table, column.name) == NO_COLUMN)
        VEC_PUSH(&table->columns,
                 (struct stored_column){column.name, unit_is_words(column.unit) || column.unit == UNIT_JSON,
                                        NULL});
    int place = store_find_column(table, column.name);
    VEC_PUSH(&filler->steps, (struct step){column.name, place, .is_wanted = table->wanted >> place & 1});
    return false;
}

// Also adds the table's columns, if it lacks them.
static void find_steps(struct filler *filler)
{
    static const union {
        struct profile profile;
        struct timeline timeline;
    } nothing;
    filler->writer.cells = (struct cells){&nothing, .wants = note_step};
    filler->table->description->columns(&filler->writer.cells, NULL);
}

struct store *store_new(void)
{
#define ROW(name) &name##_table,
    static const struct query_table *const descriptions[] = {QUERY_TABLES(ROW)};
    struct store *store = NEW(struct store);
    for (size_t i = 0; i < COUNT_OF(descriptions); i++) {
        struct stored_table table = {.description = descriptions[i]};
        VEC_PUSH(&table.columns, (struct stored_column){"recording", true, NULL});
        struct filler filler = {.table = &table};
        find_steps(&filler);
        VEC_FREE(&filler.steps);
        table.start_column = MAX(store_find_column(&table, "start_ns"), store_find_column(&table, "time_ns"));
        table.end_column = store_find_column(&table, "end_ns");
        VEC_PUSH(&store->tables, table);
    }
    return store;
}

static bool wants(struct cells *out, struct column column)
{
    struct filler *filler = (struct filler *)out;
    if (!is_stored(column))
        return false;
    // The row has left out those between.
    while (filler->next->name != column.name)
        filler->next++;
    return filler->next++->is_wanted;
}

static int64_t intern(struct store *store, struct step *step, const char *text)
{
    if (!step->last_text || strcmp(step->last_text, text) != 0) {
        step->last_id = key_table_intern_text(&store->texts, text);
        step->last_text = key_table_text(&store->texts, step->last_id);
    }
    return step->last_id;
}

static void put(struct cells *out, struct column column, struct value value)
{
    struct filler *filler = (struct filler *)out;
    struct step *step = filler->next - 1;
    int64_t cell = NULL_CELL;
    if (value.kind == VALUE_INTEGER) {
        cell = (int64_t)(column.unit == UNIT_NUMBER ? value.integer : MIN(value.integer, INT64_MAX));
    } else if (value.kind == VALUE_TEXT) {
        cell = intern(filler->store, step, value.text);
    } else if (value.kind == VALUE_JSON && value.json) {
        char *text = must_allocate(json_dumps(value.json, JSON_COMPACT | JSON_ENCODE_ANY));
        cell = intern(filler->store, step, text);
        free(text);
        json_decref(value.json);
    }
    filler->table->columns.items[step->column].cells[filler->table->count] = cell;
}

static void add_row(struct table_writer *writer, const void *row)
{
    struct filler *filler = (struct filler *)writer;
    struct stored_table *table = filler->table;
    if (table->count == table->capacity) {
        table->capacity = table->capacity * 2 + 1024;
        VEC_EACH (array, &filler->arrays)
            **array = xreallocarray(**array, table->capacity, sizeof ***array);
    }
    VEC_EACH (array, &filler->arrays)
        (**array)[table->count] = *array == &table->columns.items[0].cells ? filler->recording : NULL_CELL;
    filler->next = filler->steps.items;
    table->description->columns(&writer->cells, row);
    table->count++;
}

static void fill_table(struct store *store, struct stored_table *table, const struct table_source *source)
{
    struct filler filler = {.store = store,
                            .table = table,
                            .recording = key_table_intern_text(&store->texts, source->profile->name)};
    find_steps(&filler);
    for (size_t i = 0; i < table->columns.count; i++)
        if (table->wanted >> i & 1)
            VEC_PUSH(&filler.arrays, &table->columns.items[i].cells);
    filler.writer = (struct table_writer){
        {&source->profile->timeline, .has_row = true, .wants = wants, .put = put}, source, add_row};
    size_t before = table->count;
    table->description->fill(&filler.writer, source);
    table->recordings += table->count > before;
    VEC_FREE(&filler.steps);
    VEC_FREE(&filler.arrays);
}

bool store_reads(const struct store *store, enum table_origin origin)
{
    VEC_EACH (table, &store->tables)
        if (table->is_read && table->description->origin == origin)
            return true;
    return false;
}

void store_fill(struct store *store, enum table_origin origin, const struct table_source *source)
{
    VEC_EACH (table, &store->tables)
        if (table->is_read && table->description->origin == origin)
            fill_table(store, table, source);
}

void store_free(struct store *store)
{
    if (!store)
        return;
    VEC_EACH (table, &store->tables) {
        VEC_EACH (column, &table->columns)
            free(column->cells);
        VEC_FREE(&table->columns);
    }
    VEC_FREE(&store->tables);
    key_table_free(&store->texts);
    free(store);
}
