// Text in UTF-16 with a byte order mark, as PowerShell's '>' writes it. SQLite converts it, since a static
// build has no iconv.
#include <sqlite3.h>
#include <string.h>

#include "client/formats/unpack/binary_bytes.h"
#include "client/formats/unpack/unpacker.h"
#include "common/base/memory.h"

struct decoding {
    sqlite3 *database;
    sqlite3_stmt *echo;
    bool is_big_endian;
    uint8_t input[UNPACKER_INPUT_BYTES];
    size_t held;         // of `input`: the start of a character
    const uint8_t *text; // what is converted and not yet given; `echo` owns it
    size_t text_size;
};

static void *begin(struct input_stream *packed)
{
    const uint8_t *head = (const uint8_t *)packed->head;
    bool is_big_endian = memcmp(head, "\xfe\xff", 2) == 0;
    if ((!is_big_endian && memcmp(head, "\xff\xfe", 2) != 0) ||
        bytes_are_binary(head + is_big_endian, packed->head_size - is_big_endian, 2))
        return NULL;
    struct decoding *decoding = NEW_WITH(struct decoding, .is_big_endian = is_big_endian);
    if (sqlite3_open(":memory:", &decoding->database) == SQLITE_OK)
        sqlite3_prepare_v2(decoding->database, "SELECT ?", -1, &decoding->echo, NULL);
    must_allocate(decoding->echo);
    return decoding;
}

// Of the first `size` bytes of the input, those that are whole characters.
static size_t whole_size(const struct decoding *decoding, size_t size)
{
    size -= size % 2;
    bool ends_in_pair = size && (decoding->input[size - 1 - decoding->is_big_endian] & 0xfc) == 0xd8;
    return ends_in_pair ? size - 2 : size;
}

// SQLite drops the byte order mark.
static void convert(struct decoding *decoding, size_t size)
{
    size_t whole = whole_size(decoding, size);
    sqlite3_reset(decoding->echo);
    sqlite3_bind_text64(decoding->echo, 1, (const char *)decoding->input, whole, SQLITE_TRANSIENT,
                        decoding->is_big_endian ? SQLITE_UTF16BE : SQLITE_UTF16LE);
    sqlite3_step(decoding->echo);
    decoding->text = must_allocate((void *)sqlite3_column_text(decoding->echo, 0));
    decoding->text_size = sqlite3_column_bytes(decoding->echo, 0);
    decoding->held = size - whole;
    memmove(decoding->input, decoding->input + whole, decoding->held);
}

static size_t read_decoded(void *state, struct input_stream *stream, void *bytes, size_t room)
{
    struct decoding *decoding = state;
    while (!decoding->text_size) {
        size_t size = unpacker_read_packed(stream, decoding->input + decoding->held,
                                           sizeof decoding->input - decoding->held);
        if (!size) {
            stream->is_cut = decoding->held > 0;
            return 0;
        }
        convert(decoding, decoding->held + size);
    }
    size_t size = MIN(room, decoding->text_size);
    memcpy(bytes, decoding->text, size);
    decoding->text += size;
    decoding->text_size -= size;
    return size;
}

static void end(void *state)
{
    struct decoding *decoding = state;
    sqlite3_finalize(decoding->echo);
    sqlite3_close(decoding->database);
    free(decoding);
}

const struct unpacker utf16_unpacker = {begin, read_decoded, end, .high_ratio = 4000};
