/* The NUCLEO-H743ZI and ZI2 at 400 MHz, which every revision of the chip reaches. Registers are as in RM0433. */
#include "board.h"
#include "nucleo144.h"

#define RCC_CR REGISTER(0x58024400)
#define RCC_CFGR REGISTER(0x58024410)
#define RCC_D1CFGR REGISTER(0x58024418)
#define RCC_D2CFGR REGISTER(0x5802441C)
#define RCC_D3CFGR REGISTER(0x58024420)
#define RCC_PLLCKSELR REGISTER(0x58024428)
#define RCC_PLLCFGR REGISTER(0x5802442C)
#define RCC_PLL1DIVR REGISTER(0x58024430)
#define RCC_AHB4ENR REGISTER(0x580244E0)
#define RCC_APB1LENR REGISTER(0x580244E8)
#define PWR_D3CR REGISTER(0x58024818)
#define FLASH_ACR REGISTER(0x52002000)
#define DBGMCU_IDC REGISTER(0x5C001000)
#define AXI_TARG7_FN_MOD REGISTER(0x51008108)
#define USART3_CR1 REGISTER(0x40004800)
#define USART3_CR3 REGISTER(0x40004808)
#define USART3_BRR REGISTER(0x4000480C)
#define USART3_ISR REGISTER(0x4000481C)
#define USART3_RDR REGISTER(0x40004824)
#define USART3_TDR REGISTER(0x40004828)
#define GPIOD 0x58020C00

#define DWT_LAR REGISTER(0xE0001FB0)
#define SCB_CCR REGISTER(0xE000ED14)
#define SCB_ICIALLU REGISTER(0xE000EF50)
#define SCB_DCISW REGISTER(0xE000EF60)

enum { VOLTAGE_READY = 1 << 13, VOLTAGE_SCALE_1 = 3 << 14 };
enum { USART_UE = 1, USART_OVRDIS = 1 << 12 };
enum { CACHE_WAYS = 4, CACHE_SETS = 128, BOTH_CACHES = 3 << 16 };
enum { APB1_HZ = BOARD_CLOCK_HZ / 4 };

/* The chip leaves reset in Run* mode, where RAM must not be written until the supply is chosen and ready. */
NAKED void board_power(void) {
    THUMB("ldr r0, =0x58024800\n" /* PWR */
          "ldr r1, [r0, #0x0C]\n" /* CR3 */
          "bic r1, #7\n"
          "orr r1, #2\n" /* LDOEN */
          "str r1, [r0, #0x0C]\n"
          "1: ldr r1, [r0, #0x04]\n" /* CSR1 */
          "tst r1, #1 << 13\n"       /* ACTVOSRDY */
          "beq 1b\n"
          "bx lr");
}

static void raise_voltage(void) {
    PWR_D3CR |= VOLTAGE_SCALE_1;
    (void)PWR_D3CR;
    await_bits(&PWR_D3CR, VOLTAGE_READY, VOLTAGE_READY);
}

static void start_pll(void) {
    start_hse(&RCC_CR);
    RCC_PLLCKSELR = 2 << 4 | 2;     /* HSE / 2 */
    RCC_PLLCFGR = 1 << 16 | 2 << 2; /* output P on; 4 to 8 MHz in; the wide VCO */
    /* R, Q, P and N, each less one: 4 MHz * 200 / 2. */
    RCC_PLL1DIVR = 1 << 24 | 1 << 16 | 1 << 9 | (BOARD_CLOCK_HZ / 2000000 - 1);
    RCC_CR |= PLLON;
    await_bits(&RCC_CR, PLLRDY, PLLRDY);
    RCC_D1CFGR = 4 << 4 | 8; /* AHB is half the core's clock, and each APB half of that */
    RCC_D2CFGR = 4 << 8 | 4 << 4;
    RCC_D3CFGR = 4 << 4;
    set_field(&RCC_CFGR, 7, 3);
    await_bits(&RCC_CFGR, 7 << 3, 3 << 3);
    FLASH_ACR = 2 << 4 | 2; /* down from the 7 wait states at reset, for a 200 MHz bus */
}

/* Nothing uses DMA, so the data cache needs no upkeep. */
static void start_caches(void) {
    SCB_ICIALLU = 0;
    for (uint32_t line = 0; line < CACHE_WAYS * CACHE_SETS; line++) {
        SCB_DCISW = line % CACHE_WAYS << 30 | line / CACHE_WAYS << 5;
    }
    cortex_barrier();
    SCB_CCR |= BOTH_CACHES;
    cortex_barrier();
}

void board_start(void) {
    if (DBGMCU_IDC >> 16 < 0x2000) { /* an erratum of revision Y: overlapping reads of AXI SRAM can be corrupted */
        AXI_TARG7_FN_MOD = 1;
    }
    raise_voltage();
    start_pll();
    start_caches();
    enable_clock(&RCC_AHB4ENR, GPIOD_CLOCK);
    enable_clock(&RCC_APB1LENR, USART3_CLOCK);
    connect_usart3(GPIOD);
    USART3_BRR = (APB1_HZ + BOARD_BAUD / 2) / BOARD_BAUD;
    USART3_CR3 = USART_OVRDIS;
    USART3_CR1 = USART_UE | USART_TE | USART_RE | USART_RXNEIE;
    cortex_wake_on(USART3_IRQ);
    DEMCR |= DEMCR_TRCENA;
    DWT_LAR = 0xC5ACCE55; /* the M7's DWT is locked */
    cortex_start_cycles();
}

uint8_t board_read(void) {
    cortex_sleep_until(&USART3_ISR, USART_RXNE, USART3_IRQ);
    return USART3_RDR;
}

void board_write(const uint8_t *bytes, size_t count) {
    usart3_write(&USART3_ISR, &USART3_TDR, bytes, count);
}

uint32_t board_ticks(void) {
    return DWT_CYCCNT;
}
