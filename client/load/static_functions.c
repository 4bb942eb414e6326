// Static functions as DWARF knows them: by the file that defines them. So two that were inlined from two
// files stay apart, and the copies of a header's function are one. Whether a name needs its file is known
// only at the end.
#include "client/load/renamer_parts.h"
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

uint32_t static_functions_place(struct renamer *renamer, uint32_t id, const struct source_place *place,
                                bool is_inlined)
{
    struct profile_function function = renamer->profile->functions.items[id];
    if (!place->static_in || !function.named)
        return id;
    const char *plain = plain_name(renamer->builder, function.name);
    const char *file = builder_text(renamer->builder, text_basename(place->static_in));
    const uint64_t key[] = {function.library, text_key(plain)};
    uint32_t name = key_table_intern(&renamer->static_keys, key, sizeof key);
    if (name == renamer->static_names.count)
        VEC_PUSH(&renamer->static_names, (struct static_name){.file = file});
    struct static_name *known = &renamer->static_names.items[name];
    known->needs_file |= known->file != file;

    // A symbol table takes each copy of a header's function for another function.
    bool has_source = function.name[name_without_source(function.name)];
    if (is_inlined || (place->is_from_header && has_source)) {
        id = builder_static_function(renamer->builder, function.library, plain, file, 0);
        map_put(&renamer->static_name_of, id, name + 1);
    } else {
        known->needs_file |= has_source;
    }
    return id;
}

void static_functions_finish(struct renamer *renamer)
{
    VEC_EACH (frame, &renamer->profile->stack_frames) {
        size_t name = map_get(&renamer->static_name_of, frame->function);
        if (!name || renamer->static_names.items[name - 1].needs_file)
            continue;
        struct profile_function function = renamer->profile->functions.items[frame->function];
        frame->function = builder_function(renamer->builder, function.library,
                                           plain_name(renamer->builder, function.name), 0);
    }
}
