/* Many operations for one request, on inputs that host and target derive from a seed. */
#ifndef BATCH_H
#define BATCH_H

#include <stddef.h>
#include <stdint.h>

/* Runs the batch, and writes the CRC-32 of all its outputs. Returns a SimpleSerial status. */
uint8_t batch_run(const uint8_t *request, size_t bytes, uint32_t *digest);

#endif
