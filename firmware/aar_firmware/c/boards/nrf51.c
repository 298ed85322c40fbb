/* The micro:bit's nRF51, as QEMU emulates it. No pin or clock is set up, so this would not run on the chip. */
#include "board.h"
#include "cortex_m.h"

#define UART_STARTRX REGISTER(0x40002000)
#define UART_STARTTX REGISTER(0x40002008)
#define UART_RXDRDY REGISTER(0x40002108)
#define UART_TXDRDY REGISTER(0x4000211C)
#define UART_INTENSET REGISTER(0x40002304)
#define UART_ENABLE REGISTER(0x40002500)
#define UART_RXD REGISTER(0x40002518)
#define UART_TXD REGISTER(0x4000251C)
#define TIMER_START REGISTER(0x40008000)
#define TIMER_CAPTURE0 REGISTER(0x40008040)
#define TIMER_BITMODE REGISTER(0x40008508)
#define TIMER_PRESCALER REGISTER(0x40008510)
#define TIMER_CC0 REGISTER(0x40008540)

enum { UART_ENABLED = 4, INTERRUPT_RXDRDY = 1 << 2, UART_IRQ = 2, TIMER_32_BITS = 3 };

void board_start(void) {
    UART_ENABLE = UART_ENABLED;
    UART_INTENSET = INTERRUPT_RXDRDY;
    UART_STARTRX = 1;
    UART_STARTTX = 1;
    cortex_wake_on(UART_IRQ);
    TIMER_BITMODE = TIMER_32_BITS;
    TIMER_PRESCALER = 0;
    TIMER_START = 1;
}

uint8_t board_read(void) {
    cortex_sleep_until(&UART_RXDRDY, 1, UART_IRQ);
    UART_RXDRDY = 0;
    return UART_RXD;
}

void board_write(const uint8_t *bytes, size_t count) {
    while (count--) {
        UART_TXDRDY = 0;
        UART_TXD = *bytes++;
        while (!UART_TXDRDY) {
        }
    }
}

uint32_t board_ticks(void) {
    TIMER_CAPTURE0 = 1;
    return TIMER_CC0;
}
