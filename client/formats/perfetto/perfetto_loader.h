// What the files that load a Perfetto trace share. It is the context of the decoder's listener.
#pragma once

#include "client/formats/perfetto/perfetto_heaps.h"
#include "client/formats/perfetto/perfetto_samples.h"
#include "client/formats/perfetto/supplement.h"
#include "common/perfetto/decoder.h"

struct perfetto_loader {
    struct builder *builder;
    struct perfetto_samples samples;
    struct perfetto_heaps heaps;
    struct supplement supplement;
};
