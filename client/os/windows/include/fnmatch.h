#include <libiberty/fnmatch.h>
