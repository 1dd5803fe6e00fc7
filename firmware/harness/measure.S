/* board_measure(operation, argument), in assembly so that the window is the same for every
 * compiler and holds no value of the caller's. ARMv6-M, so it runs on every board. */
    .syntax unified
    .thumb
    .section .text.board_measure, "ax", %progbits
    .global board_measure
    .type board_measure, %function
board_measure:
    push {r3-r7, lr}
    mov r2, r8
    mov r3, r9
    mov r4, r10
    mov r5, r11
    push {r2-r5}
    movs r7, r0                 /* r7: the operation */
    movs r0, r1                 /* r0: its argument */
    ldr r1, =board_trigger
    ldm r1!, {r2-r5}            /* r2, r3: raise; r4, r5: lower */
    movs r1, #0
    movs r6, #0
    mov r8, r1
    mov r9, r1
    mov r10, r1
    mov r11, r1
    mov r12, r1
    str r3, [r2]
    blx r7
    str r5, [r4]
    pop {r2-r5}
    mov r8, r2
    mov r9, r3
    mov r10, r4
    mov r11, r5
    pop {r3-r7, pc}
    .pool
    .size board_measure, . - board_measure
