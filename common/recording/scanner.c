#include "common/recording/scanner.h"

#include <string.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "common/base/vec.h"

struct scanner {
    int fd;
    const char *name;
    uint64_t offset, file_size;
    // Bytes that may still be read for chunks that turn out bad. Without a bound, a file full of false
    // headers would take time in the square of its size.
    int64_t read_budget;
    VEC(uint8_t) buffer;
};

struct scanner *scanner_open(int fd, const char *name, struct error *error)
{
    uint8_t header[RECORDING_HEADER_SIZE];
    struct stat status;
    ssize_t size = io_read_at(fd, header, sizeof header, 0);
    if (size < 0 || fstat(fd, &status) < 0) {
        error_set_errno(error, "cannot read %s", name);
        return NULL;
    }
    if (!recording_header_check(header, size, name, error))
        return NULL;

    return NEW_WITH(struct scanner, .fd = fd, .name = name, .offset = sizeof header,
                    .file_size = status.st_size,
                    .read_budget = 2 * (int64_t)status.st_size + CHUNK_MAX_PAYLOAD);
}

// Reads what is at the scanner's offset, without moving on.
static enum scan_result read_chunk(struct scanner *scanner, struct scanned_chunk *chunk)
{
    uint8_t header[CHUNK_HEADER_SIZE];
    ssize_t size = io_read_at(scanner->fd, header, sizeof header, scanner->offset);
    if (size < 0)
        return SCAN_ERROR;
    if (size < CHUNK_HEADER_SIZE)
        return memcmp(header, CHUNK_MAGIC, MIN((size_t)size, strlen(CHUNK_MAGIC))) ? SCAN_DAMAGED : SCAN_CUT;
    if (!chunk_header_read(header, &chunk->header))
        return SCAN_DAMAGED;

    chunk->size = CHUNK_HEADER_SIZE + chunk->header.payload_size;
    if (scanner->offset + chunk->size > scanner->file_size)
        return SCAN_CUT;
    chunk->bytes = VEC_RESERVE(&scanner->buffer, chunk->size);
    size = io_read_at(scanner->fd, scanner->buffer.items, chunk->size, scanner->offset);
    if (size < 0)
        return SCAN_ERROR;
    if (chunk_verify(chunk->bytes, size, &chunk->header))
        return SCAN_CHUNK;
    scanner->read_budget -= size;
    return SCAN_DAMAGED;
}

// Moves to the next good chunk, or to the end of the file. A read that fails is not taken for damage, which a
// repair would cut off.
static bool find_next_chunk(struct scanner *scanner)
{
    const size_t magic_size = strlen(CHUNK_MAGIC);
    char window[16 << 10];
    for (uint64_t start = scanner->offset + 1; start < scanner->file_size;
         start += sizeof window - magic_size) {
        ssize_t size = io_read_at(scanner->fd, window, sizeof window, start);
        if (size < 0)
            return false;
        for (char *hit = window;
             scanner->read_budget > 0 && (hit = memmem(hit, window + size - hit, CHUNK_MAGIC, magic_size));
             hit++) {
            struct scanned_chunk candidate;
            scanner->offset = start + (hit - window);
            enum scan_result result = read_chunk(scanner, &candidate);
            if (result == SCAN_CHUNK || result == SCAN_ERROR)
                return result == SCAN_CHUNK;
        }
    }
    scanner->offset = scanner->file_size;
    return true;
}

enum scan_result scanner_next(struct scanner *scanner, struct scanned_chunk *chunk, struct error *error)
{
    *chunk = (struct scanned_chunk){.offset = scanner->offset};
    if (scanner->offset >= scanner->file_size)
        return SCAN_END;

    enum scan_result result = read_chunk(scanner, chunk);
    if (result == SCAN_CHUNK) {
        scanner->offset += chunk->size;
        return result;
    }
    if (result == SCAN_ERROR || !find_next_chunk(scanner)) {
        error_set_errno(error, "cannot read %s", scanner->name);
        return SCAN_ERROR;
    }
    chunk->size = scanner->offset - chunk->offset;
    // A damaged length can point past the end of a file that goes on.
    return scanner->offset < scanner->file_size ? SCAN_DAMAGED : result;
}

void scanner_close(struct scanner *scanner)
{
    if (!scanner)
        return;
    VEC_FREE(&scanner->buffer);
    free(scanner);
}
