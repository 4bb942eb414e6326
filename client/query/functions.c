#include "client/query/functions.h"

#include <ctype.h>
#include <math.h>

#include "client/model/lookup.h"

// A double alone would round the times of a device that has been up for months.
struct number {
    double real;
    int64_t integer;
    bool is_integer;
};

struct gathered {
    VEC(struct number) numbers;
    double percent;
};

static bool is_number(sqlite3_value *value)
{
    return sqlite3_value_type(value) == SQLITE_INTEGER || sqlite3_value_type(value) == SQLITE_FLOAT;
}

static void gather(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct gathered *gathered = must_allocate(sqlite3_aggregate_context(context, sizeof *gathered));
    double percent = count < 2 ? 50 : is_number(values[1]) ? sqlite3_value_double(values[1]) : -1;
    if (percent < 0 || percent > 100 || (percent > 0 && percent < 1) ||
        (gathered->numbers.count && percent != gathered->percent)) {
        sqlite3_result_error(context, "percentile takes a constant that is 0, or from 1 to 100, such as 95",
                             -1);
    } else if (is_number(values[0])) {
        gathered->percent = percent;
        VEC_PUSH(&gathered->numbers,
                 (struct number){sqlite3_value_double(values[0]), sqlite3_value_int64(values[0]),
                                 sqlite3_value_type(values[0]) == SQLITE_INTEGER});
    } else if (sqlite3_value_type(values[0]) != SQLITE_NULL) {
        sqlite3_result_error(context, "percentile and median take numbers, not text", -1);
    }
}

static int compare_numbers(const void *left, const void *right)
{
    const struct number *a = left, *b = right;
    return a->real != b->real ? COMPARE(a->real, b->real) : COMPARE(a->integer, b->integer);
}

static void finish_percentile(sqlite3_context *context)
{
    struct gathered *gathered = sqlite3_aggregate_context(context, 0);
    if (!gathered || !gathered->numbers.count)
        return;
    VEC_SORT(&gathered->numbers, compare_numbers);
    // In whole millionths, so that 99.9% of 1,000 is the 999th.
    uint64_t rank =
        ((uint64_t)llround(gathered->percent * 10000) * gathered->numbers.count + 999999) / 1000000;
    const struct number *found = &gathered->numbers.items[rank - (rank > 0)];
    if (found->is_integer)
        sqlite3_result_int64(context, found->integer);
    else
        sqlite3_result_double(context, found->real);
    VEC_FREE(&gathered->numbers);
}

static void overlap(sqlite3_context *context, int count, sqlite3_value **values)
{
    uint64_t times[4] = {0};
    for (int i = 0; i < count; i++) {
        if (!is_number(values[i]))
            return;
        int64_t time_ns = sqlite3_value_int64(values[i]);
        times[i] = (uint64_t)time_ns - (uint64_t)INT64_MIN;
    }
    uint64_t ns = overlap_ns(times[0], times[1], times[2], times[3]);
    sqlite3_result_int64(context, (int64_t)MIN(ns, INT64_MAX));
}

static void unnumbered(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    const char *name = (const char *)sqlite3_value_text(values[0]);
    if (!name)
        return;
    char *stem = xstrdup(name), *next = stem;
    for (const char *at = name; *at; at++)
        if (!isdigit((unsigned char)*at))
            *next++ = *at;
        else if (!isdigit((unsigned char)at[1]))
            *next++ = 'N';
    sqlite3_result_text(context, stem, next - stem, free);
}

const struct sql_function sql_functions[] = {
    {"percentile", "x, percent", "By nearest rank, as in the report, so it is one of the values. Skips NULL.",
     2, gather, finish_percentile},
    {"median", "x", "percentile(x, 50).", 1, gather, finish_percentile},
    {"overlap_ns", "start_a, end_a, start_b, end_b", "The time that two spans share.", 4, overlap, NULL},
    {"unnumbered", "name", "The name with N for each number, so that numbered names group as one.", 1,
     unnumbered, NULL},
    {0},
};

bool sql_functions_add(sqlite3 *database)
{
    for (const struct sql_function *function = sql_functions; function->name; function++)
        if (sqlite3_create_function(database, function->name, function->argument_count,
                                    SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL,
                                    function->finish ? NULL : function->call,
                                    function->finish ? function->call : NULL, function->finish) != SQLITE_OK)
            return false;
    return true;
}
