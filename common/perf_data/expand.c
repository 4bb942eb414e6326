// The records of 'perf record -z' go into a temporary file, since raw stacks can be more than memory holds.
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <zstd.h>

#include "common/base/io.h"
#include "common/perf_data/parts.h"

// Raw stacks of 64 KB shrink 550-fold and more, and a bomb 30,000-fold.
#define MAX_EXPANDED_BYTES MIN(UINT64_C(64) << 30, SIZE_MAX / 4)
#define FREE_EXPANDED_BYTES (UINT64_C(128) << 20)
#define MAX_EXPANSION 4000

struct expander {
    const char *name;
    int fd;
    ZSTD_DCtx *decompressor;
    uint8_t *buffer;
    uint64_t packed, plain; // so far
    bool damaged;
};

static bool expand_piece(struct expander *expander, struct bytes piece, struct error *error)
{
    expander->packed += piece.left;
    uint64_t limit = MIN(MAX_EXPANDED_BYTES, FREE_EXPANDED_BYTES + MAX_EXPANSION * expander->packed);
    ZSTD_inBuffer in = {piece.next, piece.left, 0};
    for (bool more = in.size; more && !expander->damaged;) {
        ZSTD_outBuffer out = {expander->buffer, ZSTD_DStreamOutSize(), 0};
        expander->damaged = ZSTD_isError(ZSTD_decompressStream(expander->decompressor, &out, &in));
        if ((expander->plain += out.pos) > limit)
            return FAIL(error, ERROR_LIMIT, "%s expands to more than %" PRIu64 " MiB, the limit for its size",
                        expander->name, limit >> 20);
        if (!io_write_all(expander->fd, out.dst, out.pos))
            return FAIL_ERRNO(error, "cannot expand %s into a temporary file", expander->name);
        more = in.pos < in.size || out.pos == out.size;
    }
    return true;
}

static bool map_result(const struct expander *expander, struct bytes *result, struct error *error)
{
    const uint8_t *bytes = mmap(NULL, expander->plain, PROT_READ, MAP_PRIVATE, expander->fd, 0);
    if (bytes == MAP_FAILED)
        return FAIL_ERRNO(error, "cannot map what %s expands to", expander->name);
    *result = (struct bytes){bytes, expander->plain};
    return true;
}

bool perf_data_expand(struct perf_data *data, const piece_list *pieces, bool *damaged, struct error *error)
{
    FILE *file = tmpfile();
    if (!file)
        return FAIL_ERRNO(error, "cannot create a temporary file to expand %s into", data->name);
    struct expander expander = {.name = data->name,
                                .fd = fileno(file),
                                .decompressor = must_allocate(ZSTD_createDCtx()),
                                .buffer = xmalloc(ZSTD_DStreamOutSize())};
    bool expanded = true;
    VEC_EACH (piece, pieces)
        expanded = expanded && expand_piece(&expander, *piece, error);
    expanded = expanded && (!expander.plain || map_result(&expander, &data->expanded, error));
    *damaged = expander.damaged;
    free(expander.buffer);
    ZSTD_freeDCtx(expander.decompressor);
    fclose(file);
    return expanded;
}
