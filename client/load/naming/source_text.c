#include "client/load/naming/source_text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "client/os/files.h"
#include "client/os/paths.h"
#include "common/base/clock.h"
#include "common/base/text.h"

enum {
    TAB_WIDTH = 4
};

static char *without_tabs(const char *line)
{
    VEC(char) out = {0};
    for (; *line && *line != '\r' && *line != '\n'; line++) {
        VEC_PUSH(&out, *line == '\t' ? ' ' : *line);
        while (*line == '\t' && out.count % TAB_WIDTH)
            VEC_PUSH(&out, ' ');
    }
    VEC_PUSH(&out, '\0');
    return out.items;
}

// Takes over `path`.
static struct source_text read_text(char *path)
{
    struct file_status status = file_status(path);
    bool is_text = status.kind == FILE_REGULAR && status.size > 0;
    if (is_text && status.size > MAX_SOURCE_MIB << 20)
        return (struct source_text){.path = path, .is_too_large = true};
    FILE *file = is_text ? fopen(path, "r") : NULL;
    if (!file) {
        free(path);
        return (struct source_text){0};
    }
    struct source_text text = {.path = path,
                               .modified_unix_ns = status.modified_unix_ns / NS_PER_SECOND * NS_PER_SECOND};
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) >= 0;) {
        char *shown = without_tabs(text.lines.count ? line : text_after_byte_order_mark(line));
        VEC_PUSH(&text.lines, shown);
    }
    free(line);
    fclose(file);
    return text;
}

static bool begins_with_drive(const char *path)
{
    return isalpha((unsigned char)path[0]) && path[1] == ':' && (path[2] == '/' || path[2] == '\\');
}

char *source_path_join(const char *folder, const char *file)
{
    bool is_whole = file[0] == '/' || !*folder;
    char *path = xasprintf("%s%s%s", is_whole ? "" : folder, is_whole ? "" : "/", file);
    // libdw takes a path with a drive letter for a relative one, and has put a folder before it.
    const char *drive = NULL;
    for (const char *next = path; *next; next++)
        if ((next == path || next[-1] == '/') && begins_with_drive(next))
            drive = next;
    if (!drive)
        return path;
    memmove(path, drive, strlen(drive) + 1);
    for (char *slash = path; (slash = strchr(slash, '\\'));)
        *slash = '/';
    return path;
}

struct source_text source_text_find(const char *path, const string_list *folders)
{
    for (const char *rest = path; rest; rest = strchr(rest, '/')) {
        rest += strspn(rest, "/");
        VEC_EACH (folder, folders) {
            struct source_text text = read_text(xasprintf("%s/%s", *folder, rest));
            if (text.path)
                return text;
        }
    }
    return path_is_local(path) ? read_text(xstrdup(path)) : (struct source_text){0};
}

const char *source_text_line(const struct source_text *text, uint64_t line)
{
    return line >= 1 && line <= text->lines.count ? text->lines.items[line - 1] : NULL;
}

void source_text_free(struct source_text *text)
{
    free(text->path);
    string_list_free(&text->lines);
}
