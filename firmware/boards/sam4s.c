/* ATSAM4S: clock from the scope, UART0 on PA9 and PA10, trigger on PA7. */
#include "board.h"

#define WDT_MR REGISTER(0x400E1454)
#define PMC_PCER0 REGISTER(0x400E0410)
#define CKGR_MOR REGISTER(0x400E0420)
#define PMC_MCKR REGISTER(0x400E0430)
#define PMC_SR REGISTER(0x400E0468)
#define EEFC_FMR REGISTER(0x400E0A00)
#define VTOR REGISTER(0xE000ED08)
#define PIOA 0x400E0E00
#define UART 0x400E0600

enum { PER = 0x00, PDR = 0x04, OER = 0x10, SODR = 0x30, CODR = 0x34, PUER = 0x64, ABCDSR = 0x70 };
enum { CR = 0x00, MR = 0x04, SR = 0x14, RHR = 0x18, THR = 0x1C, BRGR = 0x20 };
enum { MCKRDY = 1 << 3, MOSCSELS = 1 << 16, RXRDY = 1 << 0, TXRDY = 1 << 1 };
enum { TRIGGER = 1 << 7, RX_PIN = 1 << 9, UART_PINS = 3 << 9 };

const trigger_pin board_trigger = {PIOA + SODR, TRIGGER, PIOA + CODR, TRIGGER};

static void await(uint32_t flag) {
    while (!(PMC_SR & flag)) {
    }
}

static void select_master_clock(uint32_t source) {
    PMC_MCKR = (PMC_MCKR & ~3u) | source;
    await(MCKRDY);
    PMC_MCKR &= ~0x70u;
    await(MCKRDY);
}

void board_init(void) {
    WDT_MR = 1u << 15;
    VTOR = 0x00400000;
    select_master_clock(0);
    /* With the write key: crystal off, bypass on, and the external clock selected. */
    CKGR_MOR = (CKGR_MOR & ~0x00FF0001u) | 0x37u << 16 | 1u << 1 | 1u << 24;
    await(MOSCSELS);
    select_master_clock(1);
    EEFC_FMR &= ~(0xF00u | 1u << 26); /* no wait states; the loop optimiser misaligns traces */
    PMC_PCER0 = 1u << 8 | 1u << 11;

    REGISTER(PIOA + CODR) = TRIGGER;
    REGISTER(PIOA + PER) = TRIGGER;
    REGISTER(PIOA + OER) = TRIGGER;
    REGISTER(PIOA + ABCDSR) &= ~UART_PINS;
    REGISTER(PIOA + ABCDSR + 4) &= ~UART_PINS;
    REGISTER(PIOA + PUER) = RX_PIN;
    REGISTER(PIOA + PDR) = UART_PINS;

    REGISTER(UART + CR) = 1u << 2 | 1u << 3 | 1u << 8;
    REGISTER(UART + MR) = 0x800; /* no parity */
    REGISTER(UART + BRGR) = UART_DIVISOR / 16;
    REGISTER(UART + CR) = 1u << 4 | 1u << 6;
}

uint8_t board_read(void) {
    while (!(REGISTER(UART + SR) & RXRDY)) {
    }
    return (uint8_t)REGISTER(UART + RHR);
}

void board_write(uint8_t byte) {
    while (!(REGISTER(UART + SR) & TXRDY)) {
    }
    REGISTER(UART + THR) = byte;
}
