#include "unit.h"

int main(void)
{
    return test_arithmetic() + test_job() + test_splitting() != 0;
}
