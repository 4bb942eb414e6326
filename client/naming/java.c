#include "client/naming/java.h"

#include <fnmatch.h>
#include <string.h>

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
        if (fnmatch(homes[i].pattern, library->base_name, 0) == 0)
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

struct method {
    enum java_home home;
    uint32_t function;
    uint64_t address; // of one of that function's frames
    bool in_two_files;
};

void java_merge_methods(struct profile *profile)
{
    VEC(enum java_home) homes = {0};
    VEC_EACH (library, &profile->libraries)
        VEC_PUSH(&homes, java_home_of(library));

    // Equal names are one string.
    struct map methods = {0};
    VEC_EACH (frame, &profile->frames) {
        const struct profile_function *function = &profile->functions.items[frame->function];
        enum java_home home = function->library < homes.count ? homes.items[function->library] : NOT_JAVA;
        if (home == NOT_JAVA || !function->named)
            continue;
        struct method *method = (struct method *)map_get(&methods, (uintptr_t)function->name);
        if (!method)
            map_put(&methods, (uintptr_t)function->name, (uintptr_t)(method = NEW(struct method)));
        if (home > method->home)
            *method = (struct method){home, frame->function, frame->address, false};
        else if (home == method->home && home != JAVA_JIT)
            method->in_two_files |= frame->function != method->function;
    }

    for (size_t i = 0; methods.count && i < profile->frames.count; i++) {
        struct profile_frame *frame = &profile->frames.items[i];
        const struct profile_function *function = &profile->functions.items[frame->function];
        const struct method *method = (struct method *)map_get(&methods, (uintptr_t)function->name);
        if (method && !method->in_two_files && frame->function != method->function &&
            homes.items[function->library] != NOT_JAVA) {
            frame->function = method->function;
            frame->address = method->address;
        }
    }

    map_free_with_values(&methods);
    VEC_FREE(&homes);
}
