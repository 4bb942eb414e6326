#include "daemon/recorder/code/art/jit_names.h"

#include "common/base/text.h"
#include "common/recording/inlined_names.h"
#include "common/symbols/art_stack_maps.h"

enum {
    MAX_CALLEES = 256, // of one method; each takes a dozen reads
    MAX_LISTED_CALLEES = 4,
};

struct inlining {
    uint64_t failed_ns; // the reading of the list after which it could not be read, or 0 if it was
    struct art_stack_maps maps;
    struct map callees;    // names by ArtMethod
    VEC(uint64_t) aliases; // by call, once it has been sampled
    uint64_t elsewhere;    // the alias of the rest of the code, if anything is inlined
};

static void clear(struct inlining *inlining)
{
    art_stack_maps_free(&inlining->maps);
    map_free_with_values(&inlining->callees);
    VEC_FREE(&inlining->aliases);
    *inlining = (struct inlining){0};
}

// Appends the first few to `list`.
static bool read_callees(struct jit_names *names, struct inlining *inlining,
                         const struct art_descriptor *process, char **list)
{
    VEC_EACH (call, &inlining->maps.calls) {
        size_t count = inlining->callees.count;
        if (count == MAX_CALLEES || map_get(&inlining->callees, call->method))
            continue;
        char *name = art_method_name(&names->callees, process, call->method);
        if (!name)
            return false;
        map_put(&inlining->callees, call->method, (uintptr_t)name);
        if (count <= MAX_LISTED_CALLEES)
            text_append(list, "%s%s", count ? ", " : INLINED_SOMEWHERE,
                        count < MAX_LISTED_CALLEES ? name : "...");
    }
    return true;
}

static void read_inlining(struct jit_names *names, const struct jit_methods *all,
                          const struct jit_method *method, struct inlining *inlining)
{
    const struct watch *watch = jit_methods_watch(all);
    inlining->failed_ns = 0;
    inlining->maps =
        art_stack_maps_read(&watch->descriptor, watch->list.version, method->start, method->size);
    if (!inlining->maps.calls.count)
        return;
    char *name = xstrdup(method->name);
    if (read_callees(names, inlining, &watch->descriptor, &name) && jit_methods_still_has(all, method)) {
        inlining->elsewhere = method_names_add(names->names, name, method->size);
    } else {
        clear(inlining);
        inlining->failed_ns = watch->confirmed_ns;
    }
    free(name);
}

static uint64_t name_chain(struct jit_names *names, const struct jit_method *method,
                           const struct inlining *inlining, uint32_t first)
{
    char *name = xstrdup(method->name);
    for (size_t i = first; i < inlining->maps.calls.count; i++) {
        struct art_inlined_call call = inlining->maps.calls.items[i];
        const char *callee = (const char *)map_get(&inlining->callees, call.method);
        if (callee)
            text_append(&name, INLINED_CALL "%s", callee);
        if (!callee || call.is_last)
            break;
    }
    uint64_t alias = method_names_add(names->names, name, 1);
    free(name);
    return alias;
}

uint64_t jit_names_alias(struct jit_names *names, const struct jit_methods *all, struct jit_method *method,
                         uint64_t address)
{
    struct inlining *inlining = (struct inlining *)map_get(&names->inlining, method->alias);
    bool is_new = !inlining;
    if (is_new) {
        inlining = NEW(struct inlining);
        method->alias = method_names_add(names->names, method->name, method->size);
        map_put(&names->inlining, method->alias, (uintptr_t)inlining);
    }
    if (is_new || (inlining->failed_ns && inlining->failed_ns != jit_methods_watch(all)->confirmed_ns))
        read_inlining(names, all, method, inlining);

    uint32_t offset = address - method->start;
    const struct art_stop *stop = art_stack_maps_find(&inlining->maps, offset);
    if (!stop)
        return (inlining->elsewhere ? inlining->elsewhere : method->alias) + offset;
    VEC_EXTEND_TO(&inlining->aliases, stop->call);
    uint64_t *alias = &inlining->aliases.items[stop->call];
    if (!*alias)
        *alias = name_chain(names, method, inlining, stop->call);
    return *alias;
}

void jit_names_free(struct jit_names *names)
{
    MAP_EACH (struct inlining, inlining, &names->inlining)
        clear(inlining);
    map_free_with_values(&names->inlining);
    art_method_names_free(&names->callees);
}
