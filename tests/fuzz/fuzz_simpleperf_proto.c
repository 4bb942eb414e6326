// simpleperf's protobuf, through one of perfctl's analyses, which the first byte chooses.
#include <unistd.h>

#include "tests/fuzz/analyses.h"
#include "tests/fuzz/harness.h"

void fuzz(struct bytes input)
{
    uint8_t choice = next_byte(&input);
    int fd = file_of(input);
    analyse(fd, choice);
    close(fd);
}
