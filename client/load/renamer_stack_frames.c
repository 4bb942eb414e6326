#include "client/load/naming/jit_owners.h"
#include "client/load/naming/proguard.h"
#include "client/load/naming/source_text.h"
#include "client/load/naming/symbol_files.h"
#include "client/load/renamer_parts.h"
#include "common/base/text.h"
#include "common/recording/inlined_names.h"
#include "common/symbols/art_descriptor.h"

// A library without a build id may be one that the device could not read, whose addresses are offsets.
static const struct elf_image *find_file(const struct renamer *renamer, const struct profile_library *library)
{
    if (library->kind != CODE_FILE || (!*library->build_id && *library->problem))
        return NULL;
    const struct elf_image *image =
        symbol_files_find(renamer->naming.files, library->path, library->build_id, FOR_NAMES);
    return image && symbol_file_has_id(image, library->build_id) ? image : NULL;
}

void renamer_leave_alone(struct renamer *renamer, uint32_t library)
{
    VEC_EXTEND_TO(&renamer->libraries, library);
    renamer->libraries.items[library].left_alone = true;
}

static const struct library_names *names_of(struct renamer *renamer, uint32_t id)
{
    VEC_EXTEND_TO(&renamer->libraries, id);
    struct library_names *names = &renamer->libraries.items[id];
    struct profile_library *library = &renamer->profile->libraries.items[id];
    if (!names->known) {
        const struct elf_image *image = names->left_alone ? NULL : find_file(renamer, library);
        names->known = true;
        names->home = java_home_of(library);
        names->is_runtime = art_is_library(library->base_name);
        if (!image)
            return names;
        names->symbols = elf_symbols_load(image);
        names->lines = source_lines_open(image);
        library->has_symbol_table |= elf_image_holder_of(image, ELF_SYMBOLS) != NULL;
        library->lines = names->lines ? LINES_READ
                         : elf_image_debug_link(image, &(uint32_t){0}) && !elf_image_debug_file(image)
                             ? LINES_IN_MISSING_FILE
                             : LINES_NOT_IN_FILE;
        // Nobody expects more of a copy at the device's own path.
        if (symbol_file_is_stripped(image) && !text_ends_with(elf_image_name(image), library->path))
            names->stripped_file = elf_image_name(image);
    }
    return names;
}

static const char *map_id_of(const struct renamer *renamer, const struct profile_function *method)
{
    const struct profile_library *library = &renamer->profile->libraries.items[method->library];
    if (java_home_of(library) == JAVA_JIT)
        return jit_owners_map_id(renamer->naming.jit_owners, method->name);
    return library->map_id ? library->map_id : "";
}

static uint32_t restore_method(struct renamer *renamer, uint32_t id)
{
    struct profile_function function = renamer->profile->functions.items[id];
    if (!renamer->naming.proguard || !function.named)
        return id;
    if (!map_get(&renamer->restored, id)) {
        char *name = proguard_restore(renamer->naming.proguard, function.name, map_id_of(renamer, &function));
        map_put(&renamer->restored, id,
                1 + (name ? builder_function(renamer->builder, function.library, name, 0) : id));
        free(name);
    }
    return map_get(&renamer->restored, id) - 1;
}

static void show_stack_frame(struct renamer *renamer, uint32_t function, uint64_t address,
                             const struct source_place *place)
{
    uint32_t id = builder_stack_frame(renamer->builder, function, address);
    VEC_PUSH(&renamer->shown_stack_frames, id);
    if (!place || !*place->file)
        return;
    char *path = source_path_join(place->folder, place->file);
    struct stack_frame *frame = &renamer->profile->stack_frames.items[id];
    frame->source = builder_text(renamer->builder, text_repair_utf8(path));
    frame->line = place->line;
    free(path);
}

static uint32_t name_from_file(struct renamer *renamer, struct stack_frame frame, struct library_names names)
{
    uint32_t library = renamer->profile->functions.items[frame.function].library;
    struct symbol symbol = elf_symbols_find(names.symbols, frame.address);
    const char *name = !*symbol.name && renamer->places.count ? renamer->places.items[0].symbol : symbol.name;
    if (!*name && names.stripped_file)
        builder_note(renamer->builder, NOTE_PLAIN, "%s has the recorded build id, but is stripped too",
                     names.stripped_file);
    if (!*name)
        return frame.function;
    char *source = elf_symbols_source(names.symbols, symbol);
    uint32_t function = builder_static_function(renamer->builder, library, name, source, frame.address);
    free(source);
    return function;
}

// Returns the function that holds the frame's code.
static uint32_t show_stack_frames(struct renamer *renamer, struct stack_frame frame,
                                  struct library_names names)
{
    struct profile_function function = renamer->profile->functions.items[frame.function];
    source_place_list *places = &renamer->places;
    places->count = 0;
    if (names.lines)
        source_lines_find(names.lines, frame.address, places);
    if (!function.named && names.symbols)
        frame.function = name_from_file(renamer, frame, names);
    if (names.home != NOT_JAVA)
        frame.function = restore_method(renamer, frame.function);
    else if (places->count)
        frame.function = static_functions_place(renamer, frame.function, places->items, false);

    show_stack_frame(renamer, frame.function, frame.address, places->count ? places->items : NULL);
    for (size_t i = 1; i < places->count; i++) {
        const struct source_place *place = &places->items[i];
        if (!*place->symbol)
            continue;
        uint32_t inlined = builder_function(renamer->builder, function.library, place->symbol, 0);
        if (names.home == NOT_JAVA)
            inlined = static_functions_place(renamer, inlined, place, true);
        show_stack_frame(renamer, inlined, frame.address, place);
    }
    return frame.function;
}

// Shows the method whose name starts `text`, and returns its function.
static uint32_t show_jit_method(struct renamer *renamer, struct stack_frame frame, const char *text,
                                size_t length)
{
    char *name = xstrndup(text, length);
    uint32_t library = renamer->profile->functions.items[frame.function].library;
    uint32_t function = restore_method(renamer, builder_function(renamer->builder, library, name, 0));
    show_stack_frame(renamer, function, frame.address, NULL);
    free(name);
    return function;
}

// For a name that tells what was inlined. Returns the function that holds the frame's code.
static uint32_t show_inlined_methods(struct renamer *renamer, struct stack_frame frame, const char *name)
{
    const char *list = strstr(name, INLINED_SOMEWHERE), *end = list ? list : strstr(name, INLINED_CALL);
    uint32_t outer = show_jit_method(renamer, frame, name, end - name);
    if (list)
        renamer->profile->functions.items[outer].inlined = list + strlen(INLINED_SOMEWHERE);
    while (!list && end) {
        name = end + strlen(INLINED_CALL);
        end = strstr(name, INLINED_CALL);
        show_jit_method(renamer, frame, name, end ? (size_t)(end - name) : strlen(name));
    }
    return outer;
}

static enum role role_of(const struct profile *profile, const struct profile_function *function,
                         const struct library_names *names)
{
    if (text_ends_with(function->name, "jni_trampoline"))
        return ROLE_TRAMPOLINE;
    if (names->home == JAVA_JIT)
        return ROLE_JIT;
    // An APK is also the home of a native library that could not be read.
    const struct profile_library *library = &profile->libraries.items[function->library];
    if (names->home == JAVA_BYTECODE &&
        (function->named || library->kind == CODE_DEX || !text_ends_with(library->path, ".apk")))
        return ROLE_INTERPRETED;
    return names->is_runtime ? ROLE_RUNTIME : ROLE_OTHER;
}

struct renamed_stack_frame renamer_stack_frame(struct renamer *renamer, uint32_t id)
{
    VEC_EXTEND_TO(&renamer->stack_frames, id);
    if (renamer->stack_frames.items[id].count)
        return renamer->stack_frames.items[id];
    const struct profile *profile = renamer->profile;
    struct stack_frame frame = profile->stack_frames.items[id];
    uint32_t library = profile->functions.items[frame.function].library;
    struct library_names names = *names_of(renamer, library);
    if (names.left_alone || profile->libraries.items[library].has_several_builds) {
        names.symbols = NULL;
        names.lines = NULL;
    }

    size_t first = renamer->shown_stack_frames.count;
    uint32_t function = frame.function;
    const char *name = profile->functions.items[function].name;
    if (names.home == JAVA_JIT && (strstr(name, INLINED_CALL) || strstr(name, INLINED_SOMEWHERE)))
        function = show_inlined_methods(renamer, frame, name);
    else if (names.symbols || (names.home != NOT_JAVA && renamer->naming.proguard))
        function = show_stack_frames(renamer, frame, names);
    else
        VEC_PUSH(&renamer->shown_stack_frames, id);
    enum role role = renamer->naming.show_art_frames
                         ? ROLE_OTHER
                         : role_of(profile, &profile->functions.items[function], &names);
    return renamer->stack_frames.items[id] =
               (struct renamed_stack_frame){first, renamer->shown_stack_frames.count - first, role};
}

static void note_damaged_lines(struct renamer *renamer)
{
    for (size_t id = 0; id < renamer->libraries.count; id++) {
        const struct source_lines *lines = renamer->libraries.items[id].lines;
        if (!lines || !source_lines_damage(lines))
            continue;
        symbol_files_add_note(renamer->naming.files, source_lines_damage(lines));
        renamer->profile->libraries.items[id].lines = LINES_DAMAGED;
    }
}

void renamer_finish(struct renamer *renamer)
{
    static_functions_finish(renamer);
    note_damaged_lines(renamer);
    if (!renamer->naming.show_art_frames)
        java_merge_methods(renamer->profile);
    if (renamer->naming.proguard)
        VEC_EACH (note, proguard_notes(renamer->naming.proguard))
            builder_note(renamer->builder, NOTE_PLAIN, "%s", *note);
    if (!renamer->naming.files)
        return;
    VEC_EACH (note, symbol_files_notes(renamer->naming.files))
        builder_note(renamer->builder, NOTE_CAVEAT, "%s", *note);
    VEC_EACH (library, &renamer->profile->libraries)
        if (library->has_several_builds)
            builder_note(renamer->builder, NOTE_PLAIN,
                         "%s was recorded with more than one build id, so no symbol file was used for it "
                         "from the second on",
                         library->path);
}
