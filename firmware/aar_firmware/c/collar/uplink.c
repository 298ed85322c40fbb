/* docs/uplinks.md has the layout, and aar_export.uplink the same encoder for a PC. */
#include "uplink.h"

#include <string.h>

#include "collar_config.h"
#include "log.h"
#include "radio.h"

enum { FLAGS = 3, FLAG_BITS = 2, WIDTH_BITS = 4 };

typedef struct {
    uint16_t classified, flagged[FLAGS], behaviours[AAR_CLASSES + 1];
} budget;

static budget budgets[COLLAR_PERIODS_CARRIED]; /* of this period, and then of those before it */
static uint8_t payload[COLLAR_UPLINK_BYTES];
static uint32_t position; /* in bits */
static uint32_t boot_id, sequence, windows;

static void put(uint32_t value, int width) {
    for (; width--; position++) {
        payload[position / 8] |= (value >> width & 1) << (7 - position % 8);
    }
}

static void put_header(void) {
    static const uint8_t widths[] = COLLAR_HEADER_WIDTHS;
    const uint32_t header[sizeof widths] = {COLLAR_UPLINK_VERSION, COLLAR_UPLINK, COLLAR_MODEL_TAG, boot_id, sequence};
    memset(payload, 0, sizeof payload);
    position = 0;
    for (size_t field = 0; field < sizeof widths; field++) {
        put(header[field], widths[field]);
    }
    if (COLLAR_UPLINK == UPLINK_BUDGET) {
        put(COLLAR_COUNT_BITS, WIDTH_BITS);
        put(COLLAR_PERIOD_WINDOWS, COLLAR_COUNT_BITS);
    } else if (COLLAR_UPLINK == UPLINK_LABELS) {
        put(COLLAR_PERIOD_WINDOWS, 8);
    }
}

static void put_budget(const budget *counts) {
    uint32_t flagged = 0, commonest = 0;
    for (uint32_t flag = 0; flag < FLAGS; flag++) {
        flagged += counts->flagged[flag];
        commonest = counts->flagged[flag] > counts->flagged[commonest] ? flag : commonest;
    }
    put(flagged ? commonest + 1 : 0, FLAG_BITS);
    put(flagged, COLLAR_COUNT_BITS);
    for (int index = 0; index < AAR_CLASSES; index++) {
        put(counts->behaviours[index], COLLAR_COUNT_BITS);
    }
    if (AAR_MULTI_LABEL) {
        put(counts->classified, COLLAR_COUNT_BITS);
    }
}

static void count(budget *counts, int32_t outcome) {
    if (outcome >= 0) {
        counts->classified++;
        for (int index = 0; index < AAR_CLASSES; index++) {
            counts->behaviours[index] += AAR_MULTI_LABEL ? outcome >> index & 1 : outcome == index;
        }
    } else if (outcome != UPLINK_LOST) {
        counts->flagged[UPLINK_FLAGGED(1) - outcome]++;
    }
}

static void put_vector(int32_t outcome, const aar_answer *answer) {
    put(outcome, AAR_HAS_HEAD ? (COLLAR_LABEL_BITS + 7) / 8 * 8 : 0);
    for (size_t index = 0; index < sizeof answer->vector; index++) {
        put(((const uint8_t *)answer->vector)[index], 8);
    }
}

/* The log gets this period alone. The radio gets it with those before it, some of which it has sent already. */
static void end_period(void) {
    if (COLLAR_UPLINK == UPLINK_BUDGET) {
        put_budget(&budgets[0]);
    }
    log_append(LOG_PERIOD, payload, (position + 7) / 8);
    for (uint32_t age = 1; age < COLLAR_PERIODS_CARRIED && age <= sequence; age++) {
        put_budget(&budgets[age]);
    }
    if (sequence % COLLAR_PERIODS_APART == 0 || radio_is_behind()) {
        collar_send(payload, (position + 7) / 8);
    }
    memmove(budgets + 1, budgets, sizeof budgets - sizeof *budgets);
    memset(budgets, 0, sizeof *budgets);
    sequence++;
    windows = 0;
    put_header();
}

void uplink_start(uint32_t boot) {
    boot_id = boot;
    put_header();
}

void uplink_add(int32_t outcome, const aar_answer *answer) {
    if (COLLAR_UPLINK == UPLINK_BUDGET) {
        count(&budgets[0], outcome);
    } else if (COLLAR_UPLINK == UPLINK_LABELS) {
        put(outcome, COLLAR_LABEL_BITS);
    } else if (outcome != UPLINK_LOST) {
        put_vector(outcome, answer);
    }
    if (++windows == COLLAR_PERIOD_WINDOWS) {
        end_period();
    }
}
