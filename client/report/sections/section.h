// The parts of a report other than its stacks. Adding one is a file in this folder, a line here and a row in
// section.c.
#pragma once

#include "client/model/profile.h"
#include "client/model/task_terms.h"
#include "client/text/columns.h"

struct section_output;

// Gathers the facts of what the filter selects, and writes them unless the recording has no such thing.
typedef void report_section(const struct profile *profile, struct section_output *output);

report_section startup_section, frames_section, looper_section, offcpu_section, binder_section,
    scheduler_section, cpufreq_section, markers_section, resources_section, heap_section, kills_section;

// Takes over `headline`, which is one line. `contents` is a document, whose context is the timeline.
void section_write(struct section_output *output, char *headline, table_columns *contents, const void *facts);

// Whether the user asked for it by name.
bool section_is_named(const struct section_output *output);

// A bit for each section.
typedef uint32_t section_set;
#define ALL_SECTIONS (~(section_set)0)
#define STACKS_SECTION ((section_set)1 << 31) // which `report` prints itself

// Adds the section of this name. An unknown name is a usage error that lists the known ones.
bool sections_choose(const char *name, section_set *chosen, struct error *error);

// Each table has at most `limit` rows, or all with 0.
void sections_print(const struct profile *profile, section_set chosen, FILE *out, size_t limit);

void sections_print_headlines(const struct profile *profile, FILE *out);

void sections_add_json(const struct profile *profile, section_set chosen, json_t *report);

// ---- What the sections are made of ----

// The row of `rows` for a key of up to four numbers. A new one is zeroed. `keys` is a struct key_table.
#define ROW_FOR(rows, keys, ...)                                                                             \
    ((__typeof__((rows)->items))row_for((VEC_RESERVE(rows, 1)), &(rows)->count, sizeof *(rows)->items, keys, \
                                        (const uint64_t[4]){__VA_ARGS__}))
void *row_for(void *items, size_t *count, size_t item_size, struct key_table *keys, const uint64_t key[4]);

// A format and its arguments, for "3 calls".
#define COUNTED "%s %s%s"
#define COUNT_OF_NOUN(count, noun) format_count(count).text, noun, plural(count)

// Of a struct series_range.
table_columns range_columns;
