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

// What this machine has for one file or mapping of code. Each part is loaded when it is first needed.
struct code_file {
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
    VEC(struct code_file *) code_files; // by the code's number; NULL until it is in a stack
    id_list stack_frames;               // the profile's, for each id in a file's table
};

struct code_names *code_names_new(struct builder *builder, const struct replay *replay,
                                  struct symbol_files *files, int fd)
{
    return NEW_WITH(struct code_names, .builder = builder, .replay = replay, .files = files,
                    .machine = this_machine_compare(replay->data, fd));
}

static void open_file(const struct code_names *names, struct code_file *file)
{
    file->image = symbol_files_find(names->files, file->code->path, file->build_id.text, FOR_UNWINDING);
    if (!file->image)
        file->image = file->own_image = this_machine_open(names->machine, file->code, &file->missing);
    if (file->own_image)
        debug_file_attach(file->own_image, "", file->code->path);
    if (file->own_image && elf_image_debug_objection(file->own_image))
        builder_note(names->builder, NOTE_PLAIN, "%s", elf_image_debug_objection(file->own_image));
    if (file->image) {
        struct profile_library *library = &builder_profile(names->builder)->libraries.items[file->library];
        library->has_symbol_table |= elf_image_holder_of(file->image, ELF_SYMBOLS) != NULL;
        library->address_bias = elf_image_code_bias(file->image);
    } else if (!file->code->listed) {
        // Only the file itself says at which address an offset is: a debug file's segments have moved.
        builder_lacks_addresses(names->builder, file->library);
        const struct elf_image *debug =
            symbol_files_find(names->files, file->code->path, file->build_id.text, FOR_NAMES);
        if (debug)
            error_set(&file->missing, ERROR_NOT_FOUND,
                      "%s has no code, so a perf.data also needs %s itself, stripped or not",
                      elf_image_name(debug), file->code->path);
    }
}

static void search(const struct code_names *names, struct code_file *file)
{
    const struct perf_code *code = file->code;
    if (file->searched)
        return;
    file->searched = true;
    if (code->kind == KIND(JIT))
        file->jit = this_machine_perf_map(names->machine, code);
    else if (code->kind == KIND(KERNEL))
        file->kernel =
            this_machine_kernel(names->machine, code, names->replay->tasks.kernel_text, &file->missing);
    else if (code->kind == KIND(ELF))
        open_file(names, file);
    if (file->kernel || file->image)
        *file->missing.message = '\0';
}

static void note_problem(const struct code_names *names, const struct code_file *file, const char *problem)
{
    if (problem && *problem)
        builder_library(names->builder, file->code->label, code_kind_of(file->code->kind), problem, false);
}

static void note_missing(const struct code_names *names, struct code_file *file)
{
    if (!*file->missing.message)
        return;
    bool is_file = file->code->kind == KIND(ELF) && file->code->path[0] == '/';
    char *problem =
        xasprintf("%s%s%s", file->missing.message, is_file ? "; give --symbols a folder that has it" : "",
                  is_file && !*file->build_id.text ? " at that path" : "");
    note_problem(names, file, problem);
    free(problem);
    *file->missing.message = '\0';
}

static struct code_file *file_of(struct code_names *names, const struct perf_code *code)
{
    VEC_EXTEND_TO(&names->code_files, code->number);
    struct code_file *file = names->code_files.items[code->number];
    if (!file) {
        file = names->code_files.items[code->number] = NEW(struct code_file);
        file->code = code;
        file->library = builder_library(names->builder, code->label, code_kind_of(code->kind), "", false);
        file->build_id = build_id_format(code->build_id, code->build_id_size);
        builder_build_id(names->builder, file->library, code->build_id, perf_code_build_id_size(code));
        builder_profile(names->builder)->libraries.items[file->library].address_bias = perf_code_bias(code);
    }
    return file;
}

// Leaves in `address` what the profile calls the frame's.
static struct symbol find_symbol(const struct code_names *names, struct code_file *file,
                                 struct replay_frame frame, uint64_t *address)
{
    *address = perf_mapping_address(frame.mapping, frame.address);
    const struct symbol *found = symbol_table_find(&file->code->symbols, *address);
    if (found)
        return *found;

    search(names, file);
    if (!file->code->listed)
        note_missing(names, file);
    if (file->kernel)
        return kernel_symbols_find(file->kernel, *address);
    if (!file->image ||
        !elf_image_address(file->image, perf_mapping_offset(frame.mapping, frame.address), address))
        return (struct symbol){.address = *address, .name = ""};
    if (!file->symbols) {
        file->symbols = elf_symbols_load(file->image);
        note_problem(names, file, elf_image_damage(file->image));
        note_problem(names, file, elf_symbols_damage(file->symbols));
    }
    return elf_symbols_find(file->symbols, *address);
}

// Nothing says when a line was written, so the code is any that the process or an ancestor had there. It is
// shown in the nearest map that has one.
static uint32_t add_generated_function(struct code_names *names, const struct perf_code *code,
                                       uint64_t address)
{
    struct jit_candidates found = {0};
    uint32_t library = file_of(names, code)->library;
    for (unsigned depth = 0; code && depth < MAX_ANCESTORS; code = code->forked_from, depth++) {
        struct code_file *file = file_of(names, code);
        search(names, file);
        bool had_none = !found.count;
        if (file->jit)
            jit_map_name_address(file->jit, address, &found);
        library = had_none && found.count ? file->library : library;
    }
    if (found.count > 1)
        builder_note(names->builder, NOTE_PLAIN, "%s", JIT_CANDIDATES_NOTE);
    char *name = jit_candidates_join(&found);
    uint32_t function = builder_function(names->builder, library, name, address);
    free(name);
    return function;
}

static uint32_t add_stack_frame(struct code_names *names, struct code_file *file, struct replay_frame frame)
{
    uint64_t address = frame.address;
    if (file->code->pid && !symbol_table_find(&file->code->symbols, address))
        return builder_stack_frame(names->builder, add_generated_function(names, file->code, address),
                                   address);
    struct symbol symbol = find_symbol(names, file, frame, &address);
    char *source = file->symbols ? elf_symbols_source(file->symbols, symbol) : NULL;
    uint32_t function =
        builder_static_function(names->builder, file->library, symbol.name, source, symbol.address);
    free(source);
    return builder_stack_frame(names->builder, function, address);
}

uint32_t code_names_stack_frame(struct code_names *names, struct replay_frame frame)
{
    struct code_file *file = file_of(names, frame.mapping->code);
    uint32_t id = id_table_intern(&file->stack_frames, perf_mapping_offset(frame.mapping, frame.address),
                                  names->stack_frames.count);
    if (id == names->stack_frames.count) {
        uint32_t added = add_stack_frame(names, file, frame);
        VEC_PUSH(&names->stack_frames, added);
    }
    return names->stack_frames.items[id];
}

const struct unwind_rule *code_names_rule(struct code_names *names, struct replay_frame frame)
{
    struct code_file *file = file_of(names, frame.mapping->code);
    if (!file->table) {
        search(names, file);
        note_missing(names, file);
        if (!file->image)
            return &rule_none;
        file->table = unwind_table_load(file->image);
        note_problem(names, file, unwind_table_damage(file->table));
    }
    return &unwind_table_find(file->table, perf_mapping_offset(frame.mapping, frame.address))->rule;
}

void code_names_free(struct code_names *names)
{
    VEC_EACH (place, &names->code_files) {
        struct code_file *file = *place;
        if (!file)
            continue;
        id_table_free(&file->stack_frames);
        unwind_table_free(file->table);
        elf_symbols_free(file->symbols);
        elf_image_close(file->own_image);
        kernel_symbols_free(file->kernel);
        jit_map_free(file->jit);
        free(file);
    }
    VEC_FREE(&names->code_files);
    VEC_FREE(&names->stack_frames);
    free(names);
}
