#include "client/text/print.h"

#include <stdarg.h>

#include "common/base/memory.h"
#include "common/base/text.h"

void print_line(FILE *out, const char *format, ...)
{
    char *line;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&line, format, arguments);
    va_end(arguments);

    char *printable = text_printable(must_allocate(length < 0 ? NULL : line));
    fprintf(out, "%s\n", printable);
    free(printable);
    free(line);
}

void print_json(json_t *document)
{
    // As ASCII, so that no name can bring a C1 control to a terminal.
    json_dumpf(document, stdout, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
    putchar('\n');
    fflush(stdout);
    json_decref(document);
}

void print_document(void (*write)(FILE *out, const void *subject), const void *subject, bool json)
{
    char *text;
    size_t size;
    FILE *out = must_allocate(open_memstream(&text, &size));
    write(out, subject);
    fclose(out);
    if (json)
        print_json(json_pack("{s:o}", "text", json_text(text)));
    else
        fputs(text, stdout);
    free(text);
}

void print_error(const struct error *error, bool json)
{
    print_note("%s", error->message);
    if (json)
        print_json(error_json(error));
}

json_t *error_json(const struct error *error)
{
    return json_pack("{s:{s:o,s:o}}", "error", "code", json_text(error->code), "message",
                     json_text(error->message));
}

json_t *json_text(const char *text)
{
    char *repaired = text_repair_utf8(xstrdup(text));
    json_t *string = json_string_nocheck(repaired);
    free(repaired);
    return string;
}
