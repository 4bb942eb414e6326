// The report's startup section. `perfctl explain` says why each took as long as it did.
#include "client/analysis/startup_terms.h"
#include "client/report/sections/section.h"
#include "common/base/text.h"

static void startup_contents(struct cells *out, const void *set)
{
    string_list notes = {0};
    startup_set_add_notes(set, &notes);
    VEC_EACH (note, &notes)
        TEXT_COLUMN("  ", UNIT_WORDS, *note);
    string_list_free(&notes);
    startup_set_fields(out, set);
}

void startup_section(const struct profile *profile, struct section_output *output)
{
    struct startup_set set = startup_set_find(profile);
    if (set.main) {
        char *headline = startup_describe(set.main, &profile->timeline);
        if (set.list.count > 1)
            text_append(&headline, "; there are " COUNTED, COUNT_OF_NOUN(set.list.count, "start-up"));
        section_write(output, headline, startup_contents, &set);
    }
    startup_set_free(&set);
}
