/*
 * gpubatch-faulty is gpubatch with a back end that misbehaves as the environment says:
 *
 *   FAULT_KERNEL  this kernel adds FAULT_BY to the element at FAULT_ROW and FAULT_COLUMN of what it writes, on the
 *                 rank FAULT_RANK. Negative places count from the end.
 *   FAULT_TENSOR  the CPU claims to have tensor cores, and imitates them
 *   FAULT_TRACE   each chunk that is inflated prints a line
 */
#ifndef TESTS_FAULTS_H
#define TESTS_FAULTS_H

#include "core/backend.h"

void imitate_survey(Device *device, const Survey *survey);
void imitate_tensor_product(const Product *product);

#endif
