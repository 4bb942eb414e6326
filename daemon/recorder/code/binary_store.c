#include "daemon/recorder/code/binary_store.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "common/symbols/debug_file.h"
#include "common/symbols/dex_file.h"
#include "daemon/recorder/code/mapped_file.h"

#define MEMFD_PREFIX "/memfd:"

enum {
    // Binaries that nothing uses are kept for the next process, up to this many.
    SPARE_BINARIES = 128,
    MAX_VDSO_SIZE = 1 << 20,
};

struct binary_store {
    bool unwinds;
    VEC(struct binary *) files; // oldest first
    struct binary *vdsos[2];    // for 32 and 64 bits
};

struct binary_store *binary_store_new(bool unwinds)
{
    return NEW_WITH(struct binary_store, .unwinds = unwinds);
}

static void set_image(const struct binary_store *store, struct binary *binary, struct elf_image *image,
                      const struct error *error)
{
    binary->image = image;
    if (!image)
        binary->problem = text_repair_utf8(xstrdup(error->message));
    else if (store->unwinds)
        binary->table = unwind_table_load(image);
    if (binary->table && unwind_table_damage(binary->table))
        binary->problem = text_repair_utf8(xstrdup(unwind_table_damage(binary->table)));
}

static struct elf_image *copy_own_vdso(const char *name, struct error *error)
{
    const ElfW(Ehdr) *own = (const void *)getauxval(AT_SYSINFO_EHDR);
    error_set(error, ERROR_NOT_FOUND, "perfd has no %s of its own to read", name);
    return own ? elf_image_copy(own, own->e_shoff + (size_t)own->e_shnum * own->e_shentsize, name, error)
               : NULL;
}

static struct elf_image *copy_vdso_of(pid_t tid, const struct proc_mapping *mapping, struct error *error)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", tid);
    size_t size = MIN(mapping->end - mapping->start, MAX_VDSO_SIZE);
    void *bytes = xmalloc(size);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct elf_image *image = NULL;
    errno = fd < 0 ? errno : ESRCH;
    if (fd >= 0 && io_read_at(fd, bytes, size, mapping->start) == (ssize_t)size)
        image = elf_image_copy(bytes, size, mapping->path, error);
    else
        error_set_errno(error, "cannot read the %s of process %d", mapping->path, tid);
    io_close(&fd);
    free(bytes);
    return image;
}

// A zombie has no root either.
static bool has_exited(pid_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/root", tid);
    return stat(path, &(struct stat){0}) < 0 && (errno == ENOENT || errno == ESRCH);
}

// All processes of one word size have the same vDSO.
static struct binary *open_vdso(struct binary_store *store, pid_t tid, const struct proc_mapping *mapping)
{
    bool is_64_bit = mapping->start > UINT32_MAX,
         is_like_own = is_64_bit == (sizeof(void *) > sizeof(uint32_t));
    struct binary **vdso = &store->vdsos[is_64_bit];
    if (!*vdso || !(*vdso)->image) {
        struct error error;
        binary_release(*vdso);
        *vdso = binary_new(PERFD__LIBRARY_KIND__LIBRARY_KIND_ELF, mapping->path);
        set_image(store, *vdso,
                  is_like_own ? copy_own_vdso(mapping->path, &error) : copy_vdso_of(tid, mapping, &error),
                  &error);
        (*vdso)->is_out_of_reach = !(*vdso)->image;
        (*vdso)->came_too_late = !(*vdso)->image && has_exited(tid);
    }
    return binary_hold(*vdso);
}

// Another process may have led to the same file. While that is open, no other can get its inode number.
static int reopen_known_file(const struct binary_store *store, const struct proc_mapping *mapping,
                             struct binary *binary)
{
    VEC_EACH (known, &store->files)
        if ((*known)->fd >= 0 && (*known)->mapped_device == mapping->device &&
            (*known)->mapped_inode == mapping->inode && strstr((*known)->path, text_basename(binary->path)) &&
            fstat((*known)->fd, &binary->status) == 0)
            return fcntl((*known)->fd, F_DUPFD_CLOEXEC, 0);
    return -1;
}

// Sets the binary's descriptor and status.
static bool reach_file(const struct binary_store *store, pid_t tid, const struct proc_mapping *mapping,
                       struct binary *binary, struct error *error)
{
    binary->fd = mapped_file_open(tid, mapping, &binary->status);
    int cause = errno;
    if (binary->fd >= 0 || (binary->fd = reopen_known_file(store, mapping, binary)) >= 0)
        return true;
    binary->is_out_of_reach = true;
    binary->came_too_late = has_exited(tid);
    bool is_deleted = text_ends_with(mapping->path, DELETED_SUFFIX);
    errno = cause;
    if (cause != ENOENT && !is_deleted)
        return FAIL_ERRNO(error, "cannot read %s", binary->path);
    if (binary->came_too_late && !is_deleted)
        return FAIL(error, ERROR_NOT_FOUND,
                    "%s could not be read before its process exited: it was in a container or a chroot, or "
                    "has since been removed",
                    binary->path);
    return FAIL(error, ERROR_NOT_FOUND, "%s was deleted or replaced before it could be read", binary->path);
}

// A time in the future means only that some clock is wrong.
static bool was_written_since(const struct stat *status, uint64_t since_unix_ns)
{
    uint64_t changed = timespec_ns(status->st_ctim);
    return timespec_ns(status->st_mtim) > since_unix_ns && changed > since_unix_ns && changed <= unix_ns();
}

static bool is_spare(struct binary *binary)
{
    return atomic_load(&binary->references) == 1;
}

static void drop_spare_binaries(struct binary_store *store)
{
    size_t spare = 0, kept = 0;
    VEC_EACH (binary, &store->files)
        spare += is_spare(*binary);
    VEC_EACH (binary, &store->files) {
        if (spare > SPARE_BINARIES && is_spare(*binary)) {
            binary_release(*binary);
            spare--;
        } else {
            store->files.items[kept++] = *binary;
        }
    }
    store->files.count = kept;
}

static struct binary *find_file(const struct binary_store *store, const struct stat *status, uint64_t offset)
{
    // An APK can hold several, and one that could not be read says nothing about the others.
    VEC_EACH (binary, &store->files)
        if (binary_is_same_file(*binary, status) &&
            ((*binary)->offset == offset || ((*binary)->image && elf_image_holds((*binary)->image, offset))))
            return *binary;
    return NULL;
}

static bool starts_as_elf(int fd)
{
    char magic[SELFMAG];
    return fd >= 0 && io_read_at(fd, magic, sizeof magic, 0) == SELFMAG &&
           memcmp(magic, ELFMAG, SELFMAG) == 0;
}

// Runtimes that never have code both writable and executable map such a file twice.
static bool may_be_shared_memory(const struct proc_mapping *mapping)
{
    return text_ends_with(mapping->path, DELETED_SUFFIX) || text_starts_with(mapping->path, "/dev/shm/");
}

static struct binary *as_generated(struct binary *binary)
{
    io_close(&binary->fd);
    binary->kind = PERFD__LIBRARY_KIND__LIBRARY_KIND_JIT;
    return binary;
}

static void attach_debug_file(struct elf_image *image, pid_t tid, const char *path)
{
    char root[32];
    snprintf(root, sizeof root, "/proc/%d/root", tid);
    debug_file_attach(image, "", path);
    debug_file_attach(image, root, path);
}

struct binary *binary_store_open(struct binary_store *store, pid_t tid, const struct proc_mapping *mapping,
                                 uint64_t mapped_unix_ns)
{
    if (strcmp(mapping->path, "[vdso]") == 0)
        return open_vdso(store, tid, mapping);
    struct binary *binary = binary_new(PERFD__LIBRARY_KIND__LIBRARY_KIND_ELF, mapping->path);
    if (mapping->path[0] != '/')
        return binary;
    if (text_ends_with(binary->path, DELETED_SUFFIX))
        binary->path[strlen(binary->path) - strlen(DELETED_SUFFIX)] = '\0';

    struct error error;
    bool is_reached = reach_file(store, tid, mapping, binary, &error), is_elf = starts_as_elf(binary->fd);
    bool is_stale = is_reached && was_written_since(&binary->status, mapped_unix_ns);
    if (!is_elf &&
        (text_starts_with(mapping->path, MEMFD_PREFIX) || (is_stale && may_be_shared_memory(mapping))))
        return as_generated(binary);
    if (is_stale) {
        error_set(&error, ERROR_NOT_FOUND, "%s was overwritten before it could be read", binary->path);
        io_close(&binary->fd);
    }
    if (binary->fd < 0) {
        set_image(store, binary, NULL, &error);
        return binary;
    }

    struct binary *known = find_file(store, &binary->status, mapping->offset);
    if (known) {
        binary_release(binary);
        return binary_hold(known);
    }
    binary->offset = mapping->offset;
    binary->mapped_device = mapping->device;
    binary->mapped_inode = mapping->inode;
    struct elf_image *image = elf_image_open_mapped(binary->fd, mapping->offset, binary->path, &error);
    if (!image && error_is(&error, ERROR_UNSUPPORTED) && may_be_shared_memory(mapping))
        return as_generated(binary);
    if (image)
        attach_debug_file(image, tid, binary->path);
    set_image(store, binary, image, &error);
    if (binary->image) {
        free(binary->path);
        binary->path = text_repair_utf8(xstrdup(elf_image_name(binary->image)));
    }
    drop_spare_binaries(store);
    VEC_PUSH(&store->files, binary);
    return binary_hold(binary);
}

struct binary *binary_store_open_dex(struct binary_store *store, pid_t tid,
                                     const struct proc_mapping *mapping, uint64_t offset)
{
    struct error ignored;
    struct stat status;
    int fd = mapped_file_open(tid, mapping, &status);
    struct binary *binary = fd < 0 ? NULL : find_file(store, &status, offset);
    struct dex_file *dex = fd < 0 || binary ? NULL : dex_file_map(fd, offset, mapping->path, &ignored);
    io_close(&fd);
    if (dex) {
        binary = binary_new(PERFD__LIBRARY_KIND__LIBRARY_KIND_DEX, mapping->path);
        binary->status = status;
        binary->offset = offset;
        binary->dex = dex;
        drop_spare_binaries(store);
        VEC_PUSH(&store->files, binary);
    }
    return binary && binary->dex ? binary_hold(binary) : NULL;
}

void binary_store_free(struct binary_store *store)
{
    if (!store)
        return;
    VEC_EACH (binary, &store->files)
        binary_release(*binary);
    VEC_FREE(&store->files);
    for (size_t i = 0; i < COUNT_OF(store->vdsos); i++)
        binary_release(store->vdsos[i]);
    free(store);
}
