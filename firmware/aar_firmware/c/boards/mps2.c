/* Arm's MPS2 and MPS3, as QEMU emulates them. The build defines where UART 0 and the FPGA's counter are. */
#include "board.h"
#include "cortex_m.h"

#define UART_DATA REGISTER(UART + 0x00)
#define UART_STATE REGISTER(UART + 0x04)
#define UART_CTRL REGISTER(UART + 0x08)
#define UART_INTCLEAR REGISTER(UART + 0x0C)
#define UART_BAUDDIV REGISTER(UART + 0x10)
#define FPGA_COUNTER REGISTER(FPGAIO + 0x18)

enum { STATE_TX_FULL = 1, STATE_RX_FULL = 2 };
enum { CTRL_TX = 1, CTRL_RX = 2, CTRL_RX_INTERRUPT = 8 };
enum { INTERRUPT_RX = 2 };

void board_start(void) {
    UART_BAUDDIV = BOARD_CLOCK_HZ / BOARD_BAUD;
    UART_CTRL = CTRL_TX | CTRL_RX | CTRL_RX_INTERRUPT;
    (void)UART_DATA; /* QEMU delivers nothing until DATA has been read once */
    cortex_wake_on(UART_RX_IRQ);
}

uint8_t board_read(void) {
    UART_INTCLEAR = INTERRUPT_RX;
    cortex_sleep_until(&UART_STATE, STATE_RX_FULL, UART_RX_IRQ);
    return UART_DATA;
}

void board_write(const uint8_t *bytes, size_t count) {
    while (count--) {
        UART_DATA = *bytes++;
        while (UART_STATE & STATE_TX_FULL) {
        }
    }
}

uint32_t board_ticks(void) {
    return FPGA_COUNTER;
}
