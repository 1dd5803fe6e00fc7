/* SimpleSerial framing: simpleserial1.c or simpleserial2.c, chosen by the build. */
#ifndef SERIAL_H
#define SERIAL_H

#include <stddef.h>
#include <stdint.h>

enum {
    STATUS_OK = 0,
    STATUS_COMMAND = 1,
    STATUS_CRC = 2,
    STATUS_LENGTH = 4,
    STATUS_FRAME = 5,
    STATUS_TAG = 0x10,
    STATUS_UNSUPPORTED = 0x11,
};

typedef struct {
    uint8_t command, subcommand;
    size_t bytes;
    const uint8_t *data;
} request;

/* Waits for the next sound request, dealing with unsound ones as its protocol says. */
request serial_receive(void);
void serial_reply(const uint8_t *data, size_t bytes);
void serial_acknowledge(uint8_t status);

#endif
