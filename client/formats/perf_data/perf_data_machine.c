#include "client/formats/perf_data/perf_data_machine.h"

#include <inttypes.h>

#include "client/load/naming/build_id.h"
#include "client/load/naming/symbol_files.h"
#include "client/os/files.h"
#include "client/os/host.h"
#include "client/os/paths.h"
#include "client/os/system.h"
#include "common/base/io.h"
#include "common/base/text.h"

struct this_machine this_machine_compare(const struct perf_data *data, int fd)
{
    return (struct this_machine){
        system_is_this_machine(*data->host ? data->host : NULL, data->kernel_release),
        file_status_of_open(fd).modified_unix_ns};
}

static struct elf_image *open_build(const char *path, const char *build_id, struct error *error)
{
    struct elf_image *image = elf_image_open_path(path, error);
    if (!image || symbol_file_has_id(image, build_id))
        return image;
    elf_image_close(image);
    error_set(error, ERROR_INVALID, "%s on this machine has another build id", path);
    return NULL;
}

// Linux perf keeps a copy of each sampled file, and of the vDSO.
static struct elf_image *open_perfs_copy(const char *recorded, const char *build_id)
{
    const char *folder = getenv("HOME");
    char *path = xasprintf("%s/.debug/.build-id/%.2s/%s/%s", folder ? folder : "", build_id, build_id + 2,
                           strcmp(recorded, "[vdso]") == 0 ? "vdso" : "elf");
    struct error ignored;
    struct elf_image *image = open_build(path, build_id, &ignored);
    free(path);
    return image;
}

// Every 64-bit process under one kernel has the same, and a pipe's stream comes with no copy of it.
static struct elf_image *open_own_vdso(struct this_machine machine, const char *build_id)
{
    bool may_match =
        host.is_linux && (*build_id || (machine.recorded_here && sizeof(void *) == sizeof(uint64_t)));
    FILE *maps = may_match ? fopen("/proc/self/maps", "r") : NULL;
    if (!maps)
        return NULL;
    struct elf_image *image = NULL;
    for (char line[256]; !image && fgets(line, sizeof line, maps);) {
        if (!text_ends_with(line, " [vdso]\n"))
            continue;
        char *dash;
        uintptr_t start = strtoumax(line, &dash, 16), end = strtoumax(dash + 1, NULL, 16);
        struct error ignored;
        image = elf_image_copy((const void *)start, end - start, "[vdso]", &ignored);
    }
    fclose(maps);
    if (!image || !*build_id || symbol_file_has_id(image, build_id))
        return image;
    elf_image_close(image);
    return NULL;
}

struct elf_image *this_machine_open(struct this_machine machine, const struct perf_code *code,
                                    struct error *error)
{
    struct build_id_text id = build_id_format(code->build_id, code->build_id_size);
    const char *path = code->path, *build_id = id.text;
    error_set(error, ERROR_NOT_FOUND, "%s is not on this machine", path);
    struct elf_image *vdso = strcmp(path, "[vdso]") == 0 ? open_own_vdso(machine, build_id) : NULL;
    if (vdso)
        return vdso;
    bool exists = *path == '/' && path_is_local(path) && file_exists(path);
    if (*build_id) {
        struct elf_image *image = exists ? open_build(path, build_id, error) : NULL;
        return image ? image : open_perfs_copy(path, build_id);
    }
    if (exists && machine.recorded_here && file_status(path).changed_unix_ns <= machine.written_unix_ns)
        return elf_image_open_path(path, error);
    if (exists)
        error_set(error, ERROR_INVALID,
                  "%s on this machine may be another build, and the recording has no build id for it", path);
    return NULL;
}

static bool kernel_has_build_id(const struct perf_code *code)
{
    char notes[4096];
    int fd = file_open("/sys/kernel/notes");
    ssize_t size = fd < 0 ? 0 : io_read_all(fd, notes, sizeof notes);
    io_close(&fd);
    for (ssize_t i = 0; i + (ssize_t)code->build_id_size <= size; i++)
        if (memcmp(notes + i, code->build_id, code->build_id_size) == 0)
            return true;
    return !code->build_id_size;
}

// A kernel moves with each boot, so its code must also begin where it did.
struct kernel_symbols *this_machine_kernel(struct this_machine machine, const struct perf_code *code,
                                           uint64_t text, struct error *error)
{
    error_set(error, ERROR_NOT_FOUND,
              "the kernel's functions have no names: the recording holds none, and "
              "is not from the kernel that is running here");
    struct kernel_symbols *kernel = text && machine.recorded_here && kernel_has_build_id(code)
                                        ? kernel_symbols_load("/proc/kallsyms", error)
                                        : NULL;
    if (kernel && *kernel_symbols_find(kernel, text).name && !*kernel_symbols_find(kernel, text - 1).name)
        return kernel;
    kernel_symbols_free(kernel);
    return NULL;
}

struct jit_map *this_machine_perf_map(struct this_machine machine, const struct perf_code *code)
{
    int fd = machine.recorded_here && code->pid ? file_open_untrusted(code->path) : -1;
    if (fd < 0)
        return NULL;
    FILE *file = must_allocate(fdopen(fd, "r"));
    struct jit_map *map = jit_map_new();
    jit_map_update(map, file,
                   (struct jit_reading){.size = file_status_of_open(fd).size, .last_chance = true});
    fclose(file);
    return map;
}
