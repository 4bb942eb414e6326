#include "daemon/recorder/stream/writer.h"

#include <string.h>
#include <zlib.h>

#include "common/base/map.h"
#include "common/base/message.h"
#include "common/base/text.h"
#include "daemon/recorder/code/binary_names.h"
#include "daemon/recorder/code/map_ids.h"
#include "daemon/recorder/code/perf_map.h"

// With the limit on a batch's weight, these keep a chunk under the format's limit.
enum {
    MAX_NAME = 4000,
    MAX_SOURCE = 64,
    MAX_LATE_NAME_BYTES = 2 << 20,
};

// Each site of a perf map is a function of its own, since lines that come later can give it another name.
struct generated_function {
    uint64_t site;
    uint32_t number;
    uint32_t checksum; // of its name; 0 if that is empty
};

struct named_library {
    struct binary *binary; // a reference
    uint32_t number;       // in the recording, which also counts the kernel's modules
    struct map functions;  // by first address
    bool refreshed;        // for this chunk
    VEC(struct generated_function) generated;
    bool owes_names; // the last chunk had no room for them all
};

// The draining thread knows only one kernel. Its modules become libraries here, where their names are learnt.
struct kernel_module {
    char *name;
    uint32_t number;
};

// What one chunk is given.
struct columns {
    VEC(Perfd__Library *) libraries;
    column32 function_libraries, frame_functions;
    VEC(uint64_t) function_addresses, frame_offsets;
    string_list function_names, function_sources; // the second ends with the last that has one
    VEC(Perfd__LateName *) late_names;
    size_t late_name_bytes;
    Perfd__Functions functions;
    Perfd__Frames frames;
};

struct namer {
    VEC(struct named_library) libraries;
    VEC(struct kernel_module) modules;
    uint32_t library_count, function_count;
    struct map_ids map_ids;
    struct columns out;
};

struct namer *namer_new(void)
{
    return NEW(struct namer);
}

static void clear_columns(struct columns *out)
{
    FREE_MESSAGES(&out->libraries);
    FREE_MESSAGES(&out->late_names);
    string_list_free(&out->function_names);
    string_list_free(&out->function_sources);
    VEC_FREE(&out->function_libraries);
    VEC_FREE(&out->function_addresses);
    VEC_FREE(&out->frame_functions);
    VEC_FREE(&out->frame_offsets);
    out->late_name_bytes = 0;
}

static void forget_segment(struct namer *namer)
{
    VEC_EACH (library, &namer->libraries) {
        binary_release(library->binary);
        map_free(&library->functions);
        VEC_FREE(&library->generated);
    }
    VEC_FREE(&namer->libraries);
    VEC_EACH (module, &namer->modules)
        free(module->name);
    VEC_FREE(&namer->modules);
    namer->library_count = namer->function_count = 0;
}

static char *copy_name(const char *name)
{
    return text_repair_utf8(xstrndup(name, MAX_NAME));
}

static uint32_t checksum_of(const char *name)
{
    return *name ? crc32(0, (const uint8_t *)name, strlen(name)) | 1 : 0;
}

static void rename_function(struct columns *out, struct generated_function *function, const char *name)
{
    Perfd__LateName *late_name = NEW(Perfd__LateName);
    perfd__late_name__init(late_name);
    late_name->function = function->number;
    late_name->name = copy_name(name);
    function->checksum = checksum_of(name);
    out->late_name_bytes += perfd__late_name__get_packed_size(late_name);
    VEC_PUSH(&out->late_names, late_name);
}

static void add_late_names(struct columns *out, struct named_library *library, struct batch *batch)
{
    struct perf_map *map = library->binary->perf_map;
    enum perf_map_change change = perf_map_refresh(map, batch->closes_segment, &batch->notes);
    if (library->owes_names)
        change = PERF_MAP_RENAMES_ANY;
    library->owes_names = false;
    for (size_t i = 0; change != PERF_MAP_SAME && i < library->generated.count && !library->owes_names; i++) {
        struct generated_function *function = &library->generated.items[i];
        if (function->checksum && change != PERF_MAP_RENAMES_ANY)
            continue;
        char *name = perf_map_name(map, &(uint64_t){function->site}, &batch->notes);
        if (*name && !function->checksum && batch->header.segment > 0)
            NOTE(&batch->notes, "a perf map that is written late names only its own segment's samples; "
                                "to name all, make --segment longer than the run");
        if (*name && checksum_of(name) != function->checksum)
            rename_function(out, function, name);
        library->owes_names = out->late_name_bytes > MAX_LATE_NAME_BYTES;
        free(name);
    }
}

static void refresh(struct namer *namer, struct named_library *library, struct batch *batch)
{
    if (library->refreshed)
        return;
    library->refreshed = true;
    if (library->binary->perf_map)
        add_late_names(&namer->out, library, batch);
    else
        binary_names_refresh(library->binary, &batch->notes);
}

static void add_library(struct namer *namer, struct batch *batch, struct binary *binary)
{
    VEC_PUSH(&namer->libraries,
             (struct named_library){.binary = binary_hold(binary), .number = ++namer->library_count});
    refresh(namer, &namer->libraries.items[namer->libraries.count - 1], batch);

    Perfd__Library library = PERFD__LIBRARY__INIT;
    library.path = binary->path;
    library.kind = binary->kind;
    if (binary->image) {
        library.build_id.len = elf_image_build_id(binary->image, (const uint8_t **)&library.build_id.data);
        library.address_bias = elf_image_code_bias(binary->image);
        library.has_symbol_table = elf_image_holder_of(binary->image, ELF_SYMBOLS) != NULL;
    } else if (binary->given) {
        library.build_id = (ProtobufCBinaryData){binary->given->build_id_size, binary->given->build_id};
        library.address_bias = binary->given->address_bias;
    }
    const char *problem =
        binary->perf_map ? perf_map_problem(binary->perf_map) : binary_names_problem(binary);
    if (problem)
        library.problem = (char *)problem;
    struct r8_map_id map_id = map_ids_find(&namer->map_ids, binary);
    library.r8_map_id = map_id.text;
    VEC_PUSH(&namer->out.libraries, message_copy(&library.base));
}

static uint32_t module_number(struct namer *namer, const char *name)
{
    VEC_EACH (module, &namer->modules)
        if (strcmp(module->name, name) == 0)
            return module->number;
    VEC_PUSH(&namer->modules, (struct kernel_module){xstrdup(name), ++namer->library_count});

    Perfd__Library library = PERFD__LIBRARY__INIT;
    library.path = copy_name(name);
    library.kind = PERFD__LIBRARY_KIND__LIBRARY_KIND_KERNEL;
    VEC_PUSH(&namer->out.libraries, message_copy(&library.base));
    free(library.path);
    return namer->library_count;
}

static uint32_t add_function(struct namer *namer, uint32_t library, struct symbol symbol)
{
    struct columns *out = &namer->out;
    VEC_PUSH(&out->function_libraries, library);
    VEC_PUSH(&out->function_addresses, symbol.address);
    VEC_PUSH(&out->function_names, copy_name(symbol.name));
    return ++namer->function_count;
}

// For the function that was added last. Frees `source`, which may be NULL.
static void add_source(struct columns *out, char *source)
{
    while (source && out->function_sources.count < out->function_names.count) {
        bool is_its_row = out->function_sources.count + 1 == out->function_names.count;
        VEC_PUSH(&out->function_sources, text_repair_utf8(xstrndup(source, is_its_row ? MAX_SOURCE : 0)));
    }
    free(source);
}

static void add_generated_frame(struct namer *namer, struct batch *batch, struct named_library *library,
                                uint64_t site)
{
    uint64_t address = site;
    char *name = perf_map_name(library->binary->perf_map, &address, &batch->notes);
    uint32_t function =
        add_function(namer, library->number, (struct symbol){.address = address, .name = name});
    VEC_PUSH(&library->generated, (struct generated_function){site, function, checksum_of(name)});
    VEC_PUSH(&namer->out.frame_functions, function);
    VEC_PUSH(&namer->out.frame_offsets, 0);
    free(name);
}

static void add_frame(struct namer *namer, struct batch *batch, const struct new_frame *frame)
{
    struct named_library *library = &namer->libraries.items[frame->library - 1];
    refresh(namer, library, batch);
    if (library->binary->perf_map) {
        add_generated_frame(namer, batch, library, frame->address);
        return;
    }
    struct symbol symbol = binary_names_find(library->binary, frame->address);
    uint32_t function = map_get(&library->functions, symbol.address);
    if (!function) {
        const char *module = binary_names_module(library->binary, symbol);
        function = add_function(namer, *module ? module_number(namer, module) : library->number, symbol);
        add_source(&namer->out, binary_names_source(library->binary, symbol));
        map_put(&library->functions, symbol.address, function);
    }
    VEC_PUSH(&namer->out.frame_functions, function);
    VEC_PUSH(&namer->out.frame_offsets, frame->address - symbol.address);
}

static void point_chunk_at(struct columns *out, Perfd__Chunk *chunk)
{
    perfd__functions__init(&out->functions);
    perfd__frames__init(&out->frames);
    SET_REPEATED(&out->functions, library, &out->function_libraries);
    SET_REPEATED(&out->functions, address, &out->function_addresses);
    SET_REPEATED(&out->functions, name, &out->function_names);
    SET_REPEATED(&out->functions, source, &out->function_sources);
    SET_REPEATED(&out->frames, function, &out->frame_functions);
    SET_REPEATED(&out->frames, offset, &out->frame_offsets);
    SET_REPEATED(chunk, libraries, &out->libraries);
    SET_REPEATED(chunk, late_names, &out->late_names);
    chunk->functions = out->function_names.count ? &out->functions : NULL;
    chunk->frames = out->frame_functions.count ? &out->frames : NULL;
}

void namer_fill(struct namer *namer, struct batch *batch, Perfd__Chunk *chunk)
{
    clear_columns(&namer->out);
    if (batch->header.sequence == 0)
        forget_segment(namer);

    VEC_EACH (library, &namer->libraries) {
        library->refreshed = false;
        if (library->binary->perf_map)
            refresh(namer, library, batch);
    }
    VEC_EACH (binary, &batch->libraries)
        add_library(namer, batch, *binary);
    VEC_EACH (frame, &batch->frames)
        add_frame(namer, batch, frame);
    point_chunk_at(&namer->out, chunk);
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    clear_columns(&namer->out);
    forget_segment(namer);
    map_ids_free(&namer->map_ids);
    free(namer);
}
