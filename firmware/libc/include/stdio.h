/* The serial line belongs to the harness, so all output is dropped and no file opens. */
#ifndef LEAKBENCH_STDIO_H
#define LEAKBENCH_STDIO_H

#include <stdarg.h>
#include <stddef.h>

typedef struct lb_file FILE;

#define EOF (-1)
#define BUFSIZ 256
#define stdin ((FILE *)1)
#define stdout ((FILE *)2)
#define stderr ((FILE *)3)

int printf(const char *format, ...);
int fprintf(FILE *file, const char *format, ...);
int vprintf(const char *format, va_list arguments);
int vfprintf(FILE *file, const char *format, va_list arguments);
int puts(const char *text);
int fputs(const char *text, FILE *file);
int putchar(int letter);
int putc(int letter, FILE *file);
int fputc(int letter, FILE *file);
size_t fwrite(const void *data, size_t size, size_t count, FILE *file);
void perror(const char *text);
int fflush(FILE *file);
FILE *fopen(const char *path, const char *mode);
int fclose(FILE *file);

/* These format whole numbers, characters, strings and pointers. */
int sprintf(char *to, const char *format, ...);
int snprintf(char *to, size_t room, const char *format, ...);
int vsprintf(char *to, const char *format, va_list arguments);
int vsnprintf(char *to, size_t room, const char *format, va_list arguments);

/* Only declared, so that a self-test compiles. Code that calls one does not link. */
size_t fread(void *data, size_t size, size_t count, FILE *file);
int getchar(void);
int getc(FILE *file);
int fgetc(FILE *file);
char *fgets(char *to, int room, FILE *file);
int feof(FILE *file);
int scanf(const char *format, ...);
int fscanf(FILE *file, const char *format, ...);
int sscanf(const char *text, const char *format, ...);

#endif
