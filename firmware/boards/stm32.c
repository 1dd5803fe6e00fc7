/* STM32F030, F303 and F405: clock from the scope, USART1 on PA9 and PA10, trigger on port A. */
#include "board.h"

#ifdef STM32F4
#define RCC 0x40023800
#define RCC_CFGR REGISTER(RCC + 0x08)
#define RCC_PORTS REGISTER(RCC + 0x30)
#define RCC_APB2 REGISTER(RCC + 0x44)
#define PORT_A_CLOCK (1u << 0)
#define USART_CLOCK (1u << 4)
#define FLASH_ACR REGISTER(0x40023C00)
#define GPIOA 0x40020000
#define USART 0x40011000
#define USART_STATUS REGISTER(USART + 0x00)
#define USART_RECEIVE REGISTER(USART + 0x04)
#define USART_TRANSMIT REGISTER(USART + 0x04)
#define USART_BRR REGISTER(USART + 0x08)
#define USART_CR1 REGISTER(USART + 0x0C)
#define USART_ENABLE (1u << 13)
#else
#define RCC 0x40021000
#define RCC_CFGR REGISTER(RCC + 0x04)
#define RCC_PORTS REGISTER(RCC + 0x14)
#define RCC_APB2 REGISTER(RCC + 0x18)
#define PORT_A_CLOCK (1u << 17)
#define USART_CLOCK (1u << 14)
#define FLASH_ACR REGISTER(0x40022000)
#define GPIOA 0x48000000
#define USART 0x40013800
#define USART_CR1 REGISTER(USART + 0x00)
#define USART_CR3 REGISTER(USART + 0x08)
#define USART_BRR REGISTER(USART + 0x0C)
#define USART_STATUS REGISTER(USART + 0x1C)
#define USART_RECEIVE REGISTER(USART + 0x24)
#define USART_TRANSMIT REGISTER(USART + 0x28)
#define USART_ENABLE (1u << 0)
#endif

#define RCC_CR REGISTER(RCC)
enum { MODER = 0x00, OSPEEDR = 0x08, PUPDR = 0x0C, BSRR = 0x18, AFRH = 0x24 };
enum { HSEON = 1 << 16, HSERDY = 1 << 17, HSEBYP = 1 << 18, PLLON = 1 << 24, PLLRDY = 1 << 25 };
enum { RECEIVER = 1 << 2, TRANSMITTER = 1 << 3, RXNE = 1 << 5, TXE = 1 << 7 };

const trigger_pin board_trigger = {GPIOA + BSRR, 1u << TRIGGER_PIN, GPIOA + BSRR,
                                   1u << (TRIGGER_PIN + 16)};

/* Read, modify, write: PA13 and PA14 carry the debug port. */
static void set_field(uint32_t offset, unsigned index, unsigned width, uint32_t value) {
    uint32_t others = REGISTER(GPIOA + offset) & ~(((1u << width) - 1) << index * width);
    REGISTER(GPIOA + offset) = others | value << index * width;
}

void board_init(void) {
    RCC_CR |= HSEBYP;
    RCC_CR |= HSEON;
    while (!(RCC_CR & HSERDY)) {
    }
    FLASH_ACR &= ~0x707u; /* no wait states, and on the F4 no caches: timing stays regular */
    RCC_CFGR = (RCC_CFGR & ~3u) | 1;
    while ((RCC_CFGR & 12) != 4) {
    }
#ifdef STM32F4
    /* The PLL clocks only the RNG. As it is at reset, it makes that 48 MHz from the HSI. */
    RCC_CR |= PLLON;
    while (!(RCC_CR & PLLRDY)) {
    }
#endif
    RCC_PORTS |= PORT_A_CLOCK;
    RCC_APB2 |= USART_CLOCK;
    (void)RCC_APB2; /* the clocks take a cycle or two to arrive */

    for (unsigned pin = 9; pin <= 10; pin++) {
        set_field(AFRH, pin - 8, 4, UART_FUNCTION);
        set_field(PUPDR, pin, 2, 1);
        set_field(OSPEEDR, pin, 2, 3);
        set_field(MODER, pin, 2, 2);
    }
    set_field(OSPEEDR, TRIGGER_PIN, 2, 3);
    set_field(MODER, TRIGGER_PIN, 2, 1);

    USART_BRR = UART_DIVISOR;
#ifdef USART_CR3
    USART_CR3 = 1u << 12; /* OVRDIS: an overrun would otherwise stall reception */
#endif
    USART_CR1 = USART_ENABLE | RECEIVER | TRANSMITTER;
}

uint8_t board_read(void) {
    while (!(USART_STATUS & RXNE)) {
    }
    return (uint8_t)USART_RECEIVE;
}

void board_write(uint8_t byte) {
    while (!(USART_STATUS & TXE)) {
    }
    USART_TRANSMIT = byte;
}
