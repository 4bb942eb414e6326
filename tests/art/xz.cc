// ART compresses the JIT's debug information with a version of the LZMA SDK that Debian lacks. liblzma writes
// the same format.
#include <lzma.h>

#include "android-base/logging.h"
#include "elf/xz_utils.h"

void art::XzCompress(ArrayRef<const uint8_t> plain, std::vector<uint8_t> *packed, int level)
{
    lzma_options_lzma options;
    lzma_lzma_preset(&options, level);
    options.dict_size = 16 << 10; // the size of ART's blocks
    lzma_filter filters[] = {{LZMA_FILTER_LZMA2, &options}, {LZMA_VLI_UNKNOWN, nullptr}};
    size_t size = packed->size();
    packed->resize(size + lzma_stream_buffer_bound(plain.size()));
    CHECK_EQ(lzma_stream_buffer_encode(filters, LZMA_CHECK_CRC32, nullptr, plain.data(), plain.size(),
                                       packed->data(), &size, packed->size()),
             LZMA_OK);
    packed->resize(size);
}

void art::XzDecompress(ArrayRef<const uint8_t> packed, std::vector<uint8_t> *plain)
{
    lzma_ret result = LZMA_BUF_ERROR;
    size_t size = 0;
    for (size_t room = 8 * packed.size(); result == LZMA_BUF_ERROR; room *= 2) {
        uint64_t memory = UINT64_MAX;
        size_t read = 0;
        plain->resize(room);
        result = lzma_stream_buffer_decode(&memory, 0, nullptr, packed.data(), &read, packed.size(),
                                           plain->data(), &size, room);
    }
    CHECK_EQ(result, LZMA_OK);
    plain->resize(size);
}
