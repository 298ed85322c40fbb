/* The core's own registers, from the Armv7-M Architecture Reference Manual. */
#ifndef CORTEX_M_H
#define CORTEX_M_H

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))

/* A function that is all assembly, which every Cortex-M can run. The compiler adds nothing, not even a stack canary. */
#define NAKED __attribute__((naked, no_stack_protector))
#define THUMB(code) __asm volatile(".syntax unified\n" code "\n.ltorg")

#define DWT_CTRL REGISTER(0xE0001000)
#define DWT_CYCCNT REGISTER(0xE0001004)
#define NVIC_ISER(irq) REGISTER(0xE000E100 + 4 * ((irq) / 32))
#define NVIC_ICPR(irq) REGISTER(0xE000E280 + 4 * ((irq) / 32))
#define SCB_VTOR REGISTER(0xE000ED08)
#define SCB_AIRCR REGISTER(0xE000ED0C)
#define SCB_CFSR REGISTER(0xE000ED28)
#define SCB_BFAR REGISTER(0xE000ED38)
#define SCB_CPACR REGISTER(0xE000ED88)
#define DEMCR REGISTER(0xE000EDFC)
#define DEMCR_TRCENA (1u << 24)

static inline void cortex_barrier(void) {
    __asm volatile("dsb\n isb" ::: "memory");
}

static inline void cortex_start_cycles(void) {
    DEMCR |= DEMCR_TRCENA;
    DWT_CTRL |= 1; /* CYCCNTENA */
}

/* Interrupts stay masked, so none has a handler: a pending one only ends cortex_sleep. */
static inline void cortex_wake_on(uint32_t irq) {
    NVIC_ISER(irq) = 1u << irq % 32;
}

static inline void cortex_clear_pending(uint32_t irq) {
    NVIC_ICPR(irq) = 1u << irq % 32;
}

/* A probe leaves an STM32's DBG_SLEEP set, and the chip can then wake with wrong instructions in its pipeline. */
static inline void cortex_sleep(void) {
    __asm volatile("dsb\n wfi\n isb" ::: "memory");
}

/* Sleeps until a bit of `mask` is set in `status`, which must also raise `irq`. */
static inline void cortex_sleep_until(volatile uint32_t *status, uint32_t mask, uint32_t irq) {
    while (!(*status & mask)) {
        cortex_clear_pending(irq);
        if (!(*status & mask)) {
            cortex_sleep();
        }
    }
}

static inline _Noreturn void cortex_reset(void) {
    cortex_barrier();
    SCB_AIRCR = 0x05FA0004; /* the key, and SYSRESETREQ */
    cortex_barrier();
    for (;;) {
    }
}

#endif
