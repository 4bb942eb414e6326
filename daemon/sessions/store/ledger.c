#include "daemon/sessions/store/ledger.h"

#include <string.h>

#include "common/base/message.h"
#include "daemon/platform/linux/log.h"

struct ledger {
    struct catalog *catalog;
    session_list unsaved;
};

struct ledger *ledger_open(struct state_dir *dir, struct error *error)
{
    struct catalog *catalog = catalog_open(dir, error);
    if (!catalog)
        return NULL;
    struct ledger *ledger = NEW(struct ledger);
    ledger->catalog = catalog;
    return ledger;
}

void ledger_close(struct ledger *ledger)
{
    if (!ledger)
        return;
    ledger_retry(ledger);
    VEC_EACH (session, &ledger->unsaved)
        message_free(*session);
    VEC_FREE(&ledger->unsaved);
    catalog_close(ledger->catalog);
    free(ledger);
}

struct catalog *ledger_catalog(const struct ledger *ledger)
{
    return ledger->catalog;
}

void ledger_save(struct ledger *ledger, const Perfd__Session *session)
{
    struct error error;
    if (catalog_update(ledger->catalog, session, &error))
        return;
    log_error("session %s: %s", session->id, error.message);
    VEC_PUSH(&ledger->unsaved, message_copy(&session->base));
}

void ledger_retry(struct ledger *ledger)
{
    struct error error;
    session_list *unsaved = &ledger->unsaved;
    while (unsaved->count && catalog_update(ledger->catalog, unsaved->items[unsaved->count - 1], &error))
        message_free(unsaved->items[--unsaved->count]);
}

const Perfd__Session *ledger_find_unsaved(const struct ledger *ledger, const char *id)
{
    VEC_EACH (session, &ledger->unsaved)
        if (strcmp((*session)->id, id) == 0)
            return *session;
    return NULL;
}
