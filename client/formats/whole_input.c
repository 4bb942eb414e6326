#include "client/formats/whole_input.h"

#include "common/base/vec.h"

enum {
    READ_BYTES = 1 << 16
};

bool whole_input_read(struct input_stream *stream, struct bytes *bytes, struct error *error)
{
    VEC(uint8_t) all = {0};
    for (size_t size = 1; size && all.count <= WHOLE_INPUT_MAX_BYTES; all.count += size) {
        VEC_RESERVE(&all, READ_BYTES);
        size = input_stream_read(stream, all.items + all.count, READ_BYTES);
    }
    *bytes = (struct bytes){all.items, all.count};
    if (stream->failed)
        *error = stream->error;
    else if (all.count > WHOLE_INPUT_MAX_BYTES)
        return FAIL(error, ERROR_LIMIT, "%s holds more than 1 GiB, which is the limit for its format",
                    stream->name);
    return !stream->failed;
}
