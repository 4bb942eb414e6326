#include "daemon/recorder/code/binary.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "common/symbols/dex_file.h"
#include "daemon/recorder/code/binary_names.h"
#include "daemon/recorder/code/method_names.h"
#include "daemon/recorder/code/perf_map.h"

struct given_names *given_names_new(const struct symbol_table *symbols, const uint8_t *build_id, size_t size)
{
    struct given_names *names = NEW(struct given_names);
    VEC_EACH (symbol, &symbols->symbols) {
        struct symbol copy = *symbol;
        copy.name = xstrdup(symbol->name);
        VEC_PUSH(&names->symbols.symbols, copy);
    }
    names->build_id = size ? xmemdup(build_id, size) : NULL;
    names->build_id_size = size;
    return names;
}

static void given_names_free(struct given_names *names)
{
    if (!names)
        return;
    VEC_EACH (symbol, &names->symbols.symbols)
        free((char *)symbol->name);
    symbol_table_free(&names->symbols);
    free(names->build_id);
    free(names);
}

struct binary *binary_new(Perfd__LibraryKind kind, const char *path)
{
    return NEW_WITH(struct binary, .references = 1, .kind = kind, .path = text_repair_utf8(xstrdup(path)),
                    .fd = -1);
}

struct binary *binary_hold(struct binary *binary)
{
    binary->references++;
    return binary;
}

void binary_release(struct binary *binary)
{
    if (!binary || --binary->references > 0)
        return;
    binary_names_free(binary->names);
    perf_map_free(binary->perf_map);
    dex_file_close(binary->dex);
    method_names_free(binary->methods);
    given_names_free(binary->given);
    unwind_table_free(binary->table);
    elf_image_close(binary->image);
    io_close(&binary->fd);
    free(binary->problem);
    free(binary->path);
    free(binary);
}

bool binary_is_same_file(const struct binary *binary, const struct stat *status)
{
    const struct stat *known = &binary->status;
    return known->st_dev == status->st_dev && known->st_ino == status->st_ino &&
           known->st_size == status->st_size && timespec_ns(known->st_mtim) == timespec_ns(status->st_mtim);
}
