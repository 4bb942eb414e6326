#include "common/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/base/memory.h"

// Returns the length of the character at `text`, or 0 if it is not valid UTF-8.
static size_t decode_character(const char *text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 0;

    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    *character &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *character >= 0xd800 && *character <= 0xdfff;
    return *character < smallest[length] || *character > 0x10ffff || surrogate ? 0 : length;
}

// Returns the first invalid byte, or the terminator.
static const char *skip_valid(const char *text)
{
    uint32_t character;
    size_t length;
    while (*text && (length = decode_character(text, &character)))
        text += length;
    return text;
}

bool text_is_utf8(const char *text)
{
    return !*skip_valid(text);
}

char *text_repair_utf8(char *text)
{
    for (char *next = text; *(next = (char *)skip_valid(next));)
        *next = '?';
    return text;
}

static bool is_printable(uint32_t character)
{
    bool control = character < 0x20 || (character >= 0x7f && character < 0xa0);
    bool reorders =
        (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
    return !control && !reorders;
}

char *text_printable(const char *text)
{
    size_t ascii = 0;
    while (text[ascii] >= ' ' && text[ascii] <= '~')
        ascii++;
    if (!text[ascii])
        return xmemdup(text, ascii + 1);

    char *copy = xcalloc(strlen(text) + 1, sizeof "\\xNN" - 1);
    for (char *out = copy; *text;) {
        uint32_t character;
        size_t length = decode_character(text, &character);
        if (length && is_printable(character)) {
            memcpy(out, text, length);
            out += length;
            text += length;
        } else {
            out += sprintf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
    return copy;
}

void text_append(char **text, const char *format, ...)
{
    char *more;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&more, format, arguments);
    va_end(arguments);
    char *longer = xasprintf("%s%s", *text ? *text : "", (char *)must_allocate(length < 0 ? NULL : more));
    free(more);
    free(*text);
    *text = longer;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *text_after_byte_order_mark(const char *text)
{
    static const char mark[] = "\xef\xbb\xbf";
    return text_starts_with(text, mark) ? text + strlen(mark) : text;
}

const char *text_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool text_to_number(const char *text, uint64_t max, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && !errno && *number <= max;
}

bool text_matches_any(const char *const *patterns, const char *text)
{
    for (; *patterns; patterns++) {
        if (**patterns != *text)
            continue;
        size_t length = strlen(*patterns);
        if (length && (*patterns)[length - 1] == '*' ? strncmp(*patterns, text, length - 1) == 0
                                                     : strcmp(*patterns, text) == 0)
            return true;
    }
    return false;
}
