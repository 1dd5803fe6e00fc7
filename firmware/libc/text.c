/* Strings and characters. Like those of any C library, these do not take constant time. */
#include "library.h"
#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

WEAK void *memchr(const void *memory, int value, size_t bytes) {
    for (const uint8_t *byte = memory; bytes--; byte++)
        if (*byte == (uint8_t)value)
            return (void *)byte;
    return NULL;
}

WEAK size_t strnlen(const char *text, size_t limit) {
    size_t length = 0;
    while (length < limit && text[length])
        length++;
    return length;
}

WEAK size_t strlen(const char *text) {
    return strnlen(text, SIZE_MAX);
}

WEAK int strncmp(const char *left, const char *right, size_t limit) {
    for (; limit--; left++, right++)
        if (*left != *right || !*left)
            return (uint8_t)*left - (uint8_t)*right;
    return 0;
}

WEAK int strcmp(const char *left, const char *right) {
    return strncmp(left, right, SIZE_MAX);
}

WEAK char *strcpy(char *to, const char *from) {
    return memcpy(to, from, strlen(from) + 1);
}

WEAK char *strncpy(char *to, const char *from, size_t bytes) {
    size_t length = strnlen(from, bytes);
    memset(to + length, 0, bytes - length);
    return memcpy(to, from, length);
}

WEAK char *strncat(char *to, const char *from, size_t limit) {
    char *end = to + strlen(to);
    size_t length = strnlen(from, limit);
    memcpy(end, from, length);
    end[length] = 0;
    return to;
}

WEAK char *strcat(char *to, const char *from) {
    return strncat(to, from, SIZE_MAX);
}

WEAK char *strchr(const char *text, int letter) {
    return memchr(text, letter, strlen(text) + 1);
}

WEAK char *strrchr(const char *text, int letter) {
    for (size_t place = strlen(text) + 1; place--;)
        if (text[place] == (char)letter)
            return (char *)text + place;
    return NULL;
}

WEAK char *strstr(const char *text, const char *part) {
    size_t length = strlen(part);
    for (; strncmp(text, part, length); text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

WEAK int bcmp(const void *left, const void *right, size_t bytes) {
    return memcmp(left, right, bytes);
}

WEAK void bcopy(const void *from, void *to, size_t bytes) {
    memmove(to, from, bytes);
}

WEAK void bzero(void *memory, size_t bytes) {
    memset(memory, 0, bytes);
}

WEAK void explicit_bzero(void *memory, size_t bytes) {
    memset(memory, 0, bytes);
}

#define OF_LETTER(name, result)                                                                    \
    WEAK int name(int letter) {                                                                    \
        return result;                                                                             \
    }
#define BETWEEN(first, last) (letter >= (first) && letter <= (last))

OF_LETTER(isdigit, BETWEEN('0', '9'))
OF_LETTER(islower, BETWEEN('a', 'z'))
OF_LETTER(isupper, BETWEEN('A', 'Z'))
OF_LETTER(isalpha, islower(letter) || isupper(letter))
OF_LETTER(isalnum, isalpha(letter) || isdigit(letter))
OF_LETTER(isxdigit, isdigit(letter) || BETWEEN('a', 'f') || BETWEEN('A', 'F'))
OF_LETTER(isblank, letter == ' ' || letter == '\t')
OF_LETTER(isspace, letter == ' ' || BETWEEN('\t', '\r'))
OF_LETTER(iscntrl, BETWEEN(0, 31) || letter == 127)
OF_LETTER(isprint, BETWEEN(' ', '~'))
OF_LETTER(isgraph, BETWEEN('!', '~'))
OF_LETTER(ispunct, isgraph(letter) && !isalnum(letter))
OF_LETTER(tolower, isupper(letter) ? letter - 'A' + 'a' : letter)
OF_LETTER(toupper, islower(letter) ? letter - 'a' + 'A' : letter)
