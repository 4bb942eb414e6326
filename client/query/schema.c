#include "client/query/schema.h"

#include "client/query/functions.h"
#include "common/base/text.h"

void schema_print(const struct store *store, FILE *out)
{
    layout_paragraph(
        out, "",
        "Times are in nanoseconds, on the recording's own clock. What is unknown is NULL, and a flag is 0 "
        "or 1. Unlike pid and tid, thread_id and the other ids that join tables are never the same in two "
        "recordings. Columns marked * are text.");
    VEC_EACH (table, &store->tables) {
        fprintf(out, "\n%s\n", table->description->name);
        layout_paragraph(out, "  ", table->description->about);
        char *columns = NULL;
        VEC_EACH (column, &table->columns)
            text_append(&columns, "%s%s%s", columns ? ", " : "", column->name, column->is_text ? "*" : "");
        layout_take_paragraph(out, "    ", columns);
    }
    for (const struct sql_function *function = sql_functions; function->name; function++) {
        fprintf(out, "\n%s(%s)\n", function->name, function->arguments);
        layout_paragraph(out, "  ", function->about);
    }
}

json_t *schema_json(const struct store *store)
{
    json_t *schema = json_object(), *tables = set_array(schema, "tables"),
           *functions = set_array(schema, "functions");
    VEC_EACH (table, &store->tables) {
        json_t *object = append_object(tables);
        set_text(object, "name", table->description->name);
        set_text(object, "about", table->description->about);
        json_t *columns = set_array(object, "columns");
        VEC_EACH (column, &table->columns)
            json_array_append_new(columns, json_pack("{s:s,s:s}", "name", column->name, "type",
                                                     column->is_text ? "text" : "integer"));
    }
    for (const struct sql_function *function = sql_functions; function->name; function++)
        json_array_append_new(functions, json_pack("{s:s,s:s,s:s}", "name", function->name, "arguments",
                                                   function->arguments, "about", function->about));
    return schema;
}
