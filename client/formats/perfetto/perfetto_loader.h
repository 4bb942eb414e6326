// What the files that load a Perfetto trace share. It is the context of the decoder's listener.
#pragma once

#include "client/load/builder.h"
#include "common/perfetto/decoder.h"

struct perfetto_loader {
    struct builder *builder;
};
