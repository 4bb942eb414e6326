// A Perfetto trace, through one of perfctl's analyses, which the first byte chooses. The decoder must also
// give the same in whatever pieces it is fed, and the second byte is their size.
#include <unistd.h>

#include "common/perfetto/decoder.h"
#include "tests/fuzz/analyses.h"
#include "tests/fuzz/harness.h"

enum {
    MAX_UNPACKED_BYTES = 1 << 20,
    TOO_LARGE = 0,
};

static void add_to_digest(void *context, const struct trace_event *event)
{
    uint64_t *digest = context;
    REQUIRE(trace_kind_facts(event->kind));
    for (size_t i = 0; i < TRACE_MAX_TEXTS; i++)
        touch(event->texts[i]);
    *digest = *digest * 31 + event->time_ns + event->kind + event->tid + event->values[0];
}

static uint64_t digest_of(struct bytes trace, size_t piece_size)
{
    uint64_t digest = 0;
    struct perfetto_decoder *decoder =
        perfetto_decoder_new((struct perfetto_listener){.context = &digest, .event = add_to_digest});
    perfetto_decoder_allow_unpacking(decoder, MAX_UNPACKED_BYTES);
    while (trace.left) {
        struct bytes piece = bytes_take(&trace, MIN(piece_size, trace.left));
        perfetto_decoder_feed(decoder, piece.next, piece.left);
    }
    const struct perfetto_summary *summary = perfetto_decoder_finish(decoder);
    REQUIRE(summary->start_ns <= summary->end_ns);
    digest =
        summary->expands_too_far ? TOO_LARGE : (digest + summary->packets * 2 + summary->is_cut) << 1 | 1;
    perfetto_decoder_free(decoder);
    return digest;
}

void fuzz(struct bytes input)
{
    uint8_t choice = next_byte(&input), piece_size = next_byte(&input);
    uint64_t digest = digest_of(input, SIZE_MAX);
    REQUIRE(digest == digest_of(input, piece_size + 1));
    if (digest == TOO_LARGE)
        return;
    int fd = file_of(input);
    analyse(fd, choice);
    close(fd);
}
