/* From reset to main, and from a fault to a report and a reset. */
#include "board.h"
#include "cortex_m.h"
#include "frame.h"
#include "layout.h"

#define STACKING_FAILED (1u << 12 | 1u << 4) /* CFSR: STKERR, MSTKERR */

int main(void);
void on_reset(void);
void on_fault(void);

typedef struct {
    uint32_t *stack;
    void (*handlers[15])(void);
} vector_table;

/* To handle interrupts, lengthen this table and unmask them in main. */
__attribute__((section(".vectors"), used)) static const vector_table vectors = {
    stack_top,
    {on_reset, on_fault, on_fault, on_fault, on_fault, on_fault, 0, 0, 0, 0, on_fault, on_fault, 0, on_fault, on_fault},
};

__attribute__((weak)) NAKED void board_power(void) {
    THUMB("bx lr");
}

__attribute__((used)) static void start(void) {
    SCB_VTOR = (uint32_t)&vectors;
#ifdef __ARM_FP
    SCB_CPACR |= 0xFu << 20; /* the FPU */
#endif
    cortex_barrier();
    for (uint32_t *from = data_image, *to = data_start; to < data_end;) {
        *to++ = *from++;
    }
    for (uint32_t *to = bss_start; to < bss_end;) {
        *to++ = 0;
    }
    board_start();
    main();
    cortex_reset();
}

/* In assembly, so that nothing is pushed before board_power. A loader that jumps here has not set the stack. */
NAKED void on_reset(void) {
    THUMB("cpsid i\n"
          "bl board_power\n"
          "ldr r0, =stack_top\n"
          "mov sp, r0\n"
          "bl start");
}

/* `stacked` is r0 to r3, r12, lr, pc and xpsr at the fault. A stack overflow leaves none of them. */
__attribute__((used)) static void report_fault(const uint32_t *stacked) {
#if __ARM_ARCH_ISA_THUMB == 1
    uint32_t status = 0, address = 0; /* Armv6-M keeps no cause */
#else
    uint32_t status = SCB_CFSR, address = SCB_BFAR;
#endif
    bool overflow = stacked < stack_bottom || status & STACKING_FAILED;
    uint32_t fault[] = {overflow ? 0 : stacked[6], overflow ? 0 : stacked[5], status, address, overflow};
    frame_send(FRAME_FAULT, 0, fault, sizeof fault);
    board_write((const uint8_t[4]){0}, 4); /* the reset may cut off the last bytes */
    cortex_reset();
}

/* If little or no stack is left, the report runs on its other end. */
NAKED void on_fault(void) {
    THUMB("mov r0, sp\n"
          "ldr r1, =stack_bottom + 1024\n"
          "cmp r0, r1\n"
          "bhs 1f\n"
          "ldr r1, =stack_top\n"
          "mov sp, r1\n"
          "1: bl report_fault");
}
