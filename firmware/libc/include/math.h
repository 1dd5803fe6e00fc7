/* Rounding and fabs are defined. The rest is only declared: code that calls it needs a libm. */
#ifndef LEAKBENCH_MATH_H
#define LEAKBENCH_MATH_H

#define HUGE_VAL __builtin_huge_val()
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define M_PI 3.14159265358979323846

double fabs(double x);
double trunc(double x);
double floor(double x);
double ceil(double x);
double round(double x);
float fabsf(float x);
float truncf(float x);
float floorf(float x);
float ceilf(float x);
float roundf(float x);

double sqrt(double x);
double pow(double x, double y);
double fmod(double x, double y);
double exp(double x);
double log(double x);
double log2(double x);
double log10(double x);
double sin(double x);
double cos(double x);

#endif
