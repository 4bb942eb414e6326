// Text in UTF-16 with a byte order mark, as PowerShell's '>' writes it.
#include <string.h>

#include "client/formats/unpack/binary_bytes.h"
#include "client/formats/unpack/unpacker.h"
#include "common/base/memory.h"

enum {
    BYTE_ORDER_MARK = 0xfeff,
    FIRST_HALF = 0xd800,
    SECOND_HALF = 0xdc00,
    HALF_BITS = 10,
    FIRST_PAIRED = 0x10000,
    REPLACEMENT = 0xfffd,
};

struct decoding {
    bool is_big_endian, has_begun;
    uint8_t input[UNPACKER_INPUT_BYTES];
    size_t held; // of `input`: the start of a character
    uint8_t text[UNPACKER_INPUT_BYTES / 2 * 3];
    size_t text_size, text_given;
};

static void *begin(struct input_stream *packed)
{
    const uint8_t *head = (const uint8_t *)packed->head;
    bool is_big_endian = memcmp(head, "\xfe\xff", 2) == 0;
    if ((!is_big_endian && memcmp(head, "\xff\xfe", 2) != 0) ||
        bytes_are_binary(head + is_big_endian, packed->head_size - is_big_endian, 2))
        return NULL;
    struct decoding *decoding = NEW(struct decoding);
    decoding->is_big_endian = is_big_endian;
    return decoding;
}

static uint32_t unit_at(const struct decoding *decoding, size_t at)
{
    return decoding->input[at + !decoding->is_big_endian] << 8 |
           decoding->input[at + decoding->is_big_endian];
}

static bool is_half(uint32_t unit, uint32_t which)
{
    return unit >> HALF_BITS == which >> HALF_BITS;
}

static void put_character(struct decoding *decoding, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = (character >= 0x80) + (character >= 0x800) + (character >= FIRST_PAIRED);
    decoding->text[decoding->text_size++] = leads[more] | character >> 6 * more;
    while (more--)
        decoding->text[decoding->text_size++] = 0x80 | (character >> 6 * more & 0x3f);
}

// Half of a pair may stand alone, as in a name that was cut. It must not take the end of its line with it.
static void convert(struct decoding *decoding, size_t size)
{
    decoding->text_size = decoding->text_given = 0;
    size_t at = 0;
    for (; at + 2 <= size; at += 2) {
        uint32_t character = unit_at(decoding, at);
        if (is_half(character, FIRST_HALF) && at + 4 > size)
            break;
        if (is_half(character, FIRST_HALF) && is_half(unit_at(decoding, at + 2), SECOND_HALF)) {
            at += 2;
            character =
                FIRST_PAIRED + ((character - FIRST_HALF) << HALF_BITS) + unit_at(decoding, at) - SECOND_HALF;
        } else if (is_half(character, FIRST_HALF) || is_half(character, SECOND_HALF)) {
            character = REPLACEMENT;
        }
        if (decoding->has_begun || character != BYTE_ORDER_MARK)
            put_character(decoding, character);
        decoding->has_begun = true;
    }
    decoding->held = size - at;
    memmove(decoding->input, decoding->input + at, decoding->held);
}

static size_t read_decoded(void *state, struct input_stream *stream, void *bytes, size_t room)
{
    struct decoding *decoding = state;
    while (decoding->text_given == decoding->text_size) {
        size_t size = unpacker_read_packed(stream, decoding->input + decoding->held,
                                           sizeof decoding->input - decoding->held);
        if (!size) {
            stream->is_cut = decoding->held > 0;
            return 0;
        }
        convert(decoding, decoding->held + size);
    }
    size_t size = MIN(room, decoding->text_size - decoding->text_given);
    memcpy(bytes, decoding->text + decoding->text_given, size);
    decoding->text_given += size;
    return size;
}

const struct unpacker utf16_unpacker = {begin, read_decoded, free, .high_ratio = 4000};
