// The phrases that explain's sentences are made of: who, what and where.
#pragma once

#include "client/analysis/explain/explain.h"

enum {
    // A share that is this large goes without saying.
    NEARLY_ALL_PERCENT = 90
};

struct sentence {
    const struct explanation *explanation;
    const struct task *tasks;
    FILE *out;
    char *text;
    size_t size;
};

void sentence_begin(struct sentence *sentence, const struct explanation *explanation);

// The caller frees it.
char *sentence_finish(struct sentence *sentence);

static inline unsigned percent(uint64_t part, uint64_t whole)
{
    return whole ? (unsigned)(100.0 * (double)part / (double)whole) : 0;
}

// Says nothing if the name is empty.
void say_name(struct sentence *sentence, const char *before, const char *name, const char *after);

// `task` is one of its threads, or NOBODY.
void say_process(struct sentence *sentence, uint32_t pid, uint32_t task);

// Its process goes without saying if it is that of `beside`, which may be NOBODY.
void say_thread(struct sentence *sentence, uint32_t task, uint32_t beside);

// "4 threads named pool-N", of which `task` is one.
void say_threads(struct sentence *sentence, size_t count, uint32_t task, uint32_t beside);

// The function or the section, after `before`; nothing if there is none.
void say_place(struct sentence *sentence, const char *before, const struct part *part);

// The same for a part that is one of several in that section.
void say_inner_place(struct sentence *sentence, const char *before, const struct part *part);

// Empty for none.
const char *activity_words(enum activity activity);

void say_cpu_use(struct sentence *sentence, const struct cpu_use *cpu_use, uint64_t ns);

// What is inferred or unknown, in brackets.
void say_doubt(struct sentence *sentence, const struct cause *cause);

// "running", "waiting for RenderThread", "in a binder call to system_server, code 4".
void say_verb(struct sentence *sentence, const struct cause *cause);

// All that follows the thread's name. A lock's holder is named only `with_holder`.
void say_predicate(struct sentence *sentence, const struct part *part, bool with_holder);
