#include "unit.h"

int main(void)
{
    return test_arithmetic() + test_job() + test_schemes() + test_splitting() != 0;
}
