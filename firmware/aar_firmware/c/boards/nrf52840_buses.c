/* The nRF52840 DK's sensor (Arduino header D10 to D13), its own flash chip, and the modem (D0 and D1). */
#include "collar_board.h"
#include "collar_config.h"
#include "nrf52840.h"

#define SPIM_START(spi) REGISTER((spi) + 0x010)
#define SPIM_END(spi) REGISTER((spi) + 0x118)
#define SPIM_INTENSET(spi) REGISTER((spi) + 0x304)
#define SPIM_ENABLE(spi) REGISTER((spi) + 0x500)
#define SPIM_PSEL_SCK(spi) REGISTER((spi) + 0x508)
#define SPIM_PSEL_MOSI(spi) REGISTER((spi) + 0x50C)
#define SPIM_PSEL_MISO(spi) REGISTER((spi) + 0x510)
#define SPIM_FREQUENCY(spi) REGISTER((spi) + 0x524)
#define SPIM_RXD_PTR(spi) REGISTER((spi) + 0x534)
#define SPIM_RXD_MAXCNT(spi) REGISTER((spi) + 0x538)
#define SPIM_TXD_PTR(spi) REGISTER((spi) + 0x544)
#define SPIM_TXD_MAXCNT(spi) REGISTER((spi) + 0x548)
#define SPIM_CONFIG(spi) REGISTER((spi) + 0x554)

enum { SPIM1 = 0x40004000, SPIM2 = 0x40023000, INTERRUPT_END = 1 << 6, SPIM_ON = 7, SPI_4_MHZ = 0x40000000 };
enum { FLASH_WP_PIN = PIN(0, 22), FLASH_HOLD_PIN = PIN(0, 23) };
enum { MODEM_UART = 0x40028000, MODEM_TX_PIN = PIN(1, 2), MODEM_RX_PIN = PIN(1, 1) };

typedef struct {
    uint32_t spi;
    uint8_t mode, cs, mosi, miso, sck;
} spi_bus;

static const spi_bus buses[] = {
    [BOARD_SENSOR] = {SPIM2, COLLAR_SENSOR_SPI_MODE, PIN(1, 12), PIN(1, 13), PIN(1, 14), PIN(1, 15)},
    [BOARD_FLASH] = {SPIM1, 0, PIN(0, 17), PIN(0, 20), PIN(0, 21), PIN(0, 19)},
};

/* In mode 3 the clock idles high, and in mode 0 low. */
static void start_spi(const spi_bus *bus) {
    pin_idle(bus->cs, 1, PIN_OUTPUT);
    pin_idle(bus->mosi, 1, PIN_OUTPUT);
    pin_idle(bus->sck, bus->mode == 3, PIN_OUTPUT_AND_INPUT); /* SPIM reads its own clock back */
    SPIM_PSEL_SCK(bus->spi) = bus->sck;
    SPIM_PSEL_MOSI(bus->spi) = bus->mosi;
    SPIM_PSEL_MISO(bus->spi) = bus->miso;
    SPIM_FREQUENCY(bus->spi) = SPI_4_MHZ;
    SPIM_CONFIG(bus->spi) = bus->mode << 1;
    SPIM_INTENSET(bus->spi) = INTERRUPT_END;
}

void start_buses(void) {
    start_spi(&buses[BOARD_SENSOR]);
    start_spi(&buses[BOARD_FLASH]);
    pin_idle(FLASH_WP_PIN, 1, PIN_OUTPUT);
    pin_idle(FLASH_HOLD_PIN, 1, PIN_OUTPUT);
    REGISTER(0x4007AC84) = 2; /* anomaly 246: DMA and the core meeting in RAM can add 350 uA to sleep */
}

/* With the pull-up, a missing chip reads as 0xFF. It is off between transfers, in case a chip holds the line low. */
void board_transfer(board_chip chip, const uint8_t *sent, size_t sent_count, uint8_t *received, size_t received_count) {
    const spi_bus *bus = &buses[chip];
    pin_idle(bus->miso, 1, PIN_PULLED_UP);
    SPIM_ENABLE(bus->spi) = SPIM_ON;
    SPIM_TXD_PTR(bus->spi) = (uint32_t)sent;
    SPIM_TXD_MAXCNT(bus->spi) = sent_count;
    SPIM_RXD_PTR(bus->spi) = (uint32_t)received;
    SPIM_RXD_MAXCNT(bus->spi) = received_count;
    pin_write(bus->cs, 0);
    cortex_barrier();
    SPIM_START(bus->spi) = 1;
    await_event(&SPIM_END(bus->spi), IRQ_OF(bus->spi));
    cortex_barrier();
    pin_write(bus->cs, 1);
    SPIM_ENABLE(bus->spi) = 0;
    pin_idle(bus->miso, 1, PIN_DISCONNECTED);
}

void board_modem_begin(const char *sent, size_t sent_count, char *received, size_t room) {
    uart_set_up(MODEM_UART, MODEM_TX_PIN, MODEM_RX_PIN);
    uart_on(MODEM_UART);
    uart_start_receiving(MODEM_UART, received, room);
    uart_start_sending(MODEM_UART, sent, sent_count);
}

size_t board_modem_end(void) {
    uart_stop_sending(MODEM_UART);
    uart_stop_receiving(MODEM_UART);
    size_t count = UARTE_RXD_AMOUNT(MODEM_UART);
    uart_off(MODEM_UART);
    return count;
}
