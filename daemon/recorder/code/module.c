#include "daemon/recorder/code/module.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/symbols/art_descriptor.h"

enum {
    // A process that lives on may have unmapped the file, or run another program.
    MAX_LIVING_THREADS_TRIED = 8
};

struct module {
    struct job job;
    unsigned references;
    bool loading;
    struct binary *binary;
    VEC(struct binary *) failed; // each earlier `binary`, which frames may still point to
    unsigned living_threads_tried;

    // The loader's, while it has the job.
    struct binary_store *store;
    pid_t tid;
    struct proc_mapping mapping; // owns its path
    uint64_t mapped_unix_ns;
    struct binary *loaded;
};

bool module_is_anonymous(const struct proc_mapping *mapping)
{
    // Any other memfd may hold an ELF file, which only the loader can tell.
    static const char *const prefixes[] = {"//anon",
                                           "[anon",
                                           "[heap]",
                                           "[stack",
                                           "/SYSV",
                                           "/dev/zero",
                                           "/dev/ashmem",
                                           "/anon_hugepage",
                                           "/memfd:jit-cache ",
                                           "/memfd:jit-zygote-cache "};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(mapping->path, prefixes[i]))
            return true;
    return !mapping->path[0];
}

static void load(struct job *job)
{
    struct module *module = (struct module *)job;
    module->loaded = binary_store_open(module->store, module->tid, &module->mapping, module->mapped_unix_ns);
}

static void publish(struct job *job)
{
    struct module *module = (struct module *)job;
    module->loading = false;
    module->living_threads_tried += !module->loaded->came_too_late;
    if (module->binary && module->loaded->came_too_late) {
        binary_release(module->loaded);
    } else {
        if (module->binary)
            VEC_PUSH(&module->failed, module->binary);
        module->binary = module->loaded;
    }
    module_release(module);
}

struct module *module_new(const struct proc_mapping *mapping, uint64_t time)
{
    struct module *module = NEW(struct module);
    module->job = (struct job){.run = load, .finish = publish};
    module->references = 1;
    module->mapping = *mapping;
    module->mapping.path = xstrdup(mapping->path);
    // In this order, a delay between the two readings errs towards later.
    uint64_t age = monotonic_ns() - time;
    module->mapped_unix_ns = unix_ns() - age;
    return module;
}

const char *module_path(const struct module *module)
{
    return module->mapping.path;
}

bool module_is_art(const struct module *module)
{
    return module && art_is_library(text_basename(module->mapping.path));
}

bool module_is_generated(const struct module *module)
{
    return !module || (module->binary && module->binary->kind == PERFD__LIBRARY_KIND__LIBRARY_KIND_JIT);
}

struct module *module_hold(struct module *module)
{
    module->references++;
    return module;
}

void module_release(struct module *module)
{
    if (!module || --module->references > 0)
        return;
    binary_release(module->binary);
    VEC_EACH (failed, &module->failed)
        binary_release(*failed);
    VEC_FREE(&module->failed);
    free((char *)module->mapping.path);
    free(module);
}

struct binary *module_binary(struct module *module, const struct loader *loader, pid_t tid, uint64_t start,
                             uint64_t end)
{
    // Processes share a module, and the one that asks now may still lead to a file that another could not.
    if (!module->loading && (!module->binary || (module->binary->is_out_of_reach && tid != module->tid &&
                                                 module->living_threads_tried < MAX_LIVING_THREADS_TRIED))) {
        module->loading = true;
        module->store = loader->store;
        module->tid = tid;
        module->mapping.start = start;
        module->mapping.end = end;
        worker_submit(loader->worker, &module_hold(module)->job);
    }
    return module->loading ? NULL : module->binary;
}
