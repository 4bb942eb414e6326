// Ftrace text, through one of perfctl's analyses. One byte chooses that, and the next how the text is packed.
#include <unistd.h>
#include <zlib.h>

#include "common/base/io.h"
#include "tests/fuzz/analyses.h"
#include "tests/fuzz/harness.h"

#define AS_GZIP 'g'
#define AS_ATRACE 'z'

static int packed_file(struct bytes text, bool gzip)
{
    const char *banner = gzip ? "" : "TRACE:\n";
    int fd = file_of((struct bytes){(const uint8_t *)banner, strlen(banner)});
    z_stream stream = {.next_in = (uint8_t *)text.next, .avail_in = text.left};
    deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + (gzip ? 16 : 0), 1, Z_DEFAULT_STRATEGY);
    stream.avail_out = deflateBound(&stream, text.left);
    uint8_t *packed = stream.next_out = xmalloc(stream.avail_out);
    REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    lseek(fd, 0, SEEK_END);
    io_write_all(fd, packed, stream.total_out);
    deflateEnd(&stream);
    free(packed);
    return fd;
}

void fuzz(struct bytes input)
{
    uint8_t choice = next_byte(&input), packing = next_byte(&input);
    int fd =
        packing == AS_GZIP || packing == AS_ATRACE ? packed_file(input, packing == AS_GZIP) : file_of(input);
    analyse(fd, choice);
    close(fd);
}
