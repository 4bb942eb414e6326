#include "daemon/recorder/stream/namer.h"

#include <string.h>

#include "common/base/map.h"
#include "common/base/message.h"
#include "common/base/text.h"
#include "daemon/recorder/code/binary_names.h"

// With the limit on a batch's weight, these keep a chunk under the format's limit.
enum {
    MAX_NAME = 4000,
    MAX_LATE_NAME_BYTES = 2 << 20,
};

struct unnamed_function {
    uint32_t number;
    uint64_t address;
};

struct named_library {
    struct binary *binary; // a reference
    uint32_t number;       // in the recording, which also counts the kernel's modules
    struct map functions;  // by first address
    unsigned generation;
    bool refreshed;                       // for this chunk
    VEC(struct unnamed_function) unnamed; // generated code, which may yet get names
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
    string_list function_names;
    VEC(Perfd__LateName *) late_names;
    size_t late_name_bytes;
    Perfd__Functions functions;
    Perfd__Frames frames;
};

struct namer {
    VEC(struct named_library) libraries;
    VEC(struct kernel_module) modules;
    uint32_t library_count, function_count;
    struct columns out;
};

struct namer *namer_new(void)
{
    return NEW(struct namer);
}

static void clear_columns(struct columns *out)
{
    VEC_EACH (library, &out->libraries)
        message_free(*library);
    VEC_EACH (late_name, &out->late_names)
        message_free(*late_name);
    string_list_free(&out->function_names);
    VEC_FREE(&out->libraries);
    VEC_FREE(&out->late_names);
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
        VEC_FREE(&library->unnamed);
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

static void refresh(struct named_library *library, struct batch *batch)
{
    if (library->refreshed)
        return;
    library->refreshed = true;
    binary_names_refresh(library->binary, batch->closes_segment, &batch->notes);
    if (library->generation != library->binary->generation)
        map_free(&library->functions);
    library->generation = library->binary->generation;
}

static void add_library(struct namer *namer, struct batch *batch, struct binary *binary)
{
    VEC_PUSH(&namer->libraries,
             (struct named_library){.binary = binary_hold(binary), .number = ++namer->library_count});
    refresh(&namer->libraries.items[namer->libraries.count - 1], batch);

    Perfd__Library library = PERFD__LIBRARY__INIT;
    library.path = binary->path;
    library.kind = binary->kind;
    if (binary->image) {
        library.build_id.len = elf_image_build_id(binary->image, (const uint8_t **)&library.build_id.data);
        library.address_bias = elf_image_code_bias(binary->image);
    } else if (binary->given) {
        library.build_id = (ProtobufCBinaryData){binary->given->build_id_size, binary->given->build_id};
        library.address_bias = binary->given->address_bias;
    }
    if (binary_names_problem(binary))
        library.problem = (char *)binary_names_problem(binary);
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

static void add_late_names(struct columns *out, struct named_library *library)
{
    size_t kept = 0;
    VEC_EACH (function, &library->unnamed) {
        const char *name = binary_names_find(library->binary, function->address).name;
        if (!name[0] || out->late_name_bytes > MAX_LATE_NAME_BYTES) {
            library->unnamed.items[kept++] = *function;
            continue;
        }
        Perfd__LateName *late_name = NEW(Perfd__LateName);
        perfd__late_name__init(late_name);
        late_name->function = function->number;
        late_name->name = copy_name(name);
        out->late_name_bytes += perfd__late_name__get_packed_size(late_name);
        VEC_PUSH(&out->late_names, late_name);
    }
    library->unnamed.count = kept;
}

static void add_frame(struct namer *namer, struct batch *batch, const struct new_frame *frame)
{
    struct named_library *library = &namer->libraries.items[frame->library - 1];
    struct columns *out = &namer->out;
    refresh(library, batch);
    struct symbol symbol = binary_names_find(library->binary, frame->address);

    uint32_t function = map_get(&library->functions, symbol.address);
    if (!function) {
        map_put(&library->functions, symbol.address, function = ++namer->function_count);
        const char *module = binary_names_module(library->binary, symbol);
        VEC_PUSH(&out->function_libraries, *module ? module_number(namer, module) : library->number);
        VEC_PUSH(&out->function_addresses, symbol.address);
        VEC_PUSH(&out->function_names, copy_name(symbol.name));
        if (!symbol.name[0] && library->binary->kind == PERFD__LIBRARY_KIND__LIBRARY_KIND_JIT)
            VEC_PUSH(&library->unnamed, (struct unnamed_function){function, symbol.address});
    }
    VEC_PUSH(&out->frame_functions, function);
    VEC_PUSH(&out->frame_offsets, frame->address - symbol.address);
}

static void point_chunk_at(struct columns *out, Perfd__Chunk *chunk)
{
    perfd__functions__init(&out->functions);
    perfd__frames__init(&out->frames);
    SET_REPEATED(&out->functions, library, &out->function_libraries);
    SET_REPEATED(&out->functions, address, &out->function_addresses);
    SET_REPEATED(&out->functions, name, &out->function_names);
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
        if (library->binary->kind == PERFD__LIBRARY_KIND__LIBRARY_KIND_JIT) {
            refresh(library, batch);
            add_late_names(&namer->out, library);
            if (namer->out.late_names.count && batch->header.segment > 0)
                NOTE(&batch->notes, "a perf map that is written late names only its own segment's samples; "
                                    "to name all, make --segment longer than the run");
        }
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
    free(namer);
}
