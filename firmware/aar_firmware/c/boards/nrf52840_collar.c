/* The nRF52840 DK as a collar: its watchdog, its time and its sleep. The buses are in nrf52840_buses.c. */
#include "board.h"
#include "collar_board.h"
#include "layout.h"
#include "nrf52840.h"

#define CLOCK_LFCLKSTART REGISTER(0x40000008)
#define CLOCK_LFCLKSTOP REGISTER(0x4000000C)
#define CLOCK_LFCLKSTARTED REGISTER(0x40000104)
#define CLOCK_LFCLKSTAT REGISTER(0x40000418)
#define CLOCK_LFCLKSRC REGISTER(0x40000518)
#define POWER_RAM_POWERCLR(block) REGISTER(0x40000908 + 0x10 * (block))

#define GPIOTE_PORT REGISTER(0x4000617C)

#define RNG_START REGISTER(0x4000D000)
#define RNG_STOP REGISTER(0x4000D004)
#define RNG_VALRDY REGISTER(0x4000D100)
#define RNG_CONFIG REGISTER(0x4000D504)
#define RNG_VALUE REGISTER(0x4000D508)

#define WDT_START REGISTER(0x40010000)
#define WDT_CRV REGISTER(0x40010504)
#define WDT_RREN REGISTER(0x40010508)
#define WDT_CONFIG REGISTER(0x4001050C)
#define WDT_RR0 REGISTER(0x40010600)

#define RTC1_START REGISTER(0x40011000)
#define RTC1_STOP REGISTER(0x40011004)
#define RTC1_COMPARE0 REGISTER(0x40011140)
#define RTC1_INTENSET REGISTER(0x40011304)
#define RTC1_COUNTER REGISTER(0x40011504)
#define RTC1_PRESCALER REGISTER(0x40011508)
#define RTC1_CC0 REGISTER(0x40011540)

#define NVIC_IPR(irq) (*(volatile uint8_t *)(0xE000E400 + (irq)))

enum { FPU_IRQ = 38, FPSCR_EXCEPTIONS = 0x9F, SYSTEM_VECTORS = 16, LOW_PRIORITY = 0x80 };
enum { LFCLK_HZ = 32768, LFCLK_SOURCE = 3, LFCLK_CRYSTAL = 1, LFCLK_RUNNING = 1 << 16, MAX_STOP_POLLS = 100000 };
enum { WDT_RUNS_IN_SLEEP = 1, WDT_RELOAD = 0x6E524635 };
enum { RTC1_IRQ = 17, INTERRUPT_COMPARE0 = 1 << 16, RTC_MASK = 0xFFFFFF };

static uint32_t (*interrupt_work)(void);

/*
 * The source may be chosen only while the clock is stopped, and a watchdog that outlived a reset has kept it running.
 * If that is on the crystal, it is left alone. If not, it is stopped first, with a bounded wait, as Nordic's nrfx does.
 */
static void ask_for_crystal(void) {
    uint32_t status = CLOCK_LFCLKSTAT & (LFCLK_RUNNING | LFCLK_SOURCE);
    if (status != (LFCLK_RUNNING | LFCLK_CRYSTAL)) {
        if (status & LFCLK_RUNNING) {
            CLOCK_LFCLKSTOP = 1;
        }
        for (int polls = 0; polls < MAX_STOP_POLLS && CLOCK_LFCLKSTAT & LFCLK_RUNNING; polls++) {
        }
        CLOCK_LFCLKSRC = LFCLK_CRYSTAL;
    }
    CLOCK_LFCLKSTARTED = 0;
    CLOCK_LFCLKSTART = 1;
}

/* One that is already running ignores these settings, and is fed. */
static void start_watchdog(uint32_t seconds) {
    WDT_CRV = seconds * LFCLK_HZ;
    WDT_RREN = 1;
    WDT_CONFIG = WDT_RUNS_IN_SLEEP;
    WDT_START = 1;
    board_feed_watchdog();
}

/* The watchdog runs on the RC oscillator until the crystal has started, so it ends a wait for one that never does. */
static void start_time(void) {
    while (!CLOCK_LFCLKSTARTED) {
    }
    RTC1_STOP = 0; /* anomaly 20: until this write, an idle RTC's registers can read wrong */
    RTC1_PRESCALER = LFCLK_HZ / BOARD_TIME_HZ - 1;
    RTC1_INTENSET = INTERRUPT_COMPARE0;
    RTC1_START = 1;
}

/* Blocks 0 to 7 are two sections of 4 KB each, and block 8 is six of 32 KB. A section's two bits keep it powered. */
static void turn_off_unused_ram(void) {
    uint32_t used = (uint32_t)data_start + (uint32_t)static_ram_used - (uint32_t)stack_bottom;
    for (uint32_t block = 0, start = 0; block <= 8; block++) {
        for (uint32_t section = 0; section < (block < 8 ? 2 : 6); section++, start += block < 8 ? 0x1000 : 0x8000) {
            if (start >= used) {
                POWER_RAM_POWERCLR(block) = 0x10001u << section;
            }
        }
    }
}

/* The RTC may miss a compare value that is less than two counts ahead. */
static void set_alarm(uint32_t time) {
    clear_event(&RTC1_COMPARE0, RTC1_IRQ);
    RTC1_CC0 = (board_is_due(time) ? board_time() + 3 : time) & RTC_MASK;
}

/* The bus's interrupt has the higher priority, so it ends the sleep in a transfer; masked, it is not taken. */
static void on_alarm(void) {
    __asm volatile("cpsid i" ::: "memory");
    clear_event(&RTC1_COMPARE0, RTC1_IRQ);
    set_alarm(interrupt_work());
    __asm volatile("cpsie i" ::: "memory");
}

/* The start-up's table has only the core's own vectors. */
static void add_alarm_vector(void) {
    static _Alignas(256) void (*vectors[SYSTEM_VECTORS + RTC1_IRQ + 1])(void);
    for (int index = 0; index < SYSTEM_VECTORS; index++) {
        vectors[index] = (void (*)(void))REGISTER(SCB_VTOR + 4 * index);
    }
    vectors[SYSTEM_VECTORS + RTC1_IRQ] = on_alarm;
    NVIC_IPR(RTC1_IRQ) = LOW_PRIORITY;
    cortex_barrier();
    SCB_VTOR = (uint32_t)vectors;
}

void board_start_collar(uint32_t watchdog_seconds) {
    ask_for_crystal();
    start_watchdog(watchdog_seconds);
    start_time();
    start_buses();
    pin_idle(HOST_RX_PIN, 1, PIN_PULLED_UP | PIN_SENSES_LOW);
    add_alarm_vector();
    turn_off_unused_ram();
}

void board_feed_watchdog(void) {
    WDT_RR0 = WDT_RELOAD;
}

uint8_t board_random_byte(void) {
    RNG_CONFIG = 1; /* bias correction */
    RNG_VALRDY = 0;
    RNG_START = 1;
    while (!RNG_VALRDY) {
    }
    uint8_t byte = RNG_VALUE;
    RNG_STOP = 1;
    return byte;
}

uint32_t board_time(void) {
    static uint32_t time;
    time += (RTC1_COUNTER - time) & RTC_MASK;
    return time;
}

/* Anomaly 87: a float exception's flag raises the FPU's interrupt, which keeps the chip awake even while disabled. */
static void quieten_fpu(void) {
    uint32_t status;
    __asm volatile("vmrs %0, fpscr" : "=r"(status));
    __asm volatile("vmsr fpscr, %0" ::"r"(status & ~FPSCR_EXCEPTIONS));
    __asm volatile("vmrs %0, fpscr" : "=r"(status)); /* the flags must fall before the interrupt is cleared */
    cortex_clear_pending(FPU_IRQ);
}

void board_sleep_until(uint32_t time) {
    quieten_fpu();
    while (!board_is_due(time)) {
        set_alarm(time);
        await_event(&RTC1_COMPARE0, RTC1_IRQ);
    }
}

void board_interrupt_at(uint32_t time, uint32_t (*work)(void)) {
    interrupt_work = work;
    set_alarm(time);
    cortex_wake_on(RTC1_IRQ);
    __asm volatile("cpsie i" ::: "memory");
}

void board_stop_interrupting(void) {
    __asm volatile("cpsid i" ::: "memory");
    stop_waking_on(RTC1_IRQ);
}

/* A start bit on the pin raises this event, which needs no clock. */
bool board_host_called(void) {
    bool called = GPIOTE_PORT;
    GPIOTE_PORT = 0;
    return called;
}

int board_read_until(uint32_t time) {
    host_listen();
    set_alarm(time);
    cortex_wake_on(RTC1_IRQ);
    cortex_wake_on(IRQ_OF(HOST_UART));
    while (!UARTE_ENDRX(HOST_UART) && !RTC1_COMPARE0 && !board_is_due(time)) {
        cortex_sleep();
    }
    stop_waking_on(RTC1_IRQ);
    stop_waking_on(IRQ_OF(HOST_UART));
    return UARTE_ENDRX(HOST_UART) && !board_is_due(time) ? board_read() : -1;
}

void board_stop_reading(void) {
    host_stop_listening();
    GPIOTE_PORT = 0;
}
