/* A first-fit heap after the variables. Its layout depends only on which blocks are in use, so code
 * that frees what it takes gets the same addresses in every trace. */
#include "library.h"
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* The memory follows this header. Both are multiples of 8 bytes, which aligns any type. */
typedef struct {
    size_t bytes;
    uint32_t is_used;
} block;

extern char lb_heap_start[], lb_heap_end[]; /* from image.ld */
static size_t extent;                       /* up to the end of the last block in use */
size_t lb_heap_peak;                        /* the greatest extent so far, which `cost` reads */

static block *block_at(size_t offset) {
    return (block *)(lb_heap_start + offset);
}

static size_t after(size_t offset) {
    return offset + sizeof(block) + block_at(offset)->bytes;
}

/* Takes the start of a free block, and leaves the rest free. */
static void *take(size_t offset, size_t bytes) {
    block *taken = block_at(offset);
    size_t spare = taken->bytes - bytes;
    *taken = (block){bytes, true};
    if (spare)
        *block_at(after(offset)) = (block){spare - sizeof(block), false};
    return taken + 1;
}

/* A full heap is a fault and not NULL, since little cipher code checks for that. */
WEAK void *malloc(size_t bytes) {
    size_t capacity = (size_t)(lb_heap_end - lb_heap_start);
    if (bytes > capacity)
        LB_STOP(LB_HEAP_IS_FULL);
    bytes = (bytes + sizeof(block) - 1) & -sizeof(block);
    for (size_t offset = 0; offset < extent; offset = after(offset))
        if (!block_at(offset)->is_used && block_at(offset)->bytes >= bytes)
            return take(offset, bytes);

    size_t offset = extent;
    if (sizeof(block) + bytes > capacity - offset)
        LB_STOP(LB_HEAP_IS_FULL);
    block_at(offset)->bytes = bytes;
    extent = after(offset);
    if (extent > lb_heap_peak)
        lb_heap_peak = extent;
    return take(offset, bytes);
}

static block *used_block_of(void *memory) {
    for (size_t offset = 0; offset < extent; offset = after(offset))
        if (block_at(offset) + 1 == memory && block_at(offset)->is_used)
            return block_at(offset);
    LB_STOP(LB_BAD_FREE);
}

/* Joins free neighbours, and drops a free block at the end. */
static void tidy(void) {
    size_t used_extent = 0;
    for (size_t offset = 0; offset < extent; offset = after(offset)) {
        if (block_at(offset)->is_used)
            used_extent = after(offset);
        else
            block_at(used_extent)->bytes = after(offset) - used_extent - sizeof(block);
    }
    extent = used_extent;
}

WEAK void free(void *memory) {
    if (!memory)
        return;
    used_block_of(memory)->is_used = false;
    tidy();
}

WEAK void *calloc(size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        LB_STOP(LB_HEAP_IS_FULL);
    return memset(malloc(bytes), 0, bytes);
}

WEAK void *realloc(void *memory, size_t bytes) {
    if (!memory)
        return malloc(bytes);
    size_t old_bytes = used_block_of(memory)->bytes;
    if (bytes <= old_bytes)
        return memory;
    void *moved = memcpy(malloc(bytes), memory, old_bytes);
    free(memory);
    return moved;
}
