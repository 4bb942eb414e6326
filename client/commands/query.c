// perfctl query: any other question, in SQL.
#include "client/query/query.h"
#include "client/inputs/choosing.h"
#include "client/inputs/input.h"
#include "client/inputs/query_input.h"
#include "client/inputs/report_input.h"
#include "client/os/files.h"
#include "client/query/schema.h"

static const struct flag query_flags[] = {
    {"csv", 0, NULL, "print the rows as CSV"},
    {"schema", 0, NULL, "list the tables, their columns and the added functions"},
    {0},
};

static bool print_schema(const struct invocation *invocation, const struct store *store, struct error *error)
{
    if (flag_given(invocation, "csv"))
        return FAIL(error, ERROR_USAGE, "--schema prints text, or JSON with --json");
    if (invocation->json)
        print_json(schema_json(store));
    else
        schema_print(store, stdout);
    return true;
}

static void print_caveats(const struct query_caveats *caveats)
{
    verdict_print_briefly(&caveats->verdict, caveats->notes.items, caveats->notes.count, stderr);
    VEC_EACH (note, &caveats->notes)
        layout_paragraph(stderr, "  note: ", *note);
}

static bool answer(struct invocation *invocation, struct store *store, struct error *error)
{
    bool csv = flag_given(invocation, "csv");
    if (csv && invocation->json)
        return FAIL(error, ERROR_USAGE, "give --csv or --json, not both");
    size_t count = invocation->operands.count;
    const char *sql = count ? invocation->operands.items[count - 1] : NULL;
    if (!sql || file_exists(sql))
        return FAIL(
            error, ERROR_USAGE,
            "query needs SQL after the recordings, such as 'SELECT count(*) FROM slices'; --schema lists "
            "the tables");
    invocation->operands.items[--invocation->operands.count] = NULL;

    struct query_caveats caveats = {0};
    struct query *query = query_new(store, sql, error);
    bool done = query && query_input_fill(invocation, store, &caveats, error) &&
                query_run(query,
                          invocation->json ? RESULT_JSON
                          : csv            ? RESULT_CSV
                                           : RESULT_TABLE,
                          error);
    if (done)
        print_caveats(&caveats);
    verdict_free(&caveats.verdict);
    string_list_free(&caveats.notes);
    query_free(query);
    return done;
}

static bool run_query(struct invocation *invocation, struct error *error)
{
    struct store *store = store_new();
    bool done = flag_given(invocation, "schema") ? print_schema(invocation, store, error)
                                                 : answer(invocation, store, error);
    store_free(store);
    return done;
}

const struct command query_command = {
    .name = "query",
    .operands = "[FILE... | DIR...] SQL",
    .summary = "Ask recordings any question, in SQL",
    .details =
        "SQL is one SELECT, in SQLite's dialect, over the tables that --schema lists. It can only read.\n"
        "FILE and the filters are as for report, and every table has the column 'recording'.\n"
        "The rows are a table, CSV, or with --json an array of objects. The verdict goes to standard error.",
    .example = "perfctl query app.perfd 'SELECT name, percentile(wall_ns, 95) FROM slices GROUP BY name'",
    .flags = {query_flags, selection_flags, frame_flags, input_flags, choosing_flags},
    .max_operands = SIZE_MAX,
    .paths = PATHS_BUT_LAST,
    .run = run_query,
    .prints_notes = true,
};
