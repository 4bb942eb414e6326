#include "daemon/recorder/targets/namesakes.h"

#include <unistd.h>

#include "daemon/recorder/targets/target.h"

enum {
    LOOKS_WHILE_YOUNG = 64
};

void namesakes_look(struct namesakes *namesakes, const pid_list *processes, const char *name, bool none_runs)
{
    struct map present = {0};
    namesakes->found.count = 0;
    VEC_EACH (pid, processes) {
        uintptr_t looks = map_get(&namesakes->looks_by_pid, *pid) + 1;
        map_put(&present, *pid, looks);
        bool is_due = looks <= LOOKS_WHILE_YOUNG ? (looks & (looks - 1)) == 0
                                                 : none_runs && looks % LOOKS_WHILE_YOUNG == 0;
        if (is_due && proc_has_name(*pid, name) && *pid != getpid() && target_is_alive(*pid))
            VEC_PUSH(&namesakes->found, *pid);
    }
    map_free(&namesakes->looks_by_pid);
    namesakes->looks_by_pid = present;
}

void namesakes_free(struct namesakes *namesakes)
{
    map_free(&namesakes->looks_by_pid);
    VEC_FREE(&namesakes->found);
}
