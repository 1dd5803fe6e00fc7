/* SimpleSerial 1.1: a letter, hex digits and a line end. Garbled requests get no answer. */
#include "board.h"
#include "serial.h"

static uint8_t payload[249];

static void send(uint8_t letter, const uint8_t *data, size_t bytes) {
    static const char digits[] = "0123456789ABCDEF";
    board_write(letter);
    for (size_t i = 0; i < bytes; i++) {
        board_write(digits[data[i] >> 4]);
        board_write(digits[data[i] & 15]);
    }
    board_write('\n');
}

void serial_reply(const uint8_t *data, size_t bytes) {
    send('r', data, bytes);
}

void serial_acknowledge(uint8_t status) {
    send('z', &status, 1);
}

static int digit_value(uint8_t character) {
    if (character >= '0' && character <= '9')
        return character - '0';
    character |= 0x20;
    return character >= 'a' && character <= 'f' ? character - 'a' + 10 : -1;
}

request serial_receive(void) {
    uint8_t command = 0;
    size_t digits = 0;
    for (;;) {
        uint8_t character = board_read();
        int value = digit_value(character);
        if (character == '\n' || character == '\r') {
            if (digits > 2 * sizeof payload)
                serial_acknowledge(STATUS_LENGTH);
            else if (command && !(digits & 1))
                return (request){command, 0, digits / 2, payload};
            command = 0;
            digits = 0;
        } else if (value < 0 || !command || command == 'x') {
            /* Hosts flush with a run of x and no line end, so any letter starts afresh. */
            command = character;
            digits = 0;
        } else {
            if (digits < 2 * sizeof payload)
                payload[digits / 2] = (uint8_t)(payload[digits / 2] << 4 | value);
            digits++;
        }
    }
}
