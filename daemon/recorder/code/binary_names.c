#include "daemon/recorder/code/binary_names.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/symbols/dex_file.h"
#include "common/symbols/elf_symbols.h"
#include "common/symbols/jit_map.h"
#include "daemon/recorder/code/art/method_names.h"
#include "daemon/recorder/code/kernel_names.h"

// A process's start is known to a clock tick, and a file's time can be as coarse.
#define STALE_MAP_MARGIN_NS (50 * NS_PER_MS)

struct binary_names {
    struct elf_symbols *elf;
    struct kernel_names *kernel;
    struct jit_map *jit;
    FILE *jit_file;
    char *problem;
};

static void refresh_elf(struct binary *binary, struct binary_names *names, note_list *notes)
{
    // The image is mapped, not copied, so it shows whatever is in the file now.
    struct stat status;
    if (!names->problem && binary->fd >= 0 && fstat(binary->fd, &status) == 0 &&
        !binary_is_same_file(binary, &status)) {
        names->problem = xasprintf("%s was overwritten while it was being recorded", binary->path);
        NOTE(notes, "%s, so its code may lack names from then on", names->problem);
        elf_symbols_free(names->elf);
        names->elf = NULL;
    }
    if (binary->image && !names->elf && !names->problem)
        names->elf = elf_symbols_load(binary->image);
}

static void refresh_kernel(struct binary_names *names)
{
    struct error error;
    if (!names->kernel && !names->problem && !(names->kernel = kernel_names_open(&error)))
        names->problem = xstrdup(error.message);
}

// Anyone can write to /tmp, and pids are used again.
static const char *distrust_jit_file(int fd, const struct jit_owner *owner)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return "it is not a regular file";
    if (status.st_uid != owner->uid && status.st_uid != 0)
        return "it belongs to another user than the process does";
    if (timespec_ns(status.st_mtim) + STALE_MAP_MARGIN_NS < owner->started_unix_ns)
        return "it is older than the process";
    return NULL;
}

static FILE *open_jit_file(const struct binary *binary, note_list *notes)
{
    const int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/root/tmp/perf-%d.map", binary->jit.pid, binary->jit.own_pid);
    int fd = open(path, flags);
    if (fd < 0)
        fd = open(binary->path, flags);

    const char *objection = fd >= 0           ? distrust_jit_file(fd, &binary->jit)
                            : errno == ENOENT ? NULL
                                              : strerror(errno);
    if (objection) {
        NOTE(notes, "%s was not used to name generated code: %s", binary->path, objection);
        io_close(&fd);
    }
    return fd < 0 ? NULL : must_allocate(fdopen(fd, "r"));
}

static void refresh_jit(struct binary *binary, struct binary_names *names, bool last_chance, note_list *notes)
{
    if (!names->jit_file && !(names->jit_file = open_jit_file(binary, notes)))
        return;
    if (!names->jit)
        names->jit = jit_map_new();
    if (jit_map_update(names->jit, names->jit_file, last_chance)) {
        binary->generation++;
        NOTE(notes,
             "%s gives some addresses to one function after another and does not say when, so samples there "
             "may have the wrong one's name",
             binary->path);
    }
    if (jit_map_is_full(names->jit))
        NOTE(notes, "%s is too large to read, so generated code lacks names", binary->path);
}

void binary_names_refresh(struct binary *binary, bool last_chance, note_list *notes)
{
    if (!binary->names)
        binary->names = NEW(struct binary_names);
    if (binary->given)
        return;
    if (binary->kind == PERFD__LIBRARY_KIND__LIBRARY_KIND_ELF)
        refresh_elf(binary, binary->names, notes);
    else if (binary->kind == PERFD__LIBRARY_KIND__LIBRARY_KIND_KERNEL)
        refresh_kernel(binary->names);
    else if (binary->kind == PERFD__LIBRARY_KIND__LIBRARY_KIND_JIT)
        refresh_jit(binary, binary->names, last_chance, notes);
}

const char *binary_names_problem(const struct binary *binary)
{
    if (binary->problem || binary->names->problem)
        return binary->problem ? binary->problem : binary->names->problem;
    if (!binary->names->elf)
        return NULL;
    return elf_image_damage(binary->image) ? elf_image_damage(binary->image)
                                           : elf_symbols_damage(binary->names->elf);
}

struct symbol binary_names_find(const struct binary *binary, uint64_t address)
{
    const struct binary_names *names = binary->names;
    if (binary->kind == PERFD__LIBRARY_KIND__LIBRARY_KIND_LABEL)
        return (struct symbol){.name = binary->path};
    if (names->elf)
        return elf_symbols_find(names->elf, address);
    if (binary->dex)
        return dex_file_find(binary->dex, address);
    if (binary->methods)
        return method_names_find(binary->methods, address);
    if (names->kernel)
        return kernel_names_find(names->kernel, address);
    const struct symbol *symbol = binary->given ? symbol_table_find(&binary->given->symbols, address)
                                  : names->jit  ? jit_map_find(names->jit, address)
                                                : NULL;
    return symbol ? *symbol : (struct symbol){.address = address, .name = ""};
}

const char *binary_names_module(const struct binary *binary, struct symbol function)
{
    const struct binary_names *names = binary->names;
    return names->kernel ? kernel_names_module(names->kernel, function) : "";
}

void binary_names_free(struct binary_names *names)
{
    if (!names)
        return;
    elf_symbols_free(names->elf);
    kernel_names_close(names->kernel);
    jit_map_free(names->jit);
    if (names->jit_file)
        fclose(names->jit_file);
    free(names->problem);
    free(names);
}
