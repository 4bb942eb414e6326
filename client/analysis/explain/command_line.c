#include "client/analysis/explain/command_line.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@"

// bash, zsh and Android's shell all read $'...'.
static void add_escaped(FILE *out, const char *word)
{
    fputs(" $'", out);
    for (; *word; word++)
        fprintf(out, strchr(PLAIN_CHARACTERS " ", *word) ? "%c" : "\\%03o", (unsigned char)*word);
    fputc('\'', out);
}

static void add_quoted(FILE *out, const char *word)
{
    fputs(" '", out);
    for (; *word; word++)
        fprintf(out, *word == '\'' ? "'\\%c'" : "%c", *word);
    fputc('\'', out);
}

static void add_word(FILE *out, const char *word)
{
    char *printable = text_printable(word);
    if (*word && !word[strspn(word, PLAIN_CHARACTERS)])
        fprintf(out, " %s", word);
    else if (strcmp(printable, word) == 0)
        add_quoted(out, word);
    else
        add_escaped(out, word);
    free(printable);
}

char *command_line_for_explain(const struct invocation *invocation, bool (*keeps)(const struct flag *flag))
{
    char *text;
    size_t size;
    FILE *out = must_allocate(open_memstream(&text, &size));
    fputs("perfctl explain", out);
    const char *name = invocation->operands.items[0];
    if (name) {
        // It must not be taken for a flag.
        char *path = xasprintf("%s%s", name[0] == '-' && name[1] ? "./" : "", name);
        add_word(out, path);
        free(path);
    }
    VEC_EACH (given, &invocation->flags) {
        if (!keeps(given->flag))
            continue;
        fprintf(out, " --%s", given->flag->name);
        if (given->flag->value)
            add_word(out, given->value);
    }
    fclose(out);
    return text;
}

char *command_line_for_file(const char *name)
{
    return command_line_for_explain(&(struct invocation){.operands.items = (char *[]){(char *)name}}, NULL);
}
