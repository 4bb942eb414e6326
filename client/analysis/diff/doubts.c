// What the runs' own verdicts say, each thing once. Sentences that differ only in their figures are one.
#include "client/analysis/diff/comparison.h"

#include <string.h>

struct doubt {
    const char *sentence; // of the last run that has it, which is the likeliest to matter
    bool is_problem;
    size_t runs[SIDES];
    const struct conditions *last_run;
};

struct gathering {
    struct key_table wordings;
    VEC(struct doubt) doubts;
};

// A word with a digit in it is left out, as is a plural's s.
static char *wording_of(const char *sentence)
{
    char *wording = xmalloc(strlen(sentence) + 1), *end = wording;
    for (const char *word = sentence; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        if (strcspn(word, "0123456789 ") == length)
            end = (char *)memcpy(end, word, length) + length - (length && word[length - 1] == 's');
        word += length;
    }
    *end = '\0';
    return wording;
}

static void gather(struct gathering *gathering, enum side side, const struct conditions *run, bool problems)
{
    VEC_EACH (sentence, problems ? &run->verdict.problems : &run->verdict.notes) {
        char *wording = wording_of(verdict_topic_of(&run->verdict, *sentence));
        uint32_t id = key_table_intern_text(&gathering->wordings, wording);
        free(wording);
        VEC_EXTEND_TO(&gathering->doubts, id);
        struct doubt *doubt = &gathering->doubts.items[id];
        doubt->runs[side] += doubt->last_run != run;
        doubt->last_run = run;
        doubt->sentence = problems || !doubt->is_problem ? *sentence : doubt->sentence;
        doubt->is_problem |= problems;
    }
}

string_list doubts_list(const struct study *study)
{
    struct gathering gathering = {0};
    for (int problems = 1; problems >= 0; problems--)
        for (enum side side = BEFORE; side < SIDES; side++)
            VEC_EACH (run, &study->runs[side])
                gather(&gathering, side, run, problems);

    string_list sentences = {0};
    VEC_EACH (note, &study->notes)
        VEC_PUSH(&sentences, xstrdup(*note));
    VEC_EACH (doubt, &gathering.doubts) {
        size_t before = doubt->runs[BEFORE], after = doubt->runs[AFTER];
        VEC_PUSH(&sentences, before == study->runs[BEFORE].count && after == study->runs[AFTER].count
                                 ? xasprintf("in every run: %s", doubt->sentence)
                                 : xasprintf("in %zu of %zu before, and %zu of %zu after: %s", before,
                                             study->runs[BEFORE].count, after, study->runs[AFTER].count,
                                             doubt->sentence));
    }
    key_table_free(&gathering.wordings);
    VEC_FREE(&gathering.doubts);
    return sentences;
}
