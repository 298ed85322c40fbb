/* Answers aar-host download. The UART is off until a PC calls, and again soon after its last request. */
#ifndef CONSOLE_H
#define CONSOLE_H

#include <stdint.h>

/* Sleeps until `time`, or until it has answered a request. */
void console_wait(uint32_t time);

#endif
