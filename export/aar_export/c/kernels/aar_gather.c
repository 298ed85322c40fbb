#include "aar_gather.h"

#include "aar_copy.h"

AAR_INLINE void copy_runs(const aar_gather_params *gather, const char *in, char *out, int32_t first, int32_t end,
                          int32_t run_bytes) {
    const aar_gather_params g = *gather;
    const int32_t skipped = aar_max(first * g.stride + g.start, 0);
    for (int32_t row = first; row < end; row++) {
        for (const int32_t *offset = g.offsets; offset != g.offsets + g.runs; offset++, out += run_bytes) {
            const int32_t place = row * g.stride + *offset;
            if (AAR_RARELY((uint32_t)place >= (uint32_t)g.input_bytes)) {
                for (int32_t i = 0; i < run_bytes; i++) {
                    AAR_OPAQUE(i); /* or the compiler calls memset, which is slow on a few bytes */
                    out[i] = (char)g.fill;
                }
            } else if (run_bytes <= 4) {
                for (int32_t i = 0; i < run_bytes; i++) {
                    out[i] = in[place - skipped + i];
                }
            } else {
                aar_copy(out, in + (place - skipped), run_bytes);
            }
        }
    }
}

void aar_gather(const aar_gather_params *gather, const void *in, void *out, int32_t first, int32_t end) {
    if (gather->run_bytes == 1) {
        copy_runs(gather, in, out, first, end, 1);
    } else if (gather->run_bytes == 2) {
        copy_runs(gather, in, out, first, end, 2);
    } else {
        copy_runs(gather, in, out, first, end, gather->run_bytes);
    }
}
