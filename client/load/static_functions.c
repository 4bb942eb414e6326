#include "client/load/static_functions.h"

#include "client/text/names.h"
#include "common/base/text.h"

// The result lasts as long as the profile.
static const char *plain_name(struct builder *builder, const char *name)
{
    char *copy = xstrndup(name, name_without_source(name));
    const char *plain = builder_text(builder, copy);
    free(copy);
    return plain;
}

static uint32_t count_definition(struct static_functions *statics, struct builder *builder,
                                 struct profile_function function, const char *file)
{
    const uint64_t key[] = {function.library, text_key(plain_name(builder, function.name))};
    uint32_t id = key_table_intern(&statics->names, key, sizeof key);
    file = builder_text(builder, text_basename(file));
    if (id == statics->uses.count)
        VEC_PUSH(&statics->uses, (struct static_name){.file = file});
    statics->uses.items[id].needs_file |= statics->uses.items[id].file != file;
    return id;
}

uint32_t static_functions_add(struct static_functions *statics, struct builder *builder,
                              const struct profile *profile, uint32_t function, const char *file)
{
    struct profile_function given = profile->functions.items[function];
    uint32_t name = count_definition(statics, builder, given, file);
    uint32_t added = builder_static_function(builder, given.library, plain_name(builder, given.name),
                                             text_basename(file), 0);
    map_put(&statics->name_of_function, added, name + 1);
    return added;
}

void static_functions_note(struct static_functions *statics, struct builder *builder,
                           const struct profile *profile, uint32_t function, const char *file)
{
    struct profile_function given = profile->functions.items[function];
    uint32_t name = count_definition(statics, builder, given, file);
    statics->uses.items[name].needs_file |= given.name[name_without_source(given.name)] != '\0';
}

void static_functions_finish(struct static_functions *statics, struct builder *builder,
                             struct profile *profile)
{
    VEC_EACH (frame, &profile->stack_frames) {
        size_t name = map_get(&statics->name_of_function, frame->function);
        if (!name || statics->uses.items[name - 1].needs_file)
            continue;
        struct profile_function function = profile->functions.items[frame->function];
        frame->function = builder_function(builder, function.library, plain_name(builder, function.name), 0);
    }
}

void static_functions_free(struct static_functions *statics)
{
    key_table_free(&statics->names);
    VEC_FREE(&statics->uses);
    map_free(&statics->name_of_function);
}
