#include "client/naming/renamer.h"

#include "client/naming/java.h"
#include "client/naming/proguard.h"
#include "client/naming/source_lines.h"
#include "client/naming/static_functions.h"
#include "client/naming/symbol_files.h"
#include "client/profile/names.h"
#include "common/base/text.h"
#include "common/symbols/art_descriptor.h"
#include "common/symbols/elf_symbols.h"

enum role {
    ROLE_OTHER,
    ROLE_RUNTIME,    // ART's own code
    ROLE_TRAMPOLINE, // its way from Java into a native method
    ROLE_INTERPRETED,
    ROLE_JIT,
};

struct library_names {
    bool known, left_alone;
    enum java_home home;
    bool is_runtime;
    struct elf_symbols *symbols;
    struct source_lines *lines;
    const char *stripped_file; // the best that was found, if it is no better than the device's
};

// What a recorded frame is shown as: a run of `shown_frames`, outermost first.
struct renamed_frame {
    uint32_t first;
    uint16_t count; // 0 until it is worked out
    uint8_t role;
};

// A run of ART's frames is hidden if Java is at either end of it, as simpleperf has it. The inner end is not
// known until a callee comes, so a stack that ends in such a run is kept in both forms.
struct renamed_stack {
    uint32_t with_run, without_run;
    uint16_t depth; // at most
    bool known, run_follows_java;
    uint8_t role;          // of the last recorded frame
    bool in_native_method; // of ART's own, which `without_run` ends in
    bool in_interpreter;   // `without_run` ends in an interpreted method
};

struct renamer {
    struct builder *builder;
    struct profile *profile;
    struct naming naming;
    // By the ids of what was recorded.
    VEC(struct library_names) libraries;
    VEC(struct renamed_frame) frames;
    VEC(struct renamed_stack) stacks;
    id_list shown_frames;
    struct static_functions statics;
    struct map restored; // each Java function's id under its original name, plus 1

    id_list unknown_callers;
    // By recorded stack: what a sample of it shows, or 0. Each sample reads it, so it is kept small and
    // apart.
    id_list as_sampled;
    source_place_list places;
};

// Makes `vec` at least `needed` long, with zeros.
#define EXTEND(vec, needed)         \
    while ((vec)->count < (needed)) \
    VEC_PUSH(vec, (__typeof__(*(vec)->items)){0})

struct renamer *renamer_new(struct builder *builder, struct profile *profile, struct naming naming)
{
    struct renamer *renamer = NEW(struct renamer);
    *renamer = (struct renamer){.builder = builder, .profile = profile, .naming = naming};
    VEC_PUSH(&renamer->stacks, (struct renamed_stack){.known = true});
    return renamer;
}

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
    EXTEND(&renamer->libraries, library + 1);
    renamer->libraries.items[library].left_alone = true;
}

static const struct library_names *names_of(struct renamer *renamer, uint32_t id)
{
    EXTEND(&renamer->libraries, id + 1);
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

static uint32_t restore_method(struct renamer *renamer, uint32_t id)
{
    struct profile_function function = renamer->profile->functions.items[id];
    if (!renamer->naming.proguard || !function.named)
        return id;
    if (!map_get(&renamer->restored, id)) {
        char *name = proguard_restore(renamer->naming.proguard, function.name);
        map_put(&renamer->restored, id,
                1 + (name ? builder_function(renamer->builder, function.library, name, 0) : id));
        free(name);
    }
    return map_get(&renamer->restored, id) - 1;
}

static void show_frame(struct renamer *renamer, uint32_t function, uint64_t address,
                       const struct source_place *place)
{
    uint32_t id = builder_frame(renamer->builder, function, address);
    VEC_PUSH(&renamer->shown_frames, id);
    if (!place || !*place->file)
        return;
    bool is_whole = place->file[0] == '/' || !*place->folder;
    char *path = xasprintf("%s%s%s", is_whole ? "" : place->folder, is_whole ? "" : "/", place->file);
    struct profile_frame *frame = &renamer->profile->frames.items[id];
    frame->source = builder_text(renamer->builder, text_repair_utf8(path));
    frame->line = place->line;
    free(path);
}

static void note_stripped(struct renamer *renamer, const char *path)
{
    char *note = xasprintf("%s has the recorded build id, but is stripped too", path);
    builder_note(renamer->builder, note, false);
    free(note);
}

static uint32_t name_from_file(struct renamer *renamer, struct profile_frame frame,
                               struct library_names names)
{
    uint32_t library = renamer->profile->functions.items[frame.function].library;
    struct symbol symbol = elf_symbols_find(names.symbols, frame.address);
    const char *name = !*symbol.name && renamer->places.count ? renamer->places.items[0].symbol : symbol.name;
    if (!*name && names.stripped_file)
        note_stripped(renamer, names.stripped_file);
    if (!*name)
        return frame.function;
    char *source = elf_symbols_source(names.symbols, symbol);
    uint32_t function = builder_static_function(renamer->builder, library, name, source, frame.address);
    free(source);
    return function;
}

// A symbol table takes each copy of a header's function for another function.
static uint32_t place_function(struct renamer *renamer, uint32_t function, const struct source_place *place,
                               bool is_inlined)
{
    const struct profile_function *known = &renamer->profile->functions.items[function];
    if (!place->static_in || !known->named)
        return function;
    if (is_inlined || (place->is_from_header && known->name[name_without_source(known->name)]))
        return static_functions_add(&renamer->statics, renamer->builder, renamer->profile, function,
                                    place->static_in);
    static_functions_note(&renamer->statics, renamer->builder, renamer->profile, function, place->static_in);
    return function;
}

// Returns the function that holds the frame's code.
static uint32_t show_frames(struct renamer *renamer, struct profile_frame frame, struct library_names names)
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
        frame.function = place_function(renamer, frame.function, places->items, false);

    show_frame(renamer, frame.function, frame.address, places->count ? places->items : NULL);
    for (size_t i = 1; i < places->count; i++) {
        const struct source_place *place = &places->items[i];
        if (!*place->symbol)
            continue;
        uint32_t inlined = builder_function(renamer->builder, function.library, place->symbol, 0);
        if (names.home == NOT_JAVA)
            inlined = place_function(renamer, inlined, place, true);
        show_frame(renamer, inlined, frame.address, place);
    }
    return frame.function;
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

static struct renamed_frame rename_frame(struct renamer *renamer, uint32_t id)
{
    EXTEND(&renamer->frames, id + 1);
    if (renamer->frames.items[id].count)
        return renamer->frames.items[id];
    const struct profile *profile = renamer->profile;
    struct profile_frame frame = profile->frames.items[id];
    uint32_t library = profile->functions.items[frame.function].library;
    struct library_names names = *names_of(renamer, library);
    if (names.left_alone || profile->libraries.items[library].has_several_builds) {
        names.symbols = NULL;
        names.lines = NULL;
    }

    size_t first = renamer->shown_frames.count;
    uint32_t function = frame.function;
    if (names.symbols || (names.home != NOT_JAVA && renamer->naming.proguard))
        function = show_frames(renamer, frame, names);
    else
        VEC_PUSH(&renamer->shown_frames, id);
    enum role role = renamer->naming.show_art_frames
                         ? ROLE_OTHER
                         : role_of(profile, &profile->functions.items[function], &names);
    return renamer->frames.items[id] =
               (struct renamed_frame){first, renamer->shown_frames.count - first, role};
}

static uint32_t shown_stack(const struct renamed_stack *stack)
{
    return stack->run_follows_java ? stack->without_run : stack->with_run;
}

// Most stacks are shown as they were recorded, and then need no look-up.
static uint32_t push(const struct renamer *renamer, uint32_t stack, struct renamed_frame frame,
                     uint32_t recorded)
{
    const uint32_t *frames = renamer->shown_frames.items + frame.first;
    struct profile_stack same = renamer->profile->stacks.items[recorded];
    if (frame.count == 1 && same.caller == stack && same.frame == frames[0])
        return recorded;
    for (size_t i = 0; i < frame.count; i++)
        stack = builder_stack(renamer->builder, stack, frames[i]);
    return stack;
}

// The interpreter enters a method's compiled code in the middle of a long loop. That is not a second call,
// so the compiled form takes the place of the interpreted one.
static bool continues_caller(const struct renamer *renamer, const struct renamed_stack *caller,
                             struct renamed_frame frame)
{
    const struct profile *profile = renamer->profile;
    uint32_t function = profile->frames.items[renamer->shown_frames.items[frame.first]].function;
    return frame.role == ROLE_JIT && caller->in_interpreter &&
           profile->functions.items[profile_function_of(profile, caller->without_run)].name ==
               profile->functions.items[function].name;
}

static struct renamed_stack rename_stack(struct renamer *renamer, uint32_t id)
{
    struct profile_stack recorded = renamer->profile->stacks.items[id];
    struct renamed_stack caller = renamer->stacks.items[recorded.caller], stack = caller;
    struct renamed_frame frame = rename_frame(renamer, recorded.frame);
    frame.count = MIN(frame.count, PROFILE_MAX_DEPTH - caller.depth);
    stack.depth += frame.count;
    stack.role = frame.role;

    if (frame.role == ROLE_RUNTIME || frame.role == ROLE_TRAMPOLINE) {
        if (!caller.run_follows_java)
            stack.with_run = push(renamer, caller.with_run, frame, id);
        // What a trampoline calls is a native method, even if ART has it.
        if (caller.role == ROLE_TRAMPOLINE) {
            stack.without_run = push(renamer, caller.without_run, frame, id);
            stack.in_interpreter = false;
            stack.in_native_method = true;
        }
        return stack;
    }
    stack.in_native_method = false;
    stack.run_follows_java = frame.role != ROLE_OTHER;
    stack.in_interpreter = frame.role == ROLE_INTERPRETED;
    uint32_t below = stack.run_follows_java ? caller.without_run : shown_stack(&caller);
    if (continues_caller(renamer, &caller, frame))
        below = renamer->profile->stacks.items[below].caller;
    stack.without_run = push(renamer, below, frame, id);
    stack.with_run = stack.without_run;
    return stack;
}

// Time in ART's own work, such as linking a class, is not the Java method's own. Where no native method
// stands for it, the function that was running does.
static uint32_t end_stack(struct renamer *renamer, uint32_t id)
{
    const struct profile *profile = renamer->profile;
    struct renamed_stack stack = renamer->stacks.items[id];
    if (stack.role != ROLE_RUNTIME || !stack.run_follows_java || stack.in_native_method ||
        stack.depth == PROFILE_MAX_DEPTH)
        return shown_stack(&stack);
    struct renamed_frame leaf = rename_frame(renamer, profile->stacks.items[id].frame);
    uint32_t function = profile->frames.items[renamer->shown_frames.items[leaf.first]].function;
    return java_only_runs_methods(&profile->functions.items[function])
               ? stack.without_run
               : push(renamer, stack.without_run, leaf, id);
}

uint32_t renamer_stack(struct renamer *renamer, uint32_t recorded)
{
    if (recorded < renamer->as_sampled.count && renamer->as_sampled.items[recorded])
        return renamer->as_sampled.items[recorded];
    EXTEND(&renamer->as_sampled, recorded + 1);
    EXTEND(&renamer->stacks, recorded + 1);
    id_list *unknown = &renamer->unknown_callers;
    for (uint32_t id = recorded; !renamer->stacks.items[id].known;
         id = renamer->profile->stacks.items[id].caller)
        VEC_PUSH(unknown, id);
    while (unknown->count) {
        uint32_t id = unknown->items[--unknown->count];
        renamer->stacks.items[id] = rename_stack(renamer, id);
    }
    return renamer->as_sampled.items[recorded] = end_stack(renamer, recorded);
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
    static_functions_finish(&renamer->statics, renamer->builder, renamer->profile);
    note_damaged_lines(renamer);
    if (!renamer->naming.show_art_frames)
        java_merge_methods(renamer->profile);
    if (renamer->naming.proguard)
        VEC_EACH (note, proguard_notes(renamer->naming.proguard))
            builder_note(renamer->builder, *note, false);
    if (!renamer->naming.files)
        return;
    VEC_EACH (note, symbol_files_notes(renamer->naming.files))
        builder_note(renamer->builder, *note, false);
    VEC_EACH (library, &renamer->profile->libraries) {
        if (!library->has_several_builds)
            continue;
        char *note =
            xasprintf("%s was recorded with more than one build id, so no symbol file was used for it "
                      "from the second on",
                      library->path);
        builder_note(renamer->builder, note, false);
        free(note);
    }
}

void renamer_free(struct renamer *renamer)
{
    VEC_EACH (names, &renamer->libraries) {
        elf_symbols_free(names->symbols);
        source_lines_close(names->lines);
    }
    VEC_FREE(&renamer->libraries);
    VEC_FREE(&renamer->frames);
    VEC_FREE(&renamer->stacks);
    VEC_FREE(&renamer->as_sampled);
    VEC_FREE(&renamer->shown_frames);
    VEC_FREE(&renamer->unknown_callers);
    VEC_FREE(&renamer->places);
    static_functions_free(&renamer->statics);
    map_free(&renamer->restored);
    free(renamer);
}
