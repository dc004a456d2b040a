/*
 * Operands whose dimensions meet. Kernels know one axis of frames, of which an operand has all or one. Where there are
 * several frame axes, an operand that lacks some or has them in another order gets an inner task that repeats it.
 */
#ifndef OPS_ALIGN_H
#define OPS_ALIGN_H

#include "ops/op.h"

/*
 * Does that for all the builder's operands so far. `names` are theirs, for messages. Afterwards each has one frame, or
 * the result's frame axes. Nothing happens unless one has several.
 */
bool align_operands(StepBuilder *builder, const char *key, const char *const *names);
/* The same for one operand, and a result whose shape is settled. */
bool align_operand_to(const StepBuilder *builder, const char *key, Operand *operand, const ArrayInfo *result);

/* Gives the result of operands that are broadcast their names, coordinates and placement, and no attributes. */
void align_name_result(const StepBuilder *builder, ArrayInfo *result);
/* The same for just the frame axes, which `axes` then has alone. */
Axes align_frame_axes(const StepBuilder *builder, const ArrayInfo *result);
/* Takes on the operands' coordinates and placement that hold for these axes. */
void align_adopt(const StepBuilder *builder, Axes *axes);
/* Warns of dimensions that have one name and length in both, and different coordinates. */
void align_check_coordinates(const StepBuilder *builder, const ArrayInfo *a, const ArrayInfo *b);

#endif
