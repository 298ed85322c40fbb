/* What the nRF52840 DK's files share. Registers are from the nRF52840 Product Specification. */
#ifndef NRF52840_H
#define NRF52840_H

#include "cortex_m.h"

/* A pin is 32 * port + number, as the PSEL registers take it. */
#define PIN(port, number) (32 * (port) + (number))
#define GPIO(pin, offset) REGISTER(0x50000000 + 0x300 * ((pin) / 32) + (offset))

enum { PIN_OUTPUT_AND_INPUT = 1, PIN_DISCONNECTED = 2, PIN_OUTPUT = 3 };
enum { PIN_PULLED_UP = 3 << 2, PIN_SENSES_LOW = 3 << 16 };

static inline void pin_write(uint32_t pin, int high) {
    GPIO(pin, high ? 0x508 : 0x50C) = 1u << pin % 32; /* OUTSET, OUTCLR */
}

/* Peripherals leave their pins to the GPIO settings while they are off. */
static inline void pin_idle(uint32_t pin, int high, uint32_t configuration) {
    pin_write(pin, high);
    GPIO(pin, 0x700 + 4 * (pin % 32)) = configuration; /* PIN_CNF */
}

/* A peripheral's interrupt has the number of its 4 KB of addresses. */
#define IRQ_OF(peripheral) ((peripheral) >> 12 & 0x3F)

static inline void clear_event(volatile uint32_t *event, uint32_t irq) {
    *event = 0;
    (void)*event; /* the write must land before the interrupt is cleared */
    cortex_clear_pending(irq);
}

/* An interrupt is on only while it is awaited, so it can neither end another sleep nor be taken. */
static inline void stop_waking_on(uint32_t irq) {
    REGISTER(0xE000E180 + 4 * (irq / 32)) = 1u << irq % 32; /* NVIC_ICER */
}

/* Sleeps until an event whose interrupt is on in its peripheral, and clears it. */
static inline void await_event(volatile uint32_t *event, uint32_t irq) {
    cortex_wake_on(irq);
    cortex_sleep_until(event, 1, irq);
    stop_waking_on(irq);
    clear_event(event, irq);
}

/* UARTE0 is on the pins of the debugger's serial port. */
enum { HOST_UART = 0x40002000, HOST_TX_PIN = PIN(0, 6), HOST_RX_PIN = PIN(0, 8) };

#define UARTE_STARTRX(uart) REGISTER((uart) + 0x000)
#define UARTE_STOPRX(uart) REGISTER((uart) + 0x004)
#define UARTE_STARTTX(uart) REGISTER((uart) + 0x008)
#define UARTE_STOPTX(uart) REGISTER((uart) + 0x00C)
#define UARTE_ENDRX(uart) REGISTER((uart) + 0x110)
#define UARTE_ENDTX(uart) REGISTER((uart) + 0x120)
#define UARTE_RXTO(uart) REGISTER((uart) + 0x144)
#define UARTE_TXSTOPPED(uart) REGISTER((uart) + 0x158)
#define UARTE_INTEN(uart) REGISTER((uart) + 0x300)
#define UARTE_ENABLE(uart) REGISTER((uart) + 0x500)
#define UARTE_PSEL_TXD(uart) REGISTER((uart) + 0x50C)
#define UARTE_PSEL_RXD(uart) REGISTER((uart) + 0x514)
#define UARTE_BAUDRATE(uart) REGISTER((uart) + 0x524)
#define UARTE_RXD_PTR(uart) REGISTER((uart) + 0x534)
#define UARTE_RXD_MAXCNT(uart) REGISTER((uart) + 0x538)
#define UARTE_RXD_AMOUNT(uart) REGISTER((uart) + 0x53C)
#define UARTE_TXD_PTR(uart) REGISTER((uart) + 0x544)
#define UARTE_TXD_MAXCNT(uart) REGISTER((uart) + 0x548)

/* 115,200 baud, 8N1. A UART that is on keeps the 32 MHz crystal running, which is most of its current. */
void uart_set_up(uint32_t uart, uint32_t tx_pin, uint32_t rx_pin);
void uart_on(uint32_t uart);
void uart_off(uint32_t uart);
void uart_start_sending(uint32_t uart, const volatile void *bytes, uint32_t count);
void uart_stop_sending(uint32_t uart);
void uart_start_receiving(uint32_t uart, volatile void *bytes, uint32_t room);
void uart_stop_receiving(uint32_t uart);

/* From then on, a byte from the PC raises UARTE_ENDRX(HOST_UART), and board_read takes it. */
void host_listen(void);
void host_stop_listening(void);

/* The pins of the sensor, the flash chip and the modem. */
void start_buses(void);

#endif
