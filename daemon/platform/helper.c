#include "daemon/platform/helper.h"

#include <signal.h>
#include <sys/prctl.h>

#include "common/base/memory.h"
#include "daemon/platform/capabilities.h"
#include "daemon/platform/linux/rlimit.h"

// What is refused here only makes a limit or a loss likelier, and those are reported when they happen.
void helper_prepare(const char *name)
{
    prctl(PR_SET_NAME, name);
    // A signal to the whole service or terminal is the daemon's to act on; it then stops this process in
    // order.
    const int ignored[] = {SIGPIPE, SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    limit_raise_to_hard(RLIMIT_NOFILE);
    limit_raise_to_hard(RLIMIT_MEMLOCK);
    // Events wait for each of its threads, so those must not queue behind the target's.
    capabilities_raise_priority();
}
