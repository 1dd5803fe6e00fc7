/* sprintf and its kin, without floating point. A conversion that they lack is a fault. */
#include "library.h"
#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* `length` goes on counting when the `room` is used up. */
typedef struct {
    char *text;
    size_t room, length;
} output;

typedef struct {
    bool to_left, with_zeros, with_prefix;
    const char *plus; /* what stands before a number that is not negative */
    int width, precision /* -1 if there is none */, bits;
    char letter;
} conversion;

static void put(output *out, char letter, int times) {
    for (; times > 0; times--, out->length++)
        if (out->length + 1 < out->room)
            out->text[out->length] = letter;
}

static void put_field(output *out, conversion how, const char *prefix, int zeros, const char *body,
                      int body_length) {
    int padding = how.width - (int)strlen(prefix) - zeros - body_length;
    bool pads_with_zeros = how.with_zeros && !how.to_left && how.precision < 0;
    if (!how.to_left && !pads_with_zeros)
        put(out, ' ', padding);
    while (*prefix)
        put(out, *prefix++, 1);
    put(out, '0', zeros);
    if (pads_with_zeros)
        put(out, '0', padding);
    for (int i = 0; i < body_length; i++)
        put(out, body[i], 1);
    if (how.to_left)
        put(out, ' ', padding);
}

static void put_number(output *out, conversion how, const char *prefix, uint64_t value,
                       unsigned base) {
    const char *numerals = how.letter == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    char digits[22]; /* 64 bits in octal */
    char *end = digits + sizeof digits, *first = end;
    for (; value; value /= base)
        *--first = numerals[value % base];
    int count = (int)(end - first);
    int fewest = how.precision < 0 ? 1 : how.precision;
    if (base == 8 && how.with_prefix && fewest <= count)
        fewest = count + 1;
    put_field(out, how, prefix, fewest > count ? fewest - count : 0, first, count);
}

static void put_integer(output *out, conversion how, va_list *arguments) {
    uint64_t mask = UINT64_MAX >> (64 - how.bits);
    uint64_t value = how.bits == 64 ? va_arg(*arguments, uint64_t) : va_arg(*arguments, unsigned);
    value &= mask;
    if (how.letter == 'd' || how.letter == 'i') {
        bool is_negative = value > mask / 2;
        put_number(out, how, is_negative ? "-" : how.plus, is_negative ? -value & mask : value, 10);
    } else if (how.letter == 'u' || how.letter == 'o') {
        put_number(out, how, "", value, how.letter == 'u' ? 10 : 8);
    } else {
        const char *prefix = how.letter == 'X' ? "0X" : "0x";
        bool has_prefix = how.letter == 'p' || (how.with_prefix && value);
        put_number(out, how, has_prefix ? prefix : "", value, 16);
    }
}

static void convert(output *out, conversion how, va_list *arguments) {
    if (how.letter == '%') {
        put(out, '%', 1);
    } else if (how.letter == 'c') {
        char letter = (char)va_arg(*arguments, int);
        put_field(out, how, "", 0, &letter, 1);
    } else if (how.letter == 's') {
        const char *text = va_arg(*arguments, const char *);
        put_field(out, how, "", 0, text, (int)strnlen(text, (size_t)how.precision));
    } else if (how.letter && strchr("diuoxXp", how.letter)) {
        put_integer(out, how, arguments);
    } else {
        LB_STOP(LB_UNKNOWN_FORMAT);
    }
}

static bool skip(const char **format, const char *text) {
    size_t length = strlen(text);
    bool is_next = !strncmp(*format, text, length);
    if (is_next)
        *format += length;
    return is_next;
}

static int read_count(const char **format, va_list *arguments) {
    if (skip(format, "*"))
        return va_arg(*arguments, int);
    int count = 0;
    while (isdigit(**format))
        count = 10 * count + *(*format)++ - '0';
    return count;
}

static int read_bits(const char **format) {
    if (skip(format, "hh"))
        return 8;
    if (skip(format, "h"))
        return 16;
    if (skip(format, "ll") || skip(format, "j"))
        return 64;
    if (**format && strchr("lzt", **format))
        ++*format;
    return 32;
}

/* Reads what follows a percent sign. */
static conversion read_conversion(const char **format, va_list *arguments) {
    conversion how = {.plus = "", .precision = -1};
    for (;;) {
        if (skip(format, "-"))
            how.to_left = true;
        else if (skip(format, "0"))
            how.with_zeros = true;
        else if (skip(format, "#"))
            how.with_prefix = true;
        else if (skip(format, "+"))
            how.plus = "+";
        else if (skip(format, " "))
            how.plus = *how.plus ? how.plus : " ";
        else
            break;
    }
    how.width = read_count(format, arguments);
    if (how.width < 0) {
        how.to_left = true;
        how.width = -how.width;
    }
    if (skip(format, "."))
        how.precision = read_count(format, arguments);
    how.bits = read_bits(format);
    how.letter = *(*format)++;
    return how;
}

WEAK int vsnprintf(char *to, size_t room, const char *format, va_list arguments) {
    output out = {to, room, 0};
    while (*format) {
        if (skip(&format, "%"))
            convert(&out, read_conversion(&format, &arguments), &arguments);
        else
            put(&out, *format++, 1);
    }
    if (room)
        to[out.length < room ? out.length : room - 1] = 0;
    return (int)out.length;
}

WEAK int vsprintf(char *to, const char *format, va_list arguments) {
    return vsnprintf(to, SIZE_MAX, format, arguments);
}

WEAK int snprintf(char *to, size_t room, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(to, room, format, arguments);
    va_end(arguments);
    return length;
}

WEAK int sprintf(char *to, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsprintf(to, format, arguments);
    va_end(arguments);
    return length;
}
