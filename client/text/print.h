// What perfctl says: results on standard output, notes and errors on standard error. Text from targets and
// devices is made printable on the way.
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "common/base/error.h"

// Formats a line, makes it printable and adds the newline.
__attribute__((format(printf, 2, 3))) void print_line(FILE *out, const char *format, ...);

#define NOTE_PREFIX "perfctl: "

// A line on standard error.
#define print_note(...) print_line(stderr, NOTE_PREFIX __VA_ARGS__)

// Prints a document on one line of standard output, and releases it.
void print_json(json_t *document);

// Prints what `write` makes of `subject`: as it is, or with `json` as {"text"}.
void print_document(void (*write)(FILE *out, const void *subject), const void *subject, bool json);

// The sentence on standard error; with `json`, also the error document on standard output.
void print_error(const struct error *error, bool json);

// {"error": {"code", "message"}}
json_t *error_json(const struct error *error);

// A JSON string, also of text that is not valid UTF-8.
json_t *json_text(const char *text);
