/* Each file of unit tests runs its own group, and returns how many failed. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

int test_arithmetic(void);
int test_job(void);
int test_schemes(void);
int test_splitting(void);

#endif
