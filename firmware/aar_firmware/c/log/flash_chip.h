/* A NOR flash chip on SPI, such as the DK's MX25R6435F. Erasing sets a sector's bits, and writing only clears bits. */
#ifndef FLASH_CHIP_H
#define FLASH_CHIP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FLASH_SECTOR_BYTES 4096
#define FLASH_SECTORS 2048
#define FLASH_MAX_READ 512

/* Ends its deep power-down. False if no chip of that size answers. Call flash_power_down afterwards either way. */
bool flash_wake(void);
void flash_power_down(void);

/* The bytes hold until the next call. */
const uint8_t *flash_read(uint32_t address, size_t count);

/* These wait for the chip, and keep the sensor drained meanwhile. False if it does not finish. */
bool flash_erase_sector(uint32_t address);
bool flash_write(uint32_t address, const void *bytes, size_t count);

#endif
