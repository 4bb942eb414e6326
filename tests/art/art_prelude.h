// Headers that ART's sources use without naming them: libc++ brings them along, and libstdc++ does not.
#include <algorithm>
#include <cstring>
#include <functional>
#include <limits>
#include <math.h>
#include <memory>
#include <optional>
