/* aes_look_up(data, offsets, masks, table): the one pass of masked.c that handles both shares.
 *
 * All 16 indices carry the same mask, and so do all 16 table entries. No two of either may follow
 * each other in a register or on a bus, so a value under a mask of its own always comes between.
 * ARMv6-M, so it runs on every board. */
    .syntax unified
    .thumb
    .section .text.aes_look_up, "ax", %progbits
    .global aes_look_up
    .type aes_look_up, %function
aes_look_up:
    push {r4, r5, lr}
    .irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    ldrb r4, [r0, #\i]          /* r4: x ^ own mask */
    ldrb r5, [r1, #\i]          /* r5: own mask ^ in */
    eors r4, r5                 /* r4: x ^ in */
    ldrb r4, [r3, r4]           /* r4: S(x) ^ out */
    ldrb r5, [r2, #\i]          /* r5: fresh */
    eors r4, r5                 /* r4: S(x) ^ out ^ fresh */
    strb r4, [r0, #\i]
    .endr
    pop {r4, r5, pc}
    .size aes_look_up, . - aes_look_up
