#include "client/text/csv_field.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

void csv_field_write(FILE *out, const char *text)
{
    char *printable = text_printable(text);
    const char *rest = printable, *start = rest + strspn(rest, " ");
    fputs(*start && strchr("=+-@", *start) ? "\"'" : "\"", out);
    for (const char *quote; (quote = strchr(rest, '"')); rest = quote + 1) {
        fwrite(rest, 1, quote - rest, out);
        fputs("\"\"", out);
    }
    fputs(rest, out);
    fputc('"', out);
    free(printable);
}
