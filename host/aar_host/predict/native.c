/* What native.py calls: the model over many windows at a time, in the caller's arena. */
#include <string.h>

#include "aar_model.h"

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED
#endif

#if defined(_WIN32) && defined(NO_C_LIBRARY)
/* What Windows calls on loading a library. */
int DllMainCRTStartup(void) {
    return 1;
}
#endif

enum { WINDOW_BYTES = AAR_STEPS * AAR_CHANNELS * sizeof(aar_input) };

/* Ends a sequence. Returns how many decisions it wrote. */
EXPORTED int32_t native_flush(aar_state *state, aar_decision *decisions) {
    int32_t written = 0;
    while (aar_flush(state, decisions + written) != AAR_PENDING) {
        written++;
    }
    return written;
}

/* Returns how many decisions it wrote, at most `count` + AAR_DELAY. */
EXPORTED int32_t native_follow(void *arena, aar_input *aligned, aar_state *state, const char *windows,
                               const uint8_t *starts, int32_t count, aar_decision *decisions) {
    int32_t written = 0;
    for (int32_t index = 0; index < count; index++, windows += WINDOW_BYTES) {
        if (starts[index]) {
            written += native_flush(state, decisions + written);
        }
        memcpy(aligned, windows, WINDOW_BYTES); /* in a batch, every other window of odd size is not aligned */
        written += aar_step_in(arena, state, aligned, decisions + written) != AAR_PENDING;
    }
    return written;
}
