#include "client/formats/perf_data/perf_data_code.h"

#include "client/formats/perf_data/perf_data_machine.h"
#include "client/formats/perfd/perfd_terms.h"
#include "client/load/naming/build_id.h"
#include "client/load/naming/symbol_files.h"
#include "common/symbols/debug_file.h"
#include "common/symbols/elf_symbols.h"

#define KIND(name) PERFD__LIBRARY_KIND__LIBRARY_KIND_##name

enum {
    MAX_ANCESTORS = 32
};

// What this machine has for one home of code. Each part is loaded when it is first needed.
struct home {
    const struct perf_code *code;
    struct build_id_text build_id;
    uint32_t library;
    struct id_table stack_frames; // by perf_mapping_offset
    bool searched;
    struct error missing; // why the search found nothing; else its message is empty
    const struct elf_image *image;
    struct elf_image *own_image; // that one, unless it is from --symbols
    struct elf_symbols *symbols;
    struct unwind_table *table;
    struct kernel_symbols *kernel;
    struct jit_map *jit;
};

struct code_names {
    struct builder *builder;
    const struct replay *replay;
    struct symbol_files *files;
    struct this_machine machine;
    VEC(struct home *) homes; // by the code's number; NULL until it is in a stack
    id_list stack_frames;     // the profile's, for each id in a home's table
};

struct code_names *code_names_new(struct builder *builder, const struct replay *replay,
                                  struct symbol_files *files, int fd)
{
    struct code_names *names = NEW(struct code_names);
    *names = (struct code_names){.builder = builder,
                                 .replay = replay,
                                 .files = files,
                                 .machine = this_machine_compare(replay->data, fd)};
    return names;
}

static void open_file(const struct code_names *names, struct home *home)
{
    home->image = symbol_files_find(names->files, home->code->path, home->build_id.text, FOR_UNWINDING);
    if (!home->image)
        home->image = home->own_image = this_machine_open(names->machine, home->code, &home->missing);
    if (home->own_image)
        debug_file_attach(home->own_image, "", home->code->path);
    if (home->own_image && elf_image_debug_objection(home->own_image))
        builder_note(names->builder, elf_image_debug_objection(home->own_image), false);
    if (home->image && elf_image_holder_of(home->image, ELF_SYMBOLS))
        builder_has_symbol_table(names->builder, home->library);
    if (home->image) {
        builder_address_bias(names->builder, home->library, elf_image_code_bias(home->image));
    } else if (!home->code->listed) {
        // Only the file itself says at which address an offset is: a debug file's segments have moved.
        builder_lacks_addresses(names->builder, home->library);
        const struct elf_image *debug =
            symbol_files_find(names->files, home->code->path, home->build_id.text, FOR_NAMES);
        if (debug)
            error_set(&home->missing, ERROR_NOT_FOUND,
                      "%s has no code, so a perf.data also needs %s itself, stripped or not",
                      elf_image_name(debug), home->code->path);
    }
}

static void search(const struct code_names *names, struct home *home)
{
    const struct perf_code *code = home->code;
    if (home->searched)
        return;
    home->searched = true;
    if (code->kind == KIND(JIT))
        home->jit = this_machine_perf_map(names->machine, code);
    else if (code->kind == KIND(KERNEL))
        home->kernel =
            this_machine_kernel(names->machine, code, names->replay->tasks.kernel_text, &home->missing);
    else if (code->kind == KIND(ELF))
        open_file(names, home);
    if (home->kernel || home->image)
        *home->missing.message = '\0';
}

static void note_problem(const struct code_names *names, const struct home *home, const char *problem)
{
    if (problem && *problem)
        builder_library(names->builder, home->code->label, code_kind_of(home->code->kind), problem);
}

static void note_missing(const struct code_names *names, struct home *home)
{
    if (!*home->missing.message)
        return;
    bool is_file = home->code->kind == KIND(ELF) && home->code->path[0] == '/';
    char *problem =
        xasprintf("%s%s%s", home->missing.message, is_file ? "; give --symbols a folder that has it" : "",
                  is_file && !*home->build_id.text ? " at that path" : "");
    note_problem(names, home, problem);
    free(problem);
    *home->missing.message = '\0';
}

static struct home *home_of(struct code_names *names, const struct perf_code *code)
{
    VEC_EXTEND_TO(&names->homes, code->number);
    struct home **home = &names->homes.items[code->number];
    if (!*home) {
        *home = NEW(struct home);
        (*home)->code = code;
        (*home)->library = builder_library(names->builder, code->label, code_kind_of(code->kind), "");
        (*home)->build_id = build_id_format(code->build_id, code->build_id_size);
        builder_build_id(names->builder, (*home)->library, code->build_id, perf_code_build_id_size(code));
        builder_address_bias(names->builder, (*home)->library, perf_code_bias(code));
    }
    return *home;
}

// Leaves in `address` what the profile calls the frame's.
static struct symbol find_symbol(const struct code_names *names, struct home *home, struct replay_frame frame,
                                 uint64_t *address)
{
    *address = perf_mapping_address(frame.mapping, frame.address);
    const struct symbol *found = symbol_table_find(&home->code->symbols, *address);
    if (found)
        return *found;

    search(names, home);
    if (!home->code->listed)
        note_missing(names, home);
    if (home->kernel)
        return kernel_symbols_find(home->kernel, *address);
    if (!home->image ||
        !elf_image_address(home->image, perf_mapping_offset(frame.mapping, frame.address), address))
        return (struct symbol){.address = *address, .name = ""};
    if (!home->symbols) {
        home->symbols = elf_symbols_load(home->image);
        note_problem(names, home, elf_image_damage(home->image));
        note_problem(names, home, elf_symbols_damage(home->symbols));
    }
    return elf_symbols_find(home->symbols, *address);
}

// Nothing says when a line was written, so the code is any that the process or an ancestor had there. It is
// shown in the nearest map that has one.
static uint32_t add_generated_function(struct code_names *names, const struct perf_code *code,
                                       uint64_t address)
{
    struct jit_candidates found = {0};
    uint32_t library = home_of(names, code)->library;
    for (unsigned depth = 0; code && depth < MAX_ANCESTORS; code = code->forked_from, depth++) {
        struct home *home = home_of(names, code);
        search(names, home);
        bool had_none = !found.count;
        if (home->jit)
            jit_map_name_address(home->jit, address, &found);
        library = had_none && found.count ? home->library : library;
    }
    if (found.count > 1)
        builder_note(names->builder, JIT_CANDIDATES_NOTE, false);
    char *name = jit_candidates_join(&found);
    uint32_t function = builder_function(names->builder, library, name, address);
    free(name);
    return function;
}

static uint32_t add_stack_frame(struct code_names *names, struct home *home, struct replay_frame frame)
{
    uint64_t address = frame.address;
    if (home->code->pid && !symbol_table_find(&home->code->symbols, address))
        return builder_stack_frame(names->builder, add_generated_function(names, home->code, address),
                                   address);
    struct symbol symbol = find_symbol(names, home, frame, &address);
    char *source = home->symbols ? elf_symbols_source(home->symbols, symbol) : NULL;
    uint32_t function =
        builder_static_function(names->builder, home->library, symbol.name, source, symbol.address);
    free(source);
    return builder_stack_frame(names->builder, function, address);
}

uint32_t code_names_stack_frame(struct code_names *names, struct replay_frame frame)
{
    struct home *home = home_of(names, frame.mapping->code);
    uint32_t id = id_table_intern(&home->stack_frames, perf_mapping_offset(frame.mapping, frame.address),
                                  names->stack_frames.count);
    if (id == names->stack_frames.count) {
        uint32_t added = add_stack_frame(names, home, frame);
        VEC_PUSH(&names->stack_frames, added);
    }
    return names->stack_frames.items[id];
}

const struct unwind_rule *code_names_rule(struct code_names *names, struct replay_frame frame)
{
    struct home *home = home_of(names, frame.mapping->code);
    if (!home->table) {
        search(names, home);
        note_missing(names, home);
        if (!home->image)
            return &rule_none;
        home->table = unwind_table_load(home->image);
        note_problem(names, home, unwind_table_damage(home->table));
    }
    return &unwind_table_find(home->table, perf_mapping_offset(frame.mapping, frame.address))->rule;
}

void code_names_free(struct code_names *names)
{
    VEC_EACH (place, &names->homes) {
        struct home *home = *place;
        if (!home)
            continue;
        id_table_free(&home->stack_frames);
        unwind_table_free(home->table);
        elf_symbols_free(home->symbols);
        elf_image_close(home->own_image);
        kernel_symbols_free(home->kernel);
        jit_map_free(home->jit);
        free(home);
    }
    VEC_FREE(&names->homes);
    VEC_FREE(&names->stack_frames);
    free(names);
}
