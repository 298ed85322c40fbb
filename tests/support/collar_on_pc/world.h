/* What the simulated board and its chips share. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

extern double now;
bool faulty(const char *kind);
double setting(const char *name, double otherwise);
void *mapped(const char *name, size_t *size);
_Noreturn void lose_power(void);

/* The sensor has taken every sample up to `now`. */
void sensor_catch_up(void);
void sensor_transfer(const uint8_t *sent, size_t sent_count, uint8_t *received, size_t received_count);
void sensor_feed(void);

void flash_transfer(const uint8_t *sent, size_t sent_count, uint8_t *received, size_t received_count);
bool flash_is_awake(void);
