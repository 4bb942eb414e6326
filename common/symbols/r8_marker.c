#include "common/symbols/r8_marker.h"

#include <string.h>

#include "common/base/text.h"

#define ID_KEY "\"pg-map-id\":\""

// A library that R8 shrank to class files may hand its own marker on. Early releases name no backend.
static bool is_of_dex(const char *marker)
{
    return strstr(marker, "\"backend\":") ? strstr(marker, "\"backend\":\"dex\"")
                                          : strstr(marker, "\"min-api\":");
}

static struct r8_map_id id_in(const char *marker)
{
    struct r8_map_id id = {""};
    const char *key = strstr(marker, ID_KEY), *value = key ? key + strlen(ID_KEY) : "";
    size_t length = strcspn(value, "\"\\");
    if (value[length] == '"' && length < sizeof id.text)
        memcpy(id.text, value, length);
    return text_is_utf8(id.text) ? id : (struct r8_map_id){""};
}

bool r8_marker_read(const struct dex_file *dex, struct r8_map_id *id)
{
    *id = (struct r8_map_id){""};
    if (dex_file_string_with(dex, "~~L8{", 0))
        return false;
    bool is_marked = false;
    const char *marker;
    for (uint32_t i = 0; (marker = dex_file_string_with(dex, "~~R8{", i)); i++) {
        if (!is_of_dex(marker))
            continue;
        struct r8_map_id own = id_in(marker);
        *id = !is_marked || strcmp(id->text, own.text) == 0 ? own : (struct r8_map_id){""};
        is_marked = true;
    }
    return is_marked || dex_file_string_with(dex, "~~D8{", 0);
}
