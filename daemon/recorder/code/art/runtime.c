#include "daemon/recorder/code/art/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/symbols/elf_symbols.h"
#include "daemon/recorder/code/art/jit_names.h"
#include "daemon/recorder/code/art/open_dex_files.h"

#define JIT_LIBRARY "[JIT cache]"
#define UNKNOWN_DEX_LIBRARY "[unknown dex]"

enum {
    // After this many a new binary takes over, and the old one goes with its segment.
    MAX_NAMED_METHODS = 1 << 16
};

struct art_runtime {
    struct job job;
    bool is_busy, is_released;
    uint64_t answered_ns; // samples up to this time need no further reading
    struct binary *jit, *unknown_dex;
    struct jit_names names; // those of `jit`

    // The loader's, while it is busy.
    pid_t pid, tid;
    struct binary_store *store;
    struct binary *library;
    struct mapping mapping;
    int memory_fd;
    struct memory_reader memory;
    char *problem; // why nothing can be read
    struct jit_methods *methods;
    struct open_dex_files *dex_files;
    struct open_dex_file *wanted;
    uint64_t read_ns;
};

static bool read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
    return io_read_at(*(int *)context, bytes, size, address) == (ssize_t)size;
}

// Goes by the segment of code, since lld puts the ends of two segments in one page.
static bool find_bias(Elf *elf, const struct mapping *mapping, uint64_t *bias)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            segment.p_offset + segment.p_filesz > mapping->offset) {
            *bias = mapping->start - mapping->offset + segment.p_offset - segment.p_vaddr;
            return true;
        }
    }
    return false;
}

static bool find_export(Elf *elf, const char *name, uint64_t *address)
{
    GElf_Shdr header = {0};
    Elf_Data *data = elf_getdata(elf_section_of_type(elf, SHT_DYNSYM, &header), NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        const char *own = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (own && symbol.st_shndx != SHN_UNDEF && strcmp(own, name) == 0) {
            *address = symbol.st_value;
            return true;
        }
    }
    return false;
}

static void attach(struct art_runtime *runtime)
{
    const struct elf_image *image = runtime->library->image;
    Elf *elf = image ? elf_image_handle(image) : NULL;
    uint64_t bias, jit, dex;
    bool found = elf && find_bias(elf, &runtime->mapping, &bias) &&
                 find_export(elf, ART_JIT_DESCRIPTOR, &jit) && find_export(elf, ART_DEX_DESCRIPTOR, &dex);
    elf_end(elf);
    if (!found) {
        runtime->problem = xasprintf(
            "%s %s, so Java methods that ART interprets or compiles as it runs have no "
            "names",
            runtime->library->path, image ? "lacks the lists that Android 9 added" : "could not be read");
        return;
    }

    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", runtime->tid);
    runtime->memory_fd = open(path, O_RDONLY | O_CLOEXEC);
    // The sampled thread may have ended.
    snprintf(path, sizeof path, "/proc/%d/mem", runtime->pid);
    if (runtime->memory_fd < 0 && (runtime->memory_fd = open(path, O_RDONLY | O_CLOEXEC)) < 0) {
        runtime->problem =
            xasprintf("cannot read the memory of process %d, where ART names the methods that it "
                      "interprets or compiles as it runs: %s",
                      runtime->pid, strerror(errno));
        return;
    }
    runtime->memory = (struct memory_reader){read_memory, &runtime->memory_fd};
    unsigned machine = elf_image_header(image)->e_machine;
    runtime->methods = jit_methods_new((struct art_descriptor){&runtime->memory, bias + jit, machine});
    runtime->dex_files = open_dex_files_new((struct art_descriptor){&runtime->memory, bias + dex, machine});
}

// A dex file is loaded without a new reading, which would forget what the waiting samples may need.
static void read_runtime(struct job *job)
{
    struct art_runtime *runtime = (struct art_runtime *)job;
    if (runtime->wanted) {
        open_dex_files_load(runtime->dex_files, runtime->wanted, runtime->store, runtime->pid, runtime->tid);
        runtime->wanted = NULL;
        return;
    }
    runtime->read_ns = monotonic_ns();
    if (!runtime->methods)
        attach(runtime);
    if (runtime->methods) {
        jit_methods_refresh(runtime->methods);
        open_dex_files_refresh(runtime->dex_files);
    }
}

static void free_runtime(struct art_runtime *runtime)
{
    jit_names_free(&runtime->names);
    jit_methods_free(runtime->methods);
    open_dex_files_free(runtime->dex_files);
    io_close(&runtime->memory_fd);
    binary_release(runtime->jit);
    binary_release(runtime->unknown_dex);
    binary_release(runtime->library);
    free(runtime->problem);
    free(runtime);
}

// A binary never changes once the writer may have seen it, so a new problem takes a new one.
static void replace_binary(const struct art_runtime *runtime, struct binary **binary, Perfd__LibraryKind kind,
                           const char *path, const char *list, const char *fault)
{
    binary_release(*binary);
    *binary = binary_new(kind, path);
    if (runtime->problem)
        (*binary)->problem = xstrdup(runtime->problem);
    else if (fault)
        (*binary)->problem = xasprintf("%s of process %d %s", list, runtime->pid, fault);
}

static void publish(struct job *job)
{
    struct art_runtime *runtime = (struct art_runtime *)job;
    runtime->is_busy = false;
    if (runtime->is_released) {
        free_runtime(runtime);
        return;
    }
    runtime->answered_ns = runtime->problem ? UINT64_MAX : runtime->read_ns;

    const char *fault = runtime->methods ? jit_methods_fault(runtime->methods) : NULL;
    if (!runtime->jit || (fault && !runtime->jit->problem) ||
        method_names_count(runtime->jit->methods) > MAX_NAMED_METHODS) {
        replace_binary(runtime, &runtime->jit, PERFD__LIBRARY_KIND__LIBRARY_KIND_ART_JIT, JIT_LIBRARY,
                       ART_JIT_DESCRIPTOR, fault);
        jit_names_free(&runtime->names);
        runtime->names.names = runtime->jit->methods = method_names_new();
        if (runtime->methods)
            jit_methods_forget_aliases(runtime->methods);
    }
    fault = runtime->dex_files ? open_dex_files_fault(runtime->dex_files) : NULL;
    if (!runtime->unknown_dex || (fault && !runtime->unknown_dex->problem))
        replace_binary(runtime, &runtime->unknown_dex, PERFD__LIBRARY_KIND__LIBRARY_KIND_DEX,
                       UNKNOWN_DEX_LIBRARY, ART_DEX_DESCRIPTOR, fault);
}

struct art_runtime *art_runtime_new(pid_t pid, struct binary *library, const struct mapping *mapping)
{
    return NEW_WITH(struct art_runtime, .job = {.run = read_runtime, .finish = publish}, .pid = pid,
                    .library = binary_hold(library),
                    .mapping = {mapping->start, mapping->end, mapping->offset, NULL}, .memory_fd = -1);
}

static void ask_loader(struct art_runtime *runtime, const struct art_query *query)
{
    runtime->is_busy = true;
    runtime->tid = query->tid;
    runtime->store = query->loader->store;
    worker_submit(query->loader->worker, &runtime->job);
}

static bool can_answer(struct art_runtime *runtime, const struct art_query *query)
{
    if (!runtime->is_busy && (!runtime->jit || query->time > runtime->answered_ns))
        ask_loader(runtime, query);
    return !runtime->is_busy;
}

struct art_frame art_runtime_find_code(struct art_runtime *runtime, const struct art_query *query)
{
    if (!can_answer(runtime, query))
        return (struct art_frame){0};
    struct jit_method *method =
        runtime->methods ? jit_methods_find(runtime->methods, query->address, query->time) : NULL;
    if (!method || !jit_methods_is_intact(runtime->methods, method))
        return (struct art_frame){runtime->jit, query->address, &rule_none};
    uint64_t alias = jit_names_alias(&runtime->names, runtime->methods, method, query->address);
    return (struct art_frame){runtime->jit, alias, jit_method_rule(method, query->address)};
}

struct art_frame art_runtime_find_bytecode(struct art_runtime *runtime, const struct art_query *query)
{
    if (!can_answer(runtime, query))
        return (struct art_frame){0};
    struct open_dex_file *file =
        runtime->dex_files ? open_dex_files_find(runtime->dex_files, query->address, query->time) : NULL;
    if (!file)
        return (struct art_frame){.binary = runtime->unknown_dex};
    if (file->binary)
        return (struct art_frame){.binary = file->binary, .address = query->address - file->base};
    runtime->wanted = file;
    ask_loader(runtime, query);
    return (struct art_frame){0};
}

void art_runtime_release(struct art_runtime *runtime)
{
    if (runtime && runtime->is_busy)
        runtime->is_released = true;
    else if (runtime)
        free_runtime(runtime);
}
