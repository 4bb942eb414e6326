#include "common/symbols/clones.h"

#include <ctype.h>
#include <string.h>

#include "common/base/memory.h"

enum suffix_kind {
    NO_SUFFIX,
    UNIQUE,
    COLD,
    COPY,
};

// A suffix is a word and perhaps a number.
static enum suffix_kind take_suffix(const char *symbol, size_t *length)
{
    static const struct {
        const char *word;
        enum suffix_kind kind;
    } suffixes[] = {{".cold", COLD},       {".isra", COPY},   {".constprop", COPY}, {".part", COPY},
                    {".lto_priv", UNIQUE}, {".llvm", UNIQUE}, {".__uniq", UNIQUE},  {".localalias", UNIQUE}};
    size_t end = *length;
    while (end > 0 && isxdigit((unsigned char)symbol[end - 1]))
        end--;
    end = end > 0 && end < *length && symbol[end - 1] == '.' ? end - 1 : *length;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        size_t size = strlen(suffixes[i].word);
        if (end > size && memcmp(symbol + end - size, suffixes[i].word, size) == 0) {
            *length = end - size;
            return suffixes[i].kind;
        }
    }
    return NO_SUFFIX;
}

struct symbol_stem symbol_stem_of(const char *symbol, size_t length)
{
    enum suffix_kind most = NO_SUFFIX;
    if (!memchr(symbol, '.', length))
        return (struct symbol_stem){.length = length};
    for (enum suffix_kind kind; (kind = take_suffix(symbol, &length)) != NO_SUFFIX;)
        most = MAX(most, kind);
    return (struct symbol_stem){length, most >= COLD, most == COLD};
}
