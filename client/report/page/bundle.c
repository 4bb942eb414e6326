#include "client/report/page/bundle.h"

#include <string.h>
#include <zlib.h>

#include "client/report/page/assets.h"
#include "client/text/json_fields.h"
#include "common/base/text.h"

// The most that JavaScript's numbers hold exactly, with room for a difference.
#define LARGEST_VALUE (INT64_C(1) << 52)

json_t *bundle_string(const char *text)
{
    char *printable = text_printable(text);
    json_t *string = json_string(printable);
    free(printable);
    return string;
}

struct bundle bundle_new(const char *title, string_list *facts)
{
    json_t *array = json_strings(facts, bundle_string);
    string_list_free(facts);
    return (struct bundle){
        .data = json_pack("{s:o,s:o,s:{}}", "title", bundle_string(title), "facts", array, "tables")};
}

uint32_t bundle_text(struct bundle *bundle, const char *text)
{
    return key_table_intern_text(&bundle->texts, text);
}

void bundle_set(struct bundle *bundle, const char *key, json_t *value)
{
    json_object_set_new(bundle->data, key, value);
}

void bundle_row(struct bundle_table *table, const int64_t *values, size_t count)
{
    for (size_t column = 0; column < count; column++) {
        int64_t value = MAX(-LARGEST_VALUE, MIN(values[column], LARGEST_VALUE)),
                step = value - table->last[column];
        table->last[column] = value;
        uint64_t rest = (uint64_t)llabs(step) << 1 | (step < 0);
        for (; rest >= 0x80; rest >>= 7)
            VEC_PUSH(&table->bytes[column], rest | 0x80);
        VEC_PUSH(&table->bytes[column], rest);
    }
    table->count++;
}

void bundle_add_table(struct bundle *bundle, struct bundle_table *table)
{
    json_t *columns = json_array();
    json_object_set_new(json_object_get(bundle->data, "tables"), table->name,
                        json_pack("{s:I,s:I,s:o}", "count", (json_int_t)table->count, "offset",
                                  (json_int_t)bundle->packed.count, "columns", columns));
    const char *name = table->columns;
    for (size_t column = 0; *name; column++) {
        size_t length = strcspn(name, " "), size = table->bytes[column].count;
        json_array_append_new(columns, json_stringn(name, length));
        name += length + strspn(name + length, " ");
        if (size)
            memcpy(VEC_RESERVE(&bundle->packed, size) + bundle->packed.count, table->bytes[column].items,
                   size);
        bundle->packed.count += size;
        VEC_FREE(&table->bytes[column]);
    }
}

static json_t *base64_json(const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *text = xmalloc(size / 3 * 4 + 4), *out = text;
    for (size_t at = 0; at < size; at += 3) {
        size_t taken = MIN(size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < taken; i++)
            group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            *out++ = i <= taken ? digits[group >> (18 - 6 * i) & 63] : '=';
    }
    json_t *string = must_allocate(json_stringn_nocheck(text, out - text));
    free(text);
    return string;
}

static json_t *packed_json(const struct bundle *bundle)
{
    uLongf size = compressBound(bundle->packed.count);
    uint8_t *compressed = xmalloc(size);
    // With room for the worst case, only a lack of memory can fail it.
    int result = compress2(compressed, &size, bundle->packed.items, bundle->packed.count, Z_BEST_SPEED);
    json_t *string = base64_json(must_allocate(result == Z_OK ? compressed : NULL), size);
    free(compressed);
    return string;
}

// Only a '<' can end a script element, and in JSON it is always inside a string.
static int write_escaped(const char *json, size_t size, void *out)
{
    for (const char *bracket; (bracket = memchr(json, '<', size)); json = bracket + 1) {
        fwrite(json, 1, bracket - json, out);
        fputs("\\u003c", out);
        size -= bracket + 1 - json;
    }
    fwrite(json, 1, size, out);
    return 0;
}

// Writes the template up to a slot, and returns what follows the slot.
static const char *write_until(const char *template, const char *slot, FILE *out)
{
    const char *place = strstr(template, slot);
    fwrite(template, 1, place - template, out);
    return place + strlen(slot);
}

void bundle_write_page(struct bundle *bundle, FILE *out)
{
    json_t *texts = json_array();
    VEC_EACH (text, &bundle->texts.keys)
        json_array_append_new(texts, bundle_string(text->bytes));
    bundle_set(bundle, "texts", texts);
    bundle_set(bundle, "packed", packed_json(bundle));

    const char *rest = write_until((const char *)page_html, "{{style}}", out);
    fputs((const char *)page_css, out);
    rest = write_until(rest, "{{data}}", out);
    json_dump_callback(bundle->data, write_escaped, out, JSON_COMPACT | JSON_ENSURE_ASCII);
    rest = write_until(rest, "{{script}}", out);
    fputs((const char *)page_js, out);
    fputs(rest, out);

    json_decref(bundle->data);
    key_table_free(&bundle->texts);
    VEC_FREE(&bundle->packed);
}
