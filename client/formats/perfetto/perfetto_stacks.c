#include "client/formats/perfetto/perfetto_stacks.h"

#include "client/formats/perfd/perfd_terms.h"
#include "client/load/naming/build_id.h"
#include "client/load/naming/proguard.h"
#include "client/load/naming/symbol_files.h"
#include "client/model/java.h"
#include "common/base/text.h"

// An interned stack's memo is this, or the pair of its ending and its id plus 1.
#define MEMO_LOST UINT64_MAX

enum {
    MAX_INLINED = 64 // at one address
};

// Its texts are the profile's.
struct recorded_frame {
    const char *function, *source;
    uint64_t address;
    uint32_t line, library;
    const char *build; // see build_of
};

struct appended_line {
    const char *function, *source;
    uint32_t line;
    uint32_t inlined; // the one that was inlined into this, or NOBODY
};

struct package_renamings {
    VEC(char) text; // as a mapping.txt
    struct proguard *proguard;
};

struct perfetto_stacks {
    struct builder *builder;
    struct naming naming;
    struct key_table frames; // each key is a recorded_frame
    struct id_table stack_ids;
    VEC(struct profile_stack) stacks; // of those frames
    perfetto_frame_list listed;

    struct key_table addresses; // a build, and an address in it
    id_list outermost_lines;    // by those
    VEC(struct appended_line) lines;
    struct key_table packages;
    VEC(struct package_renamings) renamings; // by package

    struct map named; // the profile's stack plus 1, by a recorded stack and a package
    id_list unnamed;
};

struct perfetto_stacks *perfetto_stacks_new(struct builder *builder, struct naming naming)
{
    struct perfetto_stacks *stacks = NEW_WITH(struct perfetto_stacks, .builder = builder, .naming = naming);
    VEC_PUSH(&stacks->stacks, (struct profile_stack){0});
    return stacks;
}

// What tells one file from another: its build id, or else its path.
static const char *build_of(struct perfetto_stacks *stacks, struct bytes build_id, const char *path)
{
    return builder_text(stacks->builder,
                        build_id.left ? build_id_format(build_id.next, build_id.left).text : path);
}

static uint32_t add_frame(struct perfetto_stacks *stacks, struct perfetto_frame frame,
                          const struct perfetto_sequence *sequence)
{
    struct builder *builder = stacks->builder;
    struct perfetto_mapping mapping = {.path = ""};
    if (frame.mapping)
        perfetto_read_mapping(sequence, frame.mapping, &mapping);
    struct perfetto_library home = perfetto_library_of(&mapping, frame);
    uint32_t library = builder_library(builder, home.path, code_kind_of(home.kind), "", false);
    struct profile_library *facts = &builder_profile(builder)->libraries.items[library];
    if (facts->kind == CODE_FILE) {
        facts->address_bias = mapping.bias;
        builder_build_id(builder, library, mapping.build_id.next, mapping.build_id.left);
    }
    const struct recorded_frame recorded = {builder_text(builder, frame.function),
                                            builder_text(builder, frame.source),
                                            frame.address,
                                            frame.line,
                                            library,
                                            build_of(stacks, mapping.build_id, mapping.path)};
    return key_table_intern(&stacks->frames, &recorded, sizeof recorded);
}

static uint32_t push(struct perfetto_stacks *stacks, uint32_t caller, uint32_t frame)
{
    uint32_t id = id_table_intern(&stacks->stack_ids, map_pair(caller, frame), stacks->stacks.count);
    if (id == stacks->stacks.count)
        VEC_PUSH(&stacks->stacks, (struct profile_stack){caller, frame});
    return id;
}

static uint64_t add_callstack(struct perfetto_stacks *stacks, const struct perfetto_sequence *sequence,
                              const struct perfetto_interned *callstack)
{
    perfetto_frame_list *listed = &stacks->listed;
    if (!perfetto_list_frames(sequence, callstack, listed))
        return MEMO_LOST;
    bool is_too_deep = listed->count > PROFILE_MAX_DEPTH;
    uint32_t stack = EMPTY_STACK;
    size_t first = is_too_deep ? listed->count - PROFILE_MAX_DEPTH
                               : listed->count && perfetto_frame_is_error(sequence, listed->items[0]);
    for (size_t i = first; i < listed->count; i++) {
        struct perfetto_interned *entry = listed->items[i];
        if (!entry->memo)
            entry->memo = 1 + add_frame(stacks, perfetto_read_frame(sequence, entry), sequence);
        stack = push(stacks, stack, entry->memo - 1);
    }
    return map_pair(is_too_deep            ? ENDING_TOO_DEEP
                    : first                ? ENDING_PERFETTO
                    : stack == EMPTY_STACK ? ENDING_NOT_RECORDED
                                           : ENDING_WHOLE,
                    stack + 1);
}

uint32_t perfetto_stacks_add(struct perfetto_stacks *stacks, const struct perfetto_sequence *sequence,
                             struct perfetto_interned *callstack, enum stack_ending *ending)
{
    *ending = ENDING_NOT_RECORDED;
    if (!callstack)
        return EMPTY_STACK;
    if (!callstack->memo)
        callstack->memo = add_callstack(stacks, sequence, callstack);
    if (callstack->memo == MEMO_LOST)
        return NO_STACK;
    *ending = callstack->memo >> 32;
    return (uint32_t)callstack->memo - 1;
}

static uint32_t *outermost_line(struct perfetto_stacks *stacks, const char *build, uint64_t address)
{
    const uint64_t key[] = {text_key(build), address};
    uint32_t id = key_table_intern(&stacks->addresses, key, sizeof key);
    if (id == stacks->outermost_lines.count)
        VEC_PUSH(&stacks->outermost_lines, NOBODY);
    return &stacks->outermost_lines.items[id];
}

void perfetto_stacks_add_symbol(struct perfetto_stacks *stacks, const struct perfetto_symbol *symbol)
{
    // llvm-symbolizer's word for what it does not know.
    if (!*symbol->function || strcmp(symbol->function, "??") == 0)
        return;
    const char *source = strcmp(symbol->source, "??") == 0 ? "" : symbol->source;
    uint32_t *outermost =
        outermost_line(stacks, build_of(stacks, symbol->build_id, symbol->path), symbol->address);
    VEC_PUSH(&stacks->lines, (struct appended_line){builder_text(stacks->builder, symbol->function),
                                                    builder_text(stacks->builder, source), symbol->line,
                                                    symbol->is_first ? NOBODY : *outermost});
    *outermost = stacks->lines.count - 1;
}

void perfetto_stacks_add_renaming(struct perfetto_stacks *stacks, const struct perfetto_renaming *renaming)
{
    uint32_t id = key_table_intern_text(&stacks->packages, renaming->package);
    VEC_EXTEND_TO(&stacks->renamings, id);
    // Methods with one range of lines were inlined into the last of them, which a line of the call says.
    char *line = renaming->is_class ? xasprintf("%s -> %s:\n", renaming->original, renaming->renamed)
                 : renaming->last_line
                     ? xasprintf("%u:%u:void %s():0 -> %s\n", renaming->first_line, renaming->last_line,
                                 renaming->original, renaming->renamed)
                     : xasprintf("void %s() -> %s\n", renaming->original, renaming->renamed);
    struct package_renamings *package = &stacks->renamings.items[id];
    size_t length = strlen(line);
    memcpy(VEC_RESERVE(&package->text, length + 1) + package->text.count, line, length + 1);
    package->text.count += length;
    free(line);
}

// NOBODY if the trace has no renamings for it.
static uint32_t find_package(struct perfetto_stacks *stacks, const char *name, size_t length)
{
    uint32_t id = stacks->renamings.count ? key_table_intern(&stacks->packages, name, length) : NOBODY;
    return id < stacks->renamings.count ? id : NOBODY;
}

// An app's code is in a folder "/data/app/[~~RANDOM/]PACKAGE-RANDOM". Other code is taken to be its
// process's.
static struct proguard *renamings_for(struct perfetto_stacks *stacks, const char *path, uint32_t package)
{
    const char *folder = strstr(path, "/data/app/");
    if (folder) {
        folder += strlen("/data/app/");
        folder = text_starts_with(folder, "~~") && strchr(folder, '/') ? strchr(folder, '/') + 1 : folder;
        package = find_package(stacks, folder, strcspn(folder, "-/"));
    }
    if (package == NOBODY || stacks->naming.proguard)
        return NULL;
    struct package_renamings *renamings = &stacks->renamings.items[package];
    struct error error;
    if (!renamings->proguard) {
        renamings->proguard = proguard_new();
        if (!proguard_add_text(renamings->proguard, renamings->text.items, "the trace's own mapping", &error))
            builder_note(stacks->builder, NOTE_CAVEAT, "%s; it was not used", error.message);
        renamings->text.items = NULL;
    }
    return renamings->proguard;
}

static uint32_t push_named(struct perfetto_stacks *stacks, uint32_t stack, const struct recorded_frame *frame,
                           struct appended_line line)
{
    struct builder *builder = stacks->builder;
    struct profile *profile = builder_profile(builder);
    uint32_t id = builder_stack_frame(
        builder, builder_function(builder, frame->library, line.function, frame->address), frame->address);
    if (*line.source) {
        char *source = text_repair_utf8(xstrdup(line.source));
        profile->stack_frames.items[id].source = builder_text(builder, source);
        profile->stack_frames.items[id].line = line.line;
        profile->libraries.items[frame->library].lines = LINES_READ;
        free(source);
    }
    return builder_stack(builder, stack, id);
}

// A symbol file gives the same inlined functions again, so the two are not both used.
static bool has_symbol_file(const struct perfetto_stacks *stacks, const struct profile_library *library)
{
    const struct elf_image *image =
        symbol_files_find(stacks->naming.files, library->path, library->build_id, FOR_NAMES);
    return image && !symbol_file_is_stripped(image);
}

static uint32_t name_frame(struct perfetto_stacks *stacks, uint32_t stack, uint32_t id, uint32_t package)
{
    struct recorded_frame frame;
    memcpy(&frame, key_table_text(&stacks->frames, id), sizeof frame);
    const struct profile_library *library = &builder_profile(stacks->builder)->libraries.items[frame.library];
    uint32_t line = stacks->lines.count ? *outermost_line(stacks, frame.build, frame.address) : NOBODY;
    if (line != NOBODY && !has_symbol_file(stacks, library)) {
        for (size_t depth = 0; line != NOBODY && depth < MAX_INLINED;
             line = stacks->lines.items[line].inlined, depth++)
            stack = push_named(stacks, stack, &frame, stacks->lines.items[line]);
        return stack;
    }
    struct proguard *proguard = stacks->renamings.count && java_home_of(library) != NOT_JAVA
                                    ? renamings_for(stacks, library->path, package)
                                    : NULL;
    char *bare = proguard ? java_bare_name(frame.function) : NULL,
         *restored = bare ? proguard_restore(proguard, bare, "") : NULL;
    stack = push_named(
        stacks, stack, &frame,
        (struct appended_line){restored ? restored : frame.function, frame.source, frame.line, NOBODY});
    free(restored);
    free(bare);
    return stack;
}

uint32_t perfetto_stacks_name(struct perfetto_stacks *stacks, uint32_t id, const char *process_name)
{
    if (id == EMPTY_STACK)
        id = push(stacks, id, add_frame(stacks, (struct perfetto_frame){"", .source = ""}, NULL));
    uint32_t package = find_package(stacks, process_name, strcspn(process_name, ":"));
    for (; id != EMPTY_STACK && !map_get(&stacks->named, map_pair(id, package));
         id = stacks->stacks.items[id].caller)
        VEC_PUSH(&stacks->unnamed, id);
    uint32_t stack = id == EMPTY_STACK ? EMPTY_STACK : map_get(&stacks->named, map_pair(id, package)) - 1;
    while (stacks->unnamed.count) {
        id = stacks->unnamed.items[--stacks->unnamed.count];
        stack = name_frame(stacks, stack, stacks->stacks.items[id].frame, package);
        map_put(&stacks->named, map_pair(id, package), stack + 1);
    }
    return stack;
}

void perfetto_stacks_free(struct perfetto_stacks *stacks)
{
    key_table_free(&stacks->frames);
    id_table_free(&stacks->stack_ids);
    VEC_FREE(&stacks->stacks);
    VEC_FREE(&stacks->listed);
    key_table_free(&stacks->addresses);
    VEC_FREE(&stacks->outermost_lines);
    VEC_FREE(&stacks->lines);
    key_table_free(&stacks->packages);
    VEC_EACH (package, &stacks->renamings) {
        VEC_FREE(&package->text);
        proguard_free(package->proguard);
    }
    VEC_FREE(&stacks->renamings);
    map_free(&stacks->named);
    VEC_FREE(&stacks->unnamed);
    free(stacks);
}
