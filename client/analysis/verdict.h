// Whether a profile's figures can be trusted. Every loss, cut and guess gets a sentence with its size and its
// remedy: a problem if it is large enough to mislead, or else a note. docs/reports.md has the thresholds.
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "client/analysis/tally.h"

// A smaller part in no sample goes without a note.
#define NOTED_UNSAMPLED_PERCENT 3

struct verdict {
    string_list problems; // trusted if there are none
    string_list notes;
    // For the sentences that list what they found, and so read differently from run to run.
    VEC(struct verdict_topic {
        const char *sentence;
        char *name;
    })
    topics;
    struct map minor_notes;    // by address: they change no decision
    size_t problems_of_shares; // those that leave the totals right
    event_set events;          // those that were judged
};

// Judges the file, the session, and each event in `tallies` on its own samples.
struct verdict verdict_reach(const struct profile *profile, const tally_list *tallies);

// The same without its notes on sampling error, for a reader that has its own measure of noise.
struct verdict verdict_list_doubts(const struct profile *profile, const tally_list *tallies);

// What one of its sentences is about, in words that are the same in every run but for their numbers.
const char *verdict_topic_of(const struct verdict *verdict, const char *sentence);

void verdict_print(const struct verdict *verdict, FILE *out);

// Its problems, and the few notes that matter and are not among the `count` that were `said`.
void verdict_print_briefly(const struct verdict *verdict, char *const *said, size_t count, FILE *out);

// The "quality" object.
json_t *verdict_json(const struct verdict *verdict, const struct profile *profile);

void verdict_free(struct verdict *verdict);
