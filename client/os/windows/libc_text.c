// The calls on strings that prelude.h declares.
#include <string.h>

char *strcasestr(const char *text, const char *part)
{
    for (size_t length = strlen(part); strncasecmp(text, part, length) != 0; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

char *strsep(char **rest, const char *separators)
{
    char *word = *rest;
    if (!word)
        return NULL;
    char *end = word + strcspn(word, separators);
    *rest = *end ? end + 1 : NULL;
    *end = '\0';
    return word;
}

void *memmem(const void *bytes, size_t size, const void *part, size_t part_size)
{
    if (!part_size)
        return (void *)bytes;
    for (const char *next = bytes, *end = next + size;
         (size_t)(end - next) >= part_size &&
         (next = memchr(next, *(const char *)part, end - next - part_size + 1));
         next++)
        if (memcmp(next, part, part_size) == 0)
            return (void *)next;
    return NULL;
}

char *stpcpy(char *to, const char *from)
{
    size_t length = strlen(from);
    return (char *)memcpy(to, from, length + 1) + length;
}

char *strndup(const char *text, size_t length)
{
    length = strnlen(text, length);
    char *copy = calloc(length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}
