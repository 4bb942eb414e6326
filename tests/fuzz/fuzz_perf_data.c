// A perf.data, through one of perfctl's analyses or into a recorder's stream, as simpleperf's is on a phone.
// After the byte that chooses, the first piece is the file. A second is records, which are added compressed.
#include <unistd.h>
#include <zstd.h>

#include "common/base/io.h"
#include "common/perf_data/format.h"
#include "daemon/recorder/sources/phone/phone.h"
#include "tests/fuzz/analyses.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/stream_stand.h"

#define TRANSCRIBE 'T'

enum {
    PART_SIZE = 100
};

static void add_compressed(int fd, struct bytes records)
{
    static ZSTD_CCtx *compressor;
    compressor = compressor ? compressor : ZSTD_createCCtx();
    size_t room = ZSTD_compressBound(records.left);
    uint8_t *packed = xmalloc(room);
    struct bytes rest = {packed, ZSTD_compressCCtx(compressor, packed, room, records.next, records.left, 1)};
    lseek(fd, 0, SEEK_END);
    while (rest.left) {
        struct bytes part = bytes_take(&rest, MIN(rest.left, PART_SIZE));
        struct perf_data_record_header header = {RECORD_COMPRESSED, 0, sizeof header + part.left};
        io_write_all(fd, &header, sizeof header);
        io_write_all(fd, part.next, part.left);
    }
    free(packed);
}

void fuzz(struct bytes input)
{
    uint8_t choice = next_byte(&input);
    int fd = file_of(next_piece(&input));
    if (input.left)
        add_compressed(fd, input);
    if (choice == TRANSCRIBE) {
        struct error error;
        struct transcript *transcript = transcript_new(stand_open());
        transcript_copy(transcript, fd, 1, &(uint64_t){0}, &error);
        transcript_free(transcript);
        stand_close();
    } else {
        analyse(fd, choice);
    }
    close(fd);
}
