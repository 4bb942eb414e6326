// The methods that ART has compiled in one process, and since when each has been at its address.
//
// ART frees code and uses the address again, and its list is only seen now and then. So a method is given for
// a time only if it was certainly there: no later than the last reading, and no earlier than its entry's
// timestamp, unless the seqlock proves that nothing else can have been. The one exception is the
// last moments of a process that had freed nothing for a second. Use it from one thread at a time.
#pragma once

#include "common/unwind/rule.h"
#include "daemon/recorder/code/art/watch.h"

struct jit_methods;

struct jit_method {
    uint64_t start;
    uint32_t size;
    const char *name;
    uint64_t since_ns, intact_ns;
    uint64_t alias; // the caller's, and kept as long as the method is the same; 0 at first
    struct symfile *symfile;
};

// `descriptor.memory` must outlive it.
struct jit_methods *jit_methods_new(struct art_descriptor descriptor);

// Reads the process's memory. Methods that have gone are forgotten, so ask about earlier times first.
void jit_methods_refresh(struct jit_methods *methods);

// NULL if it is not known what was there. The result lasts until the next refresh.
struct jit_method *jit_methods_find(const struct jit_methods *methods, uint64_t address, uint64_t time);

// Android 10 delists freed code only after the next method has begun to run, perhaps in its place. So what
// was found needs this check too, which reads the process's memory once between two refreshes.
bool jit_methods_is_intact(const struct jit_methods *methods, struct jit_method *method);

// The result lasts until the next call.
const struct unwind_rule *jit_method_rule(const struct jit_method *method, uint64_t address);

// Whether the method is in ART's list now, and so has been since the last reading. Reads the process's
// memory.
bool jit_methods_still_has(const struct jit_methods *methods, const struct jit_method *method);

const struct watch *jit_methods_watch(const struct jit_methods *methods);

void jit_methods_forget_aliases(struct jit_methods *methods);

// Why some methods have no names, in words that follow the list's name; or NULL.
const char *jit_methods_fault(const struct jit_methods *methods);

// Accepts NULL.
void jit_methods_free(struct jit_methods *methods);
