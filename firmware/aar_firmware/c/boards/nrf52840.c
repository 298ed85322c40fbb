/* The nRF52840 DK at 64 MHz. */
#include "nrf52840.h"

#include <stdbool.h>

#include "board.h"

#define CLOCK_HFCLKSTART REGISTER(0x40000000)
#define CLOCK_HFCLKSTOP REGISTER(0x40000004)
#define CLOCK_HFCLKSTARTED REGISTER(0x40000100)
#define APPROTECT_FORCEPROTECT REGISTER(0x40000550)
#define APPROTECT_DISABLE REGISTER(0x40000558)
#define POWER_DCDCEN REGISTER(0x40000578)
#define NVMC_ICACHECNF REGISTER(0x4001E540)
#define FICR_REVISION REGISTER(0x10000134)
#define UICR_APPROTECT REGISTER(0x10001208)

enum { INTERRUPT_ENDRX = 1 << 4, UARTE_ON = 8 };

_Static_assert(BOARD_BAUD == 115200, "BAUDRATE takes a code from the Product Specification's table");
#define BAUDRATE_115200 0x01D60000

/* EasyDMA reaches RAM only. */
static volatile uint8_t received, sending[32];
static bool listening;
static uint32_t uarts_on;

/*
 * From revision 3, the debug port locks at power-on unless the firmware passes on what UICR says (anomaly 249). If
 * UICR locks it, as after aar-firmware flash --lock, it is also forced shut until the next reset.
 */
static void follow_debug_setting(void) {
    enum { CODE_OF_REVISION_3 = 5, LOCKED = 0 };
    if (FICR_REVISION >= CODE_OF_REVISION_3) {
        if ((UICR_APPROTECT & 0xFF) == LOCKED) {
            APPROTECT_FORCEPROTECT = LOCKED;
        } else {
            APPROTECT_DISABLE = UICR_APPROTECT;
        }
    }
}

void board_start(void) {
    follow_debug_setting();
    POWER_DCDCEN = 1; /* the DK has the inductors; a board without them must not do this */
    NVMC_ICACHECNF = 1;
    uart_set_up(HOST_UART, HOST_TX_PIN, HOST_RX_PIN);
    cortex_start_cycles();
}

static void trigger_and_wait(volatile uint32_t *task, volatile uint32_t *event) {
    *event = 0;
    *task = 1;
    while (!*event) {
    }
}

void uart_set_up(uint32_t uart, uint32_t tx_pin, uint32_t rx_pin) {
    pin_idle(tx_pin, 1, PIN_OUTPUT);
    pin_idle(rx_pin, 1, PIN_PULLED_UP);
    UARTE_PSEL_TXD(uart) = tx_pin;
    UARTE_PSEL_RXD(uart) = rx_pin;
    UARTE_BAUDRATE(uart) = BAUDRATE_115200;
}

/* The internal oscillator is too inexact for a UART. */
void uart_on(uint32_t uart) {
    if (!uarts_on++) {
        trigger_and_wait(&CLOCK_HFCLKSTART, &CLOCK_HFCLKSTARTED);
    }
    UARTE_ENABLE(uart) = UARTE_ON;
}

void uart_off(uint32_t uart) {
    UARTE_ENABLE(uart) = 0;
    if (!--uarts_on) {
        CLOCK_HFCLKSTOP = 1;
    }
}

void uart_start_sending(uint32_t uart, const volatile void *bytes, uint32_t count) {
    UARTE_TXD_PTR(uart) = (uint32_t)bytes;
    UARTE_TXD_MAXCNT(uart) = count;
    UARTE_ENDTX(uart) = 0;
    cortex_barrier();
    UARTE_STARTTX(uart) = 1;
}

void uart_stop_sending(uint32_t uart) {
    trigger_and_wait(&UARTE_STOPTX(uart), &UARTE_TXSTOPPED(uart));
}

void uart_start_receiving(uint32_t uart, volatile void *bytes, uint32_t room) {
    UARTE_RXD_PTR(uart) = (uint32_t)bytes;
    UARTE_RXD_MAXCNT(uart) = room;
    UARTE_ENDRX(uart) = 0;
    UARTE_STARTRX(uart) = 1;
}

void uart_stop_receiving(uint32_t uart) {
    trigger_and_wait(&UARTE_STOPRX(uart), &UARTE_RXTO(uart));
    cortex_barrier();
}

void host_listen(void) {
    if (!listening) {
        listening = true;
        uart_on(HOST_UART);
        UARTE_INTEN(HOST_UART) = INTERRUPT_ENDRX;
        uart_start_receiving(HOST_UART, &received, 1);
    }
}

void host_stop_listening(void) {
    if (listening) {
        listening = false;
        uart_stop_receiving(HOST_UART);
        clear_event(&UARTE_ENDRX(HOST_UART), IRQ_OF(HOST_UART));
        uart_off(HOST_UART);
    }
}

uint8_t board_read(void) {
    host_listen();
    await_event(&UARTE_ENDRX(HOST_UART), IRQ_OF(HOST_UART));
    uint8_t byte = received;
    UARTE_STARTRX(HOST_UART) = 1;
    return byte;
}

/* An application that is not reading has the UART and the crystal on only while it writes. */
void board_write(const uint8_t *bytes, size_t count) {
    if (!listening) {
        uart_on(HOST_UART);
    }
    do {
        size_t length = 0;
        for (; count && length < sizeof sending; count--) {
            sending[length++] = *bytes++;
        }
        uart_start_sending(HOST_UART, sending, length);
        while (!UARTE_ENDTX(HOST_UART)) {
        }
    } while (count);
    uart_stop_sending(HOST_UART);
    if (!listening) {
        uart_off(HOST_UART);
    }
}

uint32_t board_ticks(void) {
    return DWT_CYCCNT;
}
