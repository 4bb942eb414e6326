// The members of a tar, and of a zip without its directory; the search among them; and the naming of files
// that are not read. The loaders have fuzzers of their own.
#include <unistd.h>

#include "client/formats/input_file.h"
#include "common/base/text.h"
#include "tests/fuzz/harness.h"

enum {
    MEMBERS_READ = 4
};

static bool read_all(struct input_stream *stream, void *context, struct error *error)
{
    (void)context;
    input_format_refuse(stream, error);
    input_stream_skip_to_end(stream);
    REQUIRE(stream->has_ended || !stream->depth);
    return true;
}

// Mutations would otherwise never get past a tar's checksums.
static void repair_checksums(char *bytes, size_t size)
{
    for (char *header = bytes; size >= 512; header += 512, size -= 512) {
        if (memcmp(header + 257, "ustar", 5) != 0)
            continue;
        memset(header + 148, ' ', 8);
        unsigned sum = 0;
        for (size_t i = 0; i < 512; i++)
            sum += (uint8_t)header[i];
        snprintf(header + 148, 8, "%06o", sum);
    }
}

void fuzz(struct bytes input)
{
    char *bytes = xmalloc(input.left + 1), name[] = "input";
    size_t size = input.left;
    bytes_read(&input, bytes, size);
    repair_checksums(bytes, size);
    int fd = file_of((struct bytes){(const uint8_t *)bytes, size});
    struct error error = {0};
    found_list found = {0};
    REQUIRE(input_file_list(&(struct input_file){fd, .name = name}, &found, &error) ? found.count > 0
                                                                                    : *error.message != 0);
    for (size_t i = 0; i < MIN(found.count, MEMBERS_READ); i++) {
        char *path = found.items[i].name;
        REQUIRE(text_is_utf8(path) && !strchr(path, '\n'));
        const char *slash = strchr(path, '/');
        input_file_use(&(struct input_file){fd, path, .member = slash ? slash + 1 : NULL}, read_all, NULL,
                       &error);
    }
    found_list_free(&found);
    close(fd);
    free(bytes);
}
