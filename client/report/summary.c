#include "client/report/summary.h"

#include "client/analysis/explain/explain.h"
#include "client/analysis/verdict.h"
#include "client/formats/perfd/perfd_file.h"
#include "client/load/selection.h"
#include "client/report/sections/section.h"
#include "client/report/tables.h"

enum {
    FUNCTIONS_SHOWN = 5
};

struct summary {
    struct profile *profile;
    tally_list tallies;
    struct verdict verdict;
    struct explanation *explanation;
};

static bool summary_load(struct summary *summary, int fd, const char *name, struct error *error)
{
    summary->profile = selection_of_all(perfd_file_load(fd, name, &(struct load_options){0}, error));
    if (!summary->profile)
        return false;
    summary->tallies = tally_events(summary->profile, ALL_EVENTS, (struct tally_request){0});
    summary->verdict = verdict_reach(summary->profile, &summary->tallies);
    summary->explanation = explain(summary->profile, &(struct explain_options){0});
    return true;
}

static void summary_free(struct summary *summary)
{
    explanation_free(summary->explanation);
    verdict_free(&summary->verdict);
    tally_list_free(&summary->tallies);
    profile_free(summary->profile);
}

bool summary_print(int fd, const char *name, char *const *said, size_t said_count, FILE *out,
                   struct error *error)
{
    struct summary summary;
    if (!summary_load(&summary, fd, name, error))
        return false;
    bool has_table = false;
    VEC_EACH (tally, &summary.tallies) {
        if (!profile_has_stacks(summary.profile) || summary.profile->events.items[tally->event].off_cpu)
            continue;
        tables_print_event(out, summary.profile, tally);
        if (!has_table && tally->all.samples)
            tables_print_functions(out, summary.profile, tally, FUNCTIONS_SHOWN);
        has_table |= tally->all.samples > 0;
    }
    sections_print_headlines(summary.profile, out);
    verdict_print_briefly(&summary.verdict, said, said_count, out);
    explanation_print_briefly(out, summary.explanation);
    summary_free(&summary);
    return true;
}

json_t *summary_json(int fd, const char *name, json_t *findings, struct error *error)
{
    struct summary summary;
    if (!summary_load(&summary, fd, name, error))
        return NULL;
    explanation_append_briefly(findings, summary.explanation);
    json_t *quality = verdict_json(&summary.verdict, summary.profile);
    summary_free(&summary);
    return quality;
}
