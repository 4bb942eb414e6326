#include "client/text/names.h"

#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/symbols/clones.h"

#define ELLIPSIS "..."
#define ALTERNATIVE " or "
#define LINKER_PREFIX "__dl_"

enum {
    ELLIPSIS_LENGTH = sizeof ELLIPSIS - 1,
    DEEPEST_BRACKETS_KEPT = 3,
};

size_t name_without_source(const char *name)
{
    const char *open = strrchr(name, '[');
    bool has_source = open && open > name + 1 && open[-1] == ' ' && text_ends_with(open, "]") &&
                      !text_starts_with(open, "[clone .");
    return has_source ? (size_t)(open - 1 - name) : strlen(name);
}

char *name_with_source(const char *symbol, const char *source)
{
    return xasprintf("%s [%s]", symbol, source);
}

static char *demangle_symbol(struct demangler *demangler, const char *symbol, const char *source)
{
    // Android's dynamic linker has this before each symbol, and so before the mangling.
    if (text_starts_with(symbol, LINKER_PREFIX) && symbol[strlen(LINKER_PREFIX)])
        symbol += strlen(LINKER_PREFIX);
    // simpleperf demangles what it finds in some files, and leaves clones' suffixes in this form.
    const char *clone = strstr(symbol, " [clone .");
    size_t length = clone ? (size_t)(clone - symbol) : *symbol ? 1 + strcspn(symbol + 1, "@") : 0;
    // A stub in the procedure linkage table is not the function that it leads to.
    const char *stub = strcmp(symbol + length, "@plt") == 0 ? "@plt" : "";

    char *bare = xstrndup(symbol, symbol_stem_of(symbol, length).length);
    char demangled[DEMANGLED_MAX];
    char *name = xasprintf("%s%s%s", demangle(demangler, bare, demangled) ? demangled : bare, stub, source);
    free(bare);
    return name;
}

char *name_from_symbol(struct demangler *demangler, const char *symbol)
{
    char *own = xstrndup(symbol, name_without_source(symbol));
    char *name = demangle_symbol(demangler, own, symbol + strlen(own));
    free(own);
    return name;
}

// The length without the bracketed group that ends the text, or `length` if there is none.
static size_t without_group(const char *text, size_t length, char open, char close)
{
    if (length == 0 || text[length - 1] != close)
        return length;
    for (size_t i = length, depth = 0; i-- > 0;) {
        depth += (text[i] == close) - (text[i] == open);
        if (depth == 0)
            return i;
    }
    return length;
}

static size_t without_parameters(const char *name)
{
    const char *close = strrchr(name, ')');
    // Only qualifiers may follow: "f()::{lambda}" has no parameters of its own.
    if (!close || (close[1] && close[1] != ' ') || strpbrk(close, ":>"))
        return strlen(name);
    return without_group(name, close + 1 - name, '(', ')');
}

static bool is_last_word(const char *text, size_t length, const char *word)
{
    size_t size = strlen(word);
    return size <= length && memcmp(text + length - size, word, size) == 0 &&
           (size == length || text[length - size - 1] == ' ');
}

static bool matches_whole(const char *name, const char *typed)
{
    size_t length = without_parameters(name);
    if (strcmp(name, typed) == 0 || (strlen(typed) == length && strncmp(name, typed, length) == 0))
        return true;
    size_t plain_length = without_group(name, length, '<', '>');
    return name[length] && plain_length < length &&
           (is_last_word(name, length, typed) || is_last_word(name, plain_length, typed));
}

bool name_matches(const char *name, const char *typed)
{
    size_t length = name_without_source(name);
    if (!name[length])
        return matches_whole(name, typed);
    size_t typed_length = name_without_source(typed);
    char *own = xstrndup(name, length), *wanted = xstrndup(typed, typed_length);
    bool matches = (!typed[typed_length] || strcmp(name + length, typed + typed_length) == 0) &&
                   matches_whole(own, wanted);
    free(wanted);
    free(own);
    return matches;
}

bool name_may_match(const char *name, const char *typed)
{
    for (const char *end; (end = strstr(name, ALTERNATIVE)); name = end + strlen(ALTERNATIVE)) {
        char *first = xstrndup(name, end - name);
        bool matches = name_matches(first, typed) || name_matches(end + strlen(ALTERNATIVE), typed);
        free(first);
        if (matches)
            return true;
    }
    return false;
}

bool name_starts_with_any(const char *name, const char *const *prefixes)
{
    while (*prefixes && !text_starts_with(name, *prefixes))
        prefixes++;
    return *prefixes;
}

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

size_t name_width(const char *name)
{
    size_t width = 0;
    for (; *name; name++)
        width += starts_character(*name);
    return width;
}

// Replaces, in place, the contents of each bracket that is inside `kept_depth` others. An operator's lone
// bracket is left alone, or at worst pairs with another.
static void elide_brackets(char *name, size_t kept_depth)
{
    char *out = name, *contents = NULL;
    size_t depth = 0;
    for (const char *in = name; *in; in++) {
        bool closes = (*in == '>' || *in == ')') && depth > 0;
        if (closes && --depth == kept_depth && contents && out - contents > ELLIPSIS_LENGTH)
            out = (char *)memcpy(contents, ELLIPSIS, ELLIPSIS_LENGTH) + ELLIPSIS_LENGTH;
        *out++ = *in;
        if ((*in == '<' || *in == '(') && depth++ == kept_depth)
            contents = out;
    }
    *out = '\0';
}

static const char *skip_characters(const char *text, size_t count)
{
    for (; count > 0; count--)
        while (!starts_character(*++text))
            ;
    return text;
}

char *name_shorten(const char *name, size_t width)
{
    char *copy = xstrdup(name);
    for (size_t depth = DEEPEST_BRACKETS_KEPT + 1; depth-- > 0 && name_width(copy) > width;)
        elide_brackets(copy, depth);
    size_t full = name_width(copy);
    if (full <= width)
        return copy;

    // The end has the function's own name, so it gets the larger part.
    size_t head = (width - ELLIPSIS_LENGTH) / 3, tail = width - ELLIPSIS_LENGTH - head;
    char *shorter = xasprintf("%.*s" ELLIPSIS "%s", (int)(skip_characters(copy, head) - copy), copy,
                              skip_characters(copy, full - tail));
    free(copy);
    return shorter;
}
