#include "client/report/sections/section.h"

#include <strings.h>

static const struct section *const sections[] = {
    &startup_section,   &frames_section,  &looper_section,  &offcpu_section,    &binder_section,
    &scheduler_section, &cpufreq_section, &markers_section, &resources_section,
};

bool sections_choose(const char *name, section_set *chosen, struct error *error)
{
    section_set found = strcasecmp(name, "stacks") == 0 ? STACKS_SECTION : 0;
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        found |= strcasecmp(sections[i]->name, name) == 0 ? 1U << i : 0;
    *chosen |= found;
    if (found)
        return true;
    error_set(error, ERROR_USAGE, "a report has no section called '%s'; --section takes stacks", name);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        error_set(error, ERROR_USAGE, "%s, %s", error->message, sections[i]->name);
    return false;
}

static void *gather(const struct profile *profile, section_set chosen, size_t place)
{
    return chosen >> place & 1 ? sections[place]->gather(profile) : NULL;
}

static void print_headline(const struct section *section, const void *facts, FILE *out)
{
    char *headline = section->headline(facts);
    layout_take_paragraph(out, "", xasprintf("%s: %s", section->name, headline));
    free(headline);
}

void sections_print(const struct profile *profile, section_set chosen, FILE *out, size_t limit)
{
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        void *facts = gather(profile, chosen, i);
        if (facts) {
            fputc('\n', out);
            print_headline(sections[i], facts, out);
            document_print(sections[i]->contents, facts, &profile->timeline,
                           (struct document_page){out, limit, profile->start_ns});
            sections[i]->release(facts);
        } else if (chosen != ALL_SECTIONS && chosen >> i & 1) {
            fprintf(out, "\n%s: none in this recording\n", sections[i]->name);
        }
    }
}

void sections_print_headlines(const struct profile *profile, FILE *out)
{
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        void *facts = gather(profile, ALL_SECTIONS, i);
        if (!facts)
            continue;
        print_headline(sections[i], facts, out);
        sections[i]->release(facts);
    }
}

void sections_add_json(const struct profile *profile, section_set chosen, json_t *report)
{
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        void *facts = gather(profile, chosen, i);
        if (!facts)
            continue;
        json_object_set_new(report, sections[i]->name,
                            row_json(sections[i]->contents, facts, &profile->timeline));
        sections[i]->release(facts);
    }
}
