#include "client/analysis/explain/words.h"

#include <inttypes.h>

#include "client/analysis/explain/sentence.h"
#include "client/text/layout.h"
#include "common/base/clock.h"

char *words_part(const struct explanation *explanation, const struct part *part, uint32_t beside)
{
    const struct cause *cause = &part->cause;
    struct sentence sentence;
    sentence_begin(&sentence, explanation);
    if (cause->kind == PART_BEHIND)
        fputs("behind ", sentence.out);
    if (cause->task != NOBODY)
        say_thread(&sentence, cause->task, beside);
    if (cause->kind != PART_BEHIND) {
        fputs(cause->task != NOBODY ? " " : "", sentence.out);
        say_predicate(&sentence, part, true);
    } else {
        fprintf(sentence.out, " (tid %u)", sentence.tasks[cause->task].tid);
    }
    return sentence_finish(&sentence);
}

const char *words_span_noun(enum span_kind kind)
{
    static const char *const nouns[SPAN_KIND_COUNT] = {
        "frame", "start-up", "message", "binder call", "slice", "busy spell", "span", "stretch", "stretch"};
    return nouns[kind];
}

char *words_span_count(enum span_kind kind, size_t count)
{
    return xasprintf("%s %s%s", format_count(count).text, words_span_noun(kind), plural(count));
}

struct formatted words_time(const struct explanation *explanation, uint64_t time_ns)
{
    uint64_t ns = time_ns - MIN(time_ns, explanation->profile->start_ns);
    struct formatted result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 ".%06" PRIu64 "s", ns / NS_PER_SECOND,
             ns % NS_PER_SECOND / NS_PER_US);
    return result;
}

char *words_span(const struct explanation *explanation, const struct slow_span *span)
{
    struct sentence sentence;
    sentence_begin(&sentence, explanation);
    fprintf(sentence.out, "the %s%s", span->unfinished ? "unfinished " : "", words_span_noun(span->kind));
    say_name(&sentence, " '", span->name, "'");
    fprintf(sentence.out, " at %s, tid %u", words_time(explanation, span->start_ns).text,
            sentence.tasks[span->task].tid);
    // A split's own lines leave the process out, and call any process's first thread "main thread".
    if (span->kind == SPAN_RANGE && explanation->several_processes && sentence.tasks[span->task].pid) {
        fputs(" of ", sentence.out);
        say_process(&sentence, sentence.tasks[span->task].pid, span->task);
    }
    return sentence_finish(&sentence);
}

char *words_span_name(const struct explanation *explanation, const struct slow_span *span)
{
    struct sentence sentence;
    sentence_begin(&sentence, explanation);
    say_name(&sentence, "", *span->name ? span->name : words_span_noun(span->kind), "");
    fputs(span->unfinished ? " (unfinished)" : span->inferred ? " (inferred)" : "", sentence.out);
    return sentence_finish(&sentence);
}
