/* What would need an operating system: ending, output, files and the time. */
#include "library.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

WEAK int errno;

WEAK void abort(void) {
    LB_STOP(LB_ABORTED);
}

WEAK void exit(int status) {
    LB_STOP(LB_EXITED);
}

WEAK time_t time(time_t *now) {
    if (now)
        *now = -1;
    return -1;
}

WEAK clock_t clock(void) {
    return (clock_t)-1;
}

WEAK FILE *fopen(const char *path, const char *mode) {
    errno = ENOENT;
    return NULL;
}

/* Output succeeds without reading its arguments, so it takes the same few cycles for any. */
#define SILENT(declaration, result)                                                                \
    WEAK declaration {                                                                             \
        return result;                                                                             \
    }

SILENT(int printf(const char *format, ...), 0)
SILENT(int fprintf(FILE *file, const char *format, ...), 0)
SILENT(int vprintf(const char *format, va_list arguments), 0)
SILENT(int vfprintf(FILE *file, const char *format, va_list arguments), 0)
SILENT(int puts(const char *text), 0)
SILENT(int fputs(const char *text, FILE *file), 0)
SILENT(int putchar(int letter), (unsigned char)letter)
SILENT(int putc(int letter, FILE *file), (unsigned char)letter)
SILENT(int fputc(int letter, FILE *file), (unsigned char)letter)
SILENT(size_t fwrite(const void *data, size_t size, size_t count, FILE *file), count)
SILENT(void perror(const char *text), )
SILENT(int fflush(FILE *file), 0)
SILENT(int fclose(FILE *file), 0)

/* A library with unwinding tables names these, and would take in libgcc's whole unwinder. Nothing
 * throws, so they never run. */
SILENT(void __aeabi_unwind_cpp_pr0(void), )
SILENT(void __aeabi_unwind_cpp_pr1(void), )
SILENT(void __aeabi_unwind_cpp_pr2(void), )
