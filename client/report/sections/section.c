#include "client/report/sections/section.h"

#include <string.h>
#include <strings.h>

static const struct {
    const char *name; // its key in JSON
    report_section *write;
} sections[] = {
    {"startup", startup_section}, {"frames", frames_section},   {"looper", looper_section},
    {"offcpu", offcpu_section},   {"binder", binder_section},   {"scheduler", scheduler_section},
    {"cpufreq", cpufreq_section}, {"markers", markers_section}, {"resources", resources_section},
    {"heap", heap_section},       {"kills", kills_section},
};

struct section_output {
    json_t *report; // NULL for text
    struct document_page page;
    bool only_headlines;
    bool is_named; // by --section
    const struct timeline *timeline;
    const char *name;
    bool written;
};

bool sections_choose(const char *name, section_set *chosen, struct error *error)
{
    section_set found = strcasecmp(name, "stacks") == 0 ? STACKS_SECTION : 0;
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        found |= strcasecmp(sections[i].name, name) == 0 ? 1U << i : 0;
    *chosen |= found;
    if (found)
        return true;
    error_set(error, ERROR_USAGE, "a report has no section called '%s'; --section takes stacks", name);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        error_set(error, ERROR_USAGE, "%s, %s", error->message, sections[i].name);
    return false;
}

void section_write(struct section_output *output, char *headline, table_columns *contents, const void *facts)
{
    if (output->report) {
        json_object_set_new(output->report, output->name, row_json(contents, facts, output->timeline));
    } else {
        fputs(output->only_headlines ? "" : "\n", output->page.out);
        layout_take_paragraph(output->page.out, "", xasprintf("%s: %s", output->name, headline));
        if (!output->only_headlines)
            document_print(contents, facts, output->timeline, output->page);
    }
    output->written = true;
    free(headline);
}

bool section_is_named(const struct section_output *output)
{
    return output->is_named;
}

static void write_sections(const struct profile *profile, section_set chosen, struct section_output output)
{
    output.timeline = &profile->timeline;
    output.is_named = chosen != ALL_SECTIONS;
    bool is_part = output.timeline->from_ns > profile->start_ns || output.timeline->to_ns < profile->end_ns;
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (!(chosen >> i & 1))
            continue;
        output.name = sections[i].name;
        output.written = false;
        sections[i].write(profile, &output);
        if (!output.written && !output.report && output.is_named)
            fprintf(output.page.out, "\n%s: none in this %s\n", output.name,
                    is_part ? "range of time" : "recording");
    }
}

void sections_print(const struct profile *profile, section_set chosen, FILE *out, size_t limit)
{
    write_sections(profile, chosen, (struct section_output){.page = {out, limit, profile->start_ns}});
}

void sections_print_headlines(const struct profile *profile, FILE *out)
{
    write_sections(profile, ALL_SECTIONS, (struct section_output){.page.out = out, .only_headlines = true});
}

void sections_add_json(const struct profile *profile, section_set chosen, json_t *report)
{
    write_sections(profile, chosen, (struct section_output){.report = report});
}

void *row_for(void *items, size_t *count, size_t item_size, struct key_table *keys, const uint64_t key[4])
{
    size_t place = key_table_intern(keys, key, 4 * sizeof *key);
    void *row = (char *)items + place * item_size;
    if (place == *count) {
        memset(row, 0, item_size);
        ++*count;
    }
    return row;
}

void range_columns(struct cells *out, const void *row)
{
    const struct series_range *range = row;
    FIELD("first", UNIT_NUMBER, range->first);
    TEXT_COLUMN("Lowest", UNIT_NUMBER, range->min);
    TEXT_COLUMN("Highest", UNIT_NUMBER, range->max);
    COLUMN("last", "Last", UNIT_NUMBER, range->last);
    FIELD("min", UNIT_NUMBER, range->min);
    FIELD("max", UNIT_NUMBER, range->max);
}
