#include "aar_copy.h"

void aar_copy(void *to, const void *from, int32_t bytes) {
#if AAR_HELIUM
    __asm__ volatile("wlstp.8 lr, %2, 2f\n 1: vldrb.u8 q0, [%1], #16\n vstrb.8 q0, [%0], #16\n letp lr, 1b\n 2:"
                     : "+r"(to), "+r"(from)
                     : "r"(bytes)
                     : "q0", "lr", "memory");
#else
    char *out = to;
    const char *in = from, *const end = in + bytes;
#if !AAR_UNALIGNED
    bytes = ((uintptr_t)in | (uintptr_t)out) & 3 ? 0 : bytes;
    for (const char *const words = in + (bytes & ~3); in != words; in += 4, out += 4) {
        *(aar_word *)out = *(const aar_word *)in;
    }
#else
    for (const char *const words = in + (bytes & ~3); in != words; in += 4, out += 4) {
        const int32_t word = aar_load(in);
        memcpy(out, &word, sizeof word);
    }
#endif
    while (in != end) {
        *out++ = *in++;
    }
#endif
}

void aar_fill(void *to, int32_t word, int32_t count) {
    aar_word *out = to;
    for (aar_word *const end = out + (count & ~7); out != end; out += 8) {
        out[0] = out[1] = out[2] = out[3] = out[4] = out[5] = out[6] = out[7] = word;
    }
    for (count &= 7; count; count--) {
        *out++ = word;
    }
}

void aar_copy_rows(const void *in, void *out, int32_t rows, int32_t row_bytes, int32_t out_bytes) {
    for (int32_t row = 0; row < rows; row++) {
        aar_copy((char *)out + row * out_bytes, (const char *)in + row * row_bytes, row_bytes);
    }
}

void aar_transpose(const float *in, float *out, int32_t rows, int32_t channels) {
    for (int32_t row = 0; row < rows; row++) {
        for (int32_t channel = 0; channel < channels; channel++) {
            out[channel * rows + row] = *in++;
        }
    }
}
