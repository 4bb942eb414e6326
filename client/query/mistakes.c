// SQLite has one code for all mistakes, and says only in its message which name it lacks.
#include "client/query/mistakes.h"

#include <ctype.h>
#include <strings.h>

#include "client/query/functions.h"
#include "common/base/text.h"

enum {
    LONGEST_NAME = 63,
    MOST_SUGGESTED = 4,
    TOO_FAR = 1000,
};

// Perfetto's names, which its users type from habit.
static const struct {
    const char *theirs, *ours;
} synonyms[] = {{"dur", "wall_ns"},  {"duration", "wall_ns"},    {"ts", "start_ns"},
                {"ts", "time_ns"},   {"utid", "thread_id"},      {"upid", "pid"},
                {"name", "thread"},  {"name", "process"},        {"name", "function"},
                {"name", "method"},  {"sched", "thread_states"}, {"android_binder_txns", "calls"},
                {"binder", "calls"}, {"perf_sample", "samples"}, {"actual_frame_timeline_slice", "frames"}};

struct near_name {
    const char *table, *name; // the first is NULL unless it is a column
    unsigned distance;
    size_t order;
};

struct guess {
    const char *typed;
    VEC(struct near_name) names;
};

// In letters added, removed or replaced. `name` is ours, and so short and in lower case.
static unsigned edit_distance(const char *typed, const char *name)
{
    unsigned row[LONGEST_NAME + 1], length = MIN(strlen(name), LONGEST_NAME);
    for (unsigned j = 0; j <= length; j++)
        row[j] = j;
    for (; *typed; typed++) {
        unsigned diagonal = row[0]++;
        for (unsigned j = 1; j <= length; j++) {
            unsigned replaced = diagonal + (tolower((unsigned char)*typed) != name[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

static unsigned distance_of(const char *typed, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (strcasecmp(synonyms[i].theirs, typed) == 0 && strcmp(synonyms[i].ours, name) == 0)
            return 1;
    unsigned distance = edit_distance(typed, name);
    if (distance <= (strlen(typed) + 2) / 3)
        return distance;
    return strstr(name, typed) || strstr(typed, name) ? 2 : TOO_FAR;
}

static void consider(struct guess *guess, const char *table, const char *name)
{
    struct near_name found = {table, name, distance_of(guess->typed, name), guess->names.count};
    if (found.distance < TOO_FAR)
        VEC_PUSH(&guess->names, found);
}

static int compare_names(const void *left, const void *right)
{
    const struct near_name *a = left, *b = right;
    return a->distance != b->distance ? COMPARE(a->distance, b->distance) : COMPARE(a->order, b->order);
}

// Returns whether there were any, and forgets them.
static bool suggest(struct guess *guess, const char *lead, char **text)
{
    VEC_SORT(&guess->names, compare_names);
    size_t count = MIN(guess->names.count, MOST_SUGGESTED);
    for (size_t i = 0; i < count; i++) {
        const struct near_name *found = &guess->names.items[i];
        text_append(text, "%s%s%s%s", i ? ", " : lead, found->table ? found->table : "",
                    found->table ? "." : "", found->name);
    }
    VEC_FREE(&guess->names);
    return count;
}

static void suggest_tables(const struct store *store, struct guess *guess, char **text)
{
    VEC_EACH (table, &store->tables)
        consider(guess, NULL, table->description->name);
    if (!suggest(guess, "; near it: ", text))
        VEC_EACH (table, &store->tables)
            text_append(text, "%s%s", table == store->tables.items ? "; the tables are " : ", ",
                        table->description->name);
}

static void suggest_columns(const struct store *store, struct guess *guess, char **text)
{
    VEC_EACH (table, &store->tables)
        for (size_t i = 0; table->is_named && i < table->columns.count; i++)
            consider(guess, table->description->name, table->columns.items[i].name);
    if (suggest(guess, "; near it: ", text))
        return;
    VEC_EACH (table, &store->tables)
        if (store_find_column(table, guess->typed) != NO_COLUMN)
            consider(guess, table->description->name, guess->typed);
    if (!suggest(guess, "; other tables have it: ", text))
        text_append(text, "; if it is text, put it in 'single quotes'");
}

static void suggest_functions(const struct store *store, struct guess *guess, char **text)
{
    (void)store;
    for (const struct sql_function *function = sql_functions; function->name; function++)
        consider(guess, NULL, function->name);
    suggest(guess, "; near it: ", text);
}

char *mistake_describe(const struct store *store, const char *message)
{
    static const struct {
        const char *prefix;
        void (*suggest)(const struct store *store, struct guess *guess, char **text);
    } kinds[] = {{"no such table: ", suggest_tables},
                 {"no such column: ", suggest_columns},
                 {"cannot join using column ", suggest_columns},
                 {"no such function: ", suggest_functions}};
    char *text = xstrdup(message);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!text_starts_with(message, kinds[i].prefix))
            continue;
        const char *name = message + strlen(kinds[i].prefix);
        name += *name == '"';
        char *typed = xstrndup(name, MIN(strcspn(name, " \""), LONGEST_NAME)), *dot = strrchr(typed, '.');
        kinds[i].suggest(store, &(struct guess){.typed = dot ? dot + 1 : typed}, &text);
        text_append(&text, "; see 'perfctl query --schema'");
        free(typed);
    }
    return text;
}
