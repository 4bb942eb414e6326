#include "client/load/naming/jit_owners.h"

#include <string.h>

#include "client/model/java.h"

// An owner is a map id, or one of these.
#define NOT_SEEN NULL
#define UNKNOWN ""

struct jit_owners {
    struct key_table classes, map_ids;
    VEC(const char *) of_class;
    bool has_doubts;
};

struct process_code {
    const char *owner; // of all its renamed code outside the JIT cache
    bool has_map_id;
};

// A class in one process.
struct loaded_class {
    uint32_t process, class;
    const char *home; // its owner, where it was seen outside the JIT cache
    bool is_in_jit, looks_renamed;
};

struct survey {
    const struct profile *profile;
    struct jit_owners *owners;
    enum java_home *homes;
    struct id_table process_ids, class_ids;
    VEC(struct process_code) processes;
    VEC(struct loaded_class) classes;
};

static void agree(const char **owner, const char *claim)
{
    *owner = *owner == NOT_SEEN || strcmp(*owner, claim) == 0 ? claim : UNKNOWN;
}

static uint32_t class_of(struct jit_owners *owners, const char *method)
{
    const char *class = java_after_shared_mark(method), *dot = strrchr(class, '.');
    uint32_t id = key_table_intern(&owners->classes, class, dot ? dot - class : 0);
    VEC_EXTEND_TO(&owners->of_class, id);
    return id;
}

static void add_frame(struct survey *survey, uint32_t process, const struct stack_frame *frame)
{
    const struct profile_function *function = &survey->profile->functions.items[frame->function];
    enum java_home home = survey->homes[frame->library];
    if (home == NOT_JAVA || !function->named)
        return;
    uint32_t class = class_of(survey->owners, function->name);
    uint32_t id = id_table_intern(&survey->class_ids, map_pair(process, class), survey->classes.count);
    if (id == survey->classes.count)
        VEC_PUSH(&survey->classes, (struct loaded_class){.process = process, .class = class});
    struct loaded_class *loaded = &survey->classes.items[id];
    bool looks_renamed = java_looks_renamed(function->name);
    if (home == JAVA_JIT) {
        loaded->is_in_jit = true;
        loaded->looks_renamed |= looks_renamed;
        return;
    }
    const char *map_id = survey->profile->libraries.items[frame->library].map_id;
    const char *owner = map_id ? key_table_keep(&survey->owners->map_ids, map_id) : UNKNOWN;
    agree(&loaded->home, owner);
    if (map_id || looks_renamed)
        agree(&survey->processes.items[process].owner, owner);
    survey->processes.items[process].has_map_id |= map_id != NULL;
}

static void add_samples(struct survey *survey)
{
    const struct profile *profile = survey->profile;
    struct map seen = {0};
    for (size_t row = 0; row < profile->samples.count; row++) {
        uint32_t pid = profile->timeline.tasks.items[profile->samples.thread[row]].pid;
        uint32_t process = id_table_intern(&survey->process_ids, pid, survey->processes.count);
        VEC_EXTEND_TO(&survey->processes, process);
        for (uint32_t stack = profile->samples.stack[row];
             stack != EMPTY_STACK && !map_get(&seen, map_pair(process, stack));
             stack = profile->stacks.items[stack].caller) {
            map_put(&seen, map_pair(process, stack), true);
            add_frame(survey, process, &profile->stack_frames.items[profile->stacks.items[stack].frame]);
        }
    }
    map_free(&seen);
}

struct jit_owners *jit_owners_find(const struct profile *profile)
{
    struct jit_owners *owners = NEW(struct jit_owners);
    struct survey survey = {profile, owners, .homes = java_homes_of(profile)};
    add_samples(&survey);
    VEC_EACH (loaded, &survey.classes) {
        const char *owner = loaded->home ? loaded->home : survey.processes.items[loaded->process].owner;
        if (loaded->is_in_jit)
            agree(&owners->of_class.items[loaded->class], owner ? owner : UNKNOWN);
    }
    VEC_EACH (loaded, &survey.classes)
        owners->has_doubts |= loaded->looks_renamed && survey.processes.items[loaded->process].has_map_id &&
                              !*owners->of_class.items[loaded->class];
    free(survey.homes);
    id_table_free(&survey.process_ids);
    id_table_free(&survey.class_ids);
    VEC_FREE(&survey.processes);
    VEC_FREE(&survey.classes);
    return owners;
}

const char *jit_owners_map_id(struct jit_owners *owners, const char *method)
{
    if (!owners)
        return UNKNOWN;
    uint32_t class = class_of(owners, method);
    return owners->of_class.items[class] ? owners->of_class.items[class] : UNKNOWN;
}

bool jit_owners_has_doubts(const struct jit_owners *owners)
{
    return owners->has_doubts;
}

void jit_owners_free(struct jit_owners *owners)
{
    if (!owners)
        return;
    key_table_free(&owners->classes);
    key_table_free(&owners->map_ids);
    VEC_FREE(&owners->of_class);
    free(owners);
}
