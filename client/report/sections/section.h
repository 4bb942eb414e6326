// The parts of a report other than its stacks. Adding one is a file in this folder, a line here and a row in
// section.c.
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "client/model/profile.h"

// Where a section's tables go.
struct section_page {
    FILE *out;
    size_t limit; // of rows in each table; 0 for all
};

// All but `gather` take what it returned, and are about what the filter selects.
struct section {
    const char *name;                                           // its key in JSON
    void *(*gather)(const struct profile *profile);             // NULL if the recording has no such thing
    char *(*headline)(const void *facts);                       // one line, which the caller frees
    void (*print)(const void *facts, struct section_page page); // what goes under the headline
    json_t *(*json)(const void *facts);
    void (*release)(void *facts);
};

extern const struct section startup_section, frames_section, looper_section, offcpu_section, binder_section,
    scheduler_section, cpufreq_section, markers_section, resources_section;

// A bit for each section.
typedef uint32_t section_set;
#define ALL_SECTIONS (~(section_set)0)
#define STACKS_SECTION ((section_set)1 << 31) // which `report` prints itself

// Adds the section of this name. An unknown name is a usage error that lists the known ones.
bool sections_choose(const char *name, section_set *chosen, struct error *error);

void sections_print(const struct profile *profile, section_set chosen, struct section_page page);

void sections_print_headlines(const struct profile *profile, FILE *out);

void sections_add_json(const struct profile *profile, section_set chosen, json_t *report);
