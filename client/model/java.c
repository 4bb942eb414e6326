#include "client/model/java.h"

#include <ctype.h>
#include <string.h>

#include "client/os/system.h"
#include "common/base/text.h"

enum java_home java_home_of(const struct profile_library *library)
{
    static const struct {
        const char *pattern;
        enum java_home home;
    } homes[] = {
        {"*.oat", JAVA_COMPILED},
        {"*.odex", JAVA_COMPILED},
        {"*.vdex", JAVA_BYTECODE},
        {"*.dex", JAVA_BYTECODE},
        {"*.jar", JAVA_BYTECODE},
        {"*.apk", JAVA_BYTECODE},
        {"dexfile_in_memory*", JAVA_BYTECODE},
        {"\\[JIT *", JAVA_JIT},
        // simpleperf's copies of ART's images, now and before Android 12.
        {"*jit_app_cache*", JAVA_JIT},
        {"*jit_zygote_cache*", JAVA_JIT},
        {"TemporaryFile-*", JAVA_JIT},
    };
    if (library->kind == CODE_DEX)
        return JAVA_BYTECODE;
    if (library->kind == CODE_KERNEL || strstr(library->base_name, ".so"))
        return NOT_JAVA;
    for (size_t i = 0; i < COUNT_OF(homes); i++)
        if (system_name_matches(homes[i].pattern, library->base_name))
            return homes[i].home;
    return NOT_JAVA;
}

bool java_only_runs_methods(const struct profile_function *function)
{
    static const char *const marks[] = {"nterp",
                                        "Nterp",
                                        "mterp",
                                        "Mterp",
                                        "ExecuteSwitchImpl",
                                        "art_quick_",
                                        "artQuick",
                                        "ArtMethod::Invoke"};
    // The first also finds art::interpreter. Parameters do not count.
    size_t length = strcspn(function->name, "(");
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (memmem(function->name, length, marks[i], strlen(marks[i])))
            return true;
    return !function->named;
}

char *java_bare_name(const char *symbol)
{
    const char *open = strchr(symbol, '('), *space = strchr(symbol, ' ');
    if (!open || !space || space > open || !text_ends_with(symbol, ")"))
        return xstrdup(symbol);
    return xstrndup(space + 1, open - space - 1);
}

const char *java_after_shared_mark(const char *method)
{
    static const char mark[] = "[DEDUPED] ";
    return text_starts_with(method, mark) ? method + strlen(mark) : method;
}

bool java_looks_renamed(const char *method)
{
    const char *dot = strrchr(method, '.');
    if (!dot)
        return false;
    const char *type = dot;
    while (type > method && type[-1] != '.')
        type--;
    bool is_lower = islower((unsigned char)*type);
    // A method that overrides the platform's keeps its name.
    return strlen(dot + 1) > 2 ? is_lower && dot - type <= 2 : dot - type <= (is_lower ? 3 : 2);
}

string_list java_map_ids(const struct profile *profile)
{
    string_list ids = {0};
    struct key_table seen = {0};
    VEC_EACH (library, &profile->libraries)
        if (library->map_id && key_table_intern_text(&seen, library->map_id) == ids.count)
            VEC_PUSH(&ids, xstrdup(library->map_id));
    key_table_free(&seen);
    return ids;
}

const char *java_form_name(enum java_home home)
{
    return home == JAVA_JIT ? "jit" : home == JAVA_COMPILED ? "compiled" : "interpreted";
}

struct method {
    enum java_home home;
    uint32_t home_function;
    bool in_two_files;
    // The form that it is shown as.
    uint32_t function;
    uint64_t address; // of one of that function's frames
};

// The samples that have each function on their stack.
static uint64_t *count_samples(const struct profile *profile)
{
    uint64_t *stacks = xcalloc(profile->stacks.count, sizeof *stacks);
    uint64_t *functions = xcalloc(profile->functions.count, sizeof *functions);
    for (size_t i = 0; i < profile->samples.count; i++)
        stacks[profile->samples.stack[i]]++;
    for (uint32_t id = profile->stacks.count - 1; id > EMPTY_STACK; id--) {
        functions[profile_function_of(profile, id)] += stacks[id];
        stacks[profile->stacks.items[id].caller] += stacks[id];
    }
    free(stacks);
    return functions;
}

static void add_form(struct method *method, const struct stack_frame *frame, enum java_home home,
                     const uint64_t *samples)
{
    uint64_t most = samples[method->function], own = samples[frame->function];
    if (method->home == NOT_JAVA || own > most || (own == most && home > method->home)) {
        method->function = frame->function;
        method->address = frame->address;
    }
    if (home > method->home) {
        method->home = home;
        method->home_function = frame->function;
        method->in_two_files = false;
    } else if (home == method->home && home != JAVA_JIT) {
        method->in_two_files |= frame->function != method->home_function;
    }
}

// By name, since equal names are one string.
static struct map list_methods(const struct profile *profile, const enum java_home *homes)
{
    struct map methods = {0};
    uint64_t *samples = NULL;
    VEC_EACH (frame, &profile->stack_frames) {
        const struct profile_function *function = &profile->functions.items[frame->function];
        if (homes[function->library] == NOT_JAVA || !function->named)
            continue;
        samples = samples ? samples : count_samples(profile);
        struct method *method = (struct method *)map_get(&methods, (uintptr_t)function->name);
        if (!method)
            map_put(&methods, (uintptr_t)function->name, (uintptr_t)(method = NEW(struct method)));
        add_form(method, frame, homes[function->library], samples);
    }
    free(samples);
    return methods;
}

enum java_home *java_homes_of(const struct profile *profile)
{
    enum java_home *homes = xcalloc(profile->libraries.count + 1, sizeof *homes);
    for (size_t id = 0; id < profile->libraries.count; id++)
        homes[id] = java_home_of(&profile->libraries.items[id]);
    return homes;
}

void java_merge_methods(struct profile *profile)
{
    enum java_home *homes = java_homes_of(profile);
    struct map methods = list_methods(profile, homes);
    struct profile_function *functions = profile->functions.items;
    for (size_t i = 0; methods.count && i < profile->stack_frames.count; i++) {
        struct stack_frame *frame = &profile->stack_frames.items[i];
        const struct method *method =
            (struct method *)map_get(&methods, (uintptr_t)functions[frame->function].name);
        if (!method || method->in_two_files || homes[functions[frame->function].library] == NOT_JAVA)
            continue;
        functions[method->function].home = functions[method->home_function].library;
        if (!functions[method->function].inlined)
            functions[method->function].inlined = functions[frame->function].inlined;
        if (frame->function != method->function)
            frame->address = method->address;
        frame->function = method->function;
    }
    map_free_with_values(&methods);
    free(homes);
}
