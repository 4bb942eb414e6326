// A mapping is lines of these forms. Few classes are ever asked for, so a class's methods are indexed only
// then.
//
//     com.example.Feed -> a.b:
//         int count -> a
//         1:4:void com.example.Cache.get(int):30:33 -> c      inlined into the next, which has the same range
//         1:4:void refresh():12 -> c
#include "client/load/naming/proguard.h"

#include <stdio.h>
#include <string.h>

#include "client/model/intern.h"
#include "client/model/java.h"
#include "client/os/files.h"
#include "common/base/io.h"
#include "common/base/text.h"

#define ARROW " -> "
#define ID_HEADING "# pg_map_id: "
#define HASH_HEADING "# pg_map_hash: SHA-256 "

enum {
    MAX_FILE_SIZE = 1 << 30,
    READ_SIZE = 1 << 20,
    HEAD_SIZE = 8 << 10,
    MAX_ALTERNATIVES = 8,
};

// A part of a line.
struct span {
    const char *text;
    int length;
};

struct line {
    enum {
        LINE_NOTHING,
        LINE_CLASS,
        LINE_FIELD,
        LINE_METHOD,
        LINE_MALFORMED,
    } kind;
    struct span original, renamed;
    struct span range;  // of a method's lines in the dex file; may be empty
    bool has_call_line; // as a method has when the one before was inlined into it
    const char *next;   // NULL after the last line
};

struct method_line {
    struct span renamed;
    const char *text;
};

struct class
{
    const char *text; // from its own line on
    uint32_t mapping;
    bool is_indexed;
    VEC(struct method_line) methods; // by name, and then as in the file
};

typedef VEC(struct class) class_list;

struct proguard {
    string_list texts, notes;
    proguard_mapping_list mappings;
    struct key_table names;  // of classes, after renaming
    VEC(class_list) classes; // for each of those names: one, unless there are several files
};

static struct span span_between(const char *start, const char *end)
{
    return (struct span){start, (int)(end - start)};
}

static int compare_spans(struct span a, struct span b)
{
    return a.length != b.length ? COMPARE(a.length, b.length) : memcmp(a.text, b.text, a.length);
}

static void parse_member(const char *start, const char *arrow, struct line *line)
{
    const char *open = memchr(start, '(', arrow - start), *name = open ? open : arrow;
    const char *close = open ? memchr(open, ')', arrow - open) : NULL;
    while (name > start && name[-1] != ' ')
        name--;
    if (name == start || name == open || (open && !close))
        return;
    line->kind = open ? LINE_METHOD : LINE_FIELD;
    line->original = span_between(name, open ? open : arrow);
    line->range = (struct span){start, (int)strspn(start, "0123456789:")};
    line->has_call_line = close && close[1] == ':';
}

static struct line parse_line(const char *text)
{
    const char *start = text + strspn(text, " \t"), *end = start + strcspn(start, "\r\n");
    struct line line = {.next = *end ? end + 1 + (end[0] == '\r' && end[1] == '\n') : NULL};
    while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    if (start == end || *start == '#')
        return line;

    line.kind = LINE_MALFORMED;
    const char *arrow = memmem(start, end - start, ARROW, strlen(ARROW));
    if (!arrow)
        return line;
    bool is_class = end[-1] == ':';
    line.renamed = span_between(arrow + strlen(ARROW), end - is_class);
    if (line.renamed.length == 0 || memchr(line.renamed.text, ' ', line.renamed.length))
        return line;
    if (!is_class) {
        parse_member(start, arrow, &line);
    } else if (!memchr(start, ' ', arrow - start)) {
        line.kind = LINE_CLASS;
        line.original = span_between(start, arrow);
    }
    return line;
}

// The word after a heading in the comments before the first class, or empty. The caller frees it.
static char *head_value(const char *text, const char *heading)
{
    for (struct line line; text && (line = parse_line(text)).kind == LINE_NOTHING; text = line.next)
        if (text_starts_with(text, heading))
            return xstrndup(text + strlen(heading), strcspn(text + strlen(heading), " \t\r\n"));
    return xstrdup("");
}

char *proguard_read_id(const char *path, bool *is_hash)
{
    char head[HEAD_SIZE] = "";
    int fd = file_open(path);
    if (fd >= 0 && io_read_all(fd, head, sizeof head - 1) < 0)
        head[0] = '\0';
    io_close(&fd);
    const char *text = text_after_byte_order_mark(head);
    // Releases that write no hash do not let the build choose the id.
    char *id = head_value(text, ID_HEADING), *hash = head_value(text, HASH_HEADING);
    *is_hash = !*hash || text_starts_with(hash, id);
    free(hash);
    return id;
}

static bool check_text(const char *text, const char *path, struct error *error)
{
    bool in_class = false;
    for (size_t number = 1; text; number++) {
        struct line line = parse_line(text);
        in_class |= line.kind == LINE_CLASS;
        if (line.kind == LINE_MALFORMED || (line.kind != LINE_NOTHING && !in_class))
            return FAIL(error, ERROR_INVALID,
                        "%s is not an R8 or ProGuard mapping, or is damaged: line %zu is not a class or a "
                        "member of one",
                        path, number);
        text = line.next;
    }
    return in_class ||
           FAIL(error, ERROR_INVALID, "%s is not an R8 or ProGuard mapping: it has no class", path);
}

// It may be a pipe, so its size is not asked for.
static char *read_text(int fd, const char *path, struct error *error)
{
    VEC(char) text = {0};
    for (;;) {
        char *piece = VEC_RESERVE(&text, READ_SIZE + 1) + text.count;
        ssize_t size = io_read_all(fd, piece, READ_SIZE);
        if (size < 0) {
            error_set_errno(error, "cannot read %s", path);
        } else if (memchr(piece, '\0', size)) {
            error_set(error, ERROR_INVALID,
                      "%s is not an R8 or ProGuard mapping in UTF-8: it has zero bytes, as UTF-16 does",
                      path);
        } else if ((text.count += size) > MAX_FILE_SIZE) {
            error_set(error, ERROR_LIMIT, "%s is larger than 1 GiB, the limit for a mapping", path);
        } else if (size < READ_SIZE) {
            piece[size] = '\0';
            return text.items;
        } else {
            continue;
        }
        VEC_FREE(&text);
        return NULL;
    }
}

static class_list *classes_named(struct proguard *proguard, struct span name)
{
    uint32_t id = key_table_intern(&proguard->names, name.text, name.length);
    VEC_EXTEND_TO(&proguard->classes, id);
    return &proguard->classes.items[id];
}

static void index_classes(struct proguard *proguard, const char *text)
{
    while (text) {
        struct line line = parse_line(text);
        if (line.kind == LINE_CLASS) {
            class_list *classes = classes_named(proguard, line.renamed);
            VEC_PUSH(classes, (struct class){.text = text, .mapping = proguard->mappings.count});
        }
        text = line.next;
    }
}

struct proguard *proguard_new(void)
{
    return NEW(struct proguard);
}

bool proguard_add_text(struct proguard *proguard, char *text, const char *name, struct error *error)
{
    VEC_PUSH(&proguard->texts, text);
    const char *start = text_after_byte_order_mark(text);
    if (!check_text(start, name, error))
        return false;
    index_classes(proguard, start);
    VEC_PUSH(&proguard->mappings,
             (struct proguard_mapping){.name = xstrdup(name), .id = head_value(start, ID_HEADING)});
    return true;
}

static bool add_file(struct proguard *proguard, const char *path, struct error *error)
{
    int fd = file_open(path);
    if (fd < 0)
        return FAIL_ERRNO(error, "cannot read %s", path);
    char *text = read_text(fd, path, error);
    io_close(&fd);
    return text && proguard_add_text(proguard, text, path, error);
}

bool proguard_add(struct proguard *proguard, const char *path, struct error *error)
{
    if (add_file(proguard, path, error))
        return true;
    VEC_PUSH(&proguard->notes, xasprintf("%s; it was not used", error->message));
    return false;
}

bool proguard_add_found(struct proguard *proguard, const char *path, struct error *error)
{
    if (!add_file(proguard, path, error))
        return false;
    proguard->mappings.items[proguard->mappings.count - 1].needs_proof = true;
    return true;
}

proguard_mapping_list *proguard_mappings(struct proguard *proguard)
{
    return &proguard->mappings;
}

const string_list *proguard_notes(const struct proguard *proguard)
{
    return &proguard->notes;
}

// A method that R8 moved from another class is written with that class.
static void add_alternative(string_list *names, struct span class, struct span method)
{
    char *name = memchr(method.text, '.', method.length)
                     ? xstrndup(method.text, method.length)
                     : xasprintf("%.*s.%.*s", class.length, class.text, method.length, method.text);
    bool wanted = names->count <= MAX_ALTERNATIVES;
    VEC_EACH (known, names)
        wanted &= strcmp(*known, name) != 0;
    if (wanted)
        VEC_PUSH(names, name);
    else
        free(name);
}

static int compare_methods(const void *left, const void *right)
{
    const struct method_line *a = left, *b = right;
    int order = compare_spans(a->renamed, b->renamed);
    return order ? order : COMPARE(a->text, b->text);
}

static void index_methods(struct class *class)
{
    struct line line = parse_line(class->text);
    for (const char *text; (text = line.next) && (line = parse_line(text)).kind != LINE_CLASS;)
        if (line.kind == LINE_METHOD)
            VEC_PUSH(&class->methods, (struct method_line){line.renamed, text});
    VEC_SORT(&class->methods, compare_methods);
    class->is_indexed = true;
}

// The place of the first method whose name is not before `renamed`.
static size_t find_methods(const struct class *class, struct span renamed)
{
    size_t low = 0;
    for (size_t high = class->methods.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_spans(class->methods.items[middle].renamed, renamed) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_methods(string_list *names, struct class *class, struct span renamed)
{
    if (!class->is_indexed)
        index_methods(class);
    struct span owner = parse_line(class->text).original;
    struct line held = {0};
    for (size_t i = find_methods(class, renamed);
         i < class->methods.count && compare_spans(class->methods.items[i].renamed, renamed) == 0; i++) {
        struct line line = parse_line(class->methods.items[i].text);
        bool held_is_inlined =
            line.has_call_line && line.range.length && compare_spans(held.range, line.range) == 0;
        if (held.kind == LINE_METHOD && !held_is_inlined)
            add_alternative(names, owner, held.original);
        held = line;
    }
    // A method that is not listed has kept its name.
    add_alternative(names, owner, held.kind == LINE_METHOD ? held.original : renamed);
}

static bool is_for(const struct proguard_mapping *mapping, const char *map_id)
{
    return !mapping->is_set_aside &&
           (*mapping->id && *map_id ? strcmp(mapping->id, map_id) == 0 : !mapping->needs_proof);
}

char *proguard_restore(struct proguard *proguard, const char *name, const char *map_id)
{
    const char *class = java_after_shared_mark(name), *dot = strrchr(class, '.');
    if (!dot)
        return NULL;
    class_list *classes = classes_named(proguard, span_between(class, dot));

    string_list names = {0};
    VEC_EACH (candidate, classes)
        if (is_for(&proguard->mappings.items[candidate->mapping], map_id))
            add_methods(&names, candidate, span_between(dot + 1, dot + strlen(dot)));
    char *restored = names.count ? xstrndup(name, class - name) : NULL;
    for (size_t i = 0; i < names.count; i++)
        text_append(&restored, "%s%s", i ? " or " : "", i < MAX_ALTERNATIVES ? names.items[i] : "others");
    string_list_free(&names);
    return restored;
}

void proguard_free(struct proguard *proguard)
{
    if (!proguard)
        return;
    VEC_EACH (classes, &proguard->classes) {
        VEC_EACH (class, classes)
            VEC_FREE(&class->methods);
        VEC_FREE(classes);
    }
    VEC_FREE(&proguard->classes);
    VEC_EACH (mapping, &proguard->mappings) {
        free(mapping->name);
        free(mapping->id);
    }
    VEC_FREE(&proguard->mappings);
    key_table_free(&proguard->names);
    string_list_free(&proguard->texts);
    string_list_free(&proguard->notes);
    free(proguard);
}
