// perfd: the daemon that records.
#include <stdio.h>

#include "common/base/version.h"

int main(void)
{
    puts("perfd " PERFD_VERSION);
    return 0;
}
