/* What is known of each kind of NVIDIA GPU, by its compute capability: 86 stands for 8.6. */
#ifndef KERNELS_CARDS_H
#define KERNELS_CARDS_H

#include "core/text.h"
#include "kernels/product.h"

/* Of a GPU that runs the tensor kernels. Only Hopper's are measured; doc/performance.md has the rates behind the
 * others. */
static inline Capabilities card_capabilities(int capability, bool warpgroups)
{
    static const struct {
        int capability;
        Standing split, widened, modular, float64;
    } CARDS[] = {
        {80, STANDING_WINS, STANDING_LOSES, STANDING_WINS, STANDING_WINS},          /* A100, A30 */
        {86, STANDING_LOSES, STANDING_LOSES, STANDING_WINS_BY_FAR, STANDING_LOSES}, /* RTX 30, A40, A10 */
        {89, STANDING_LOSES, STANDING_LOSES, STANDING_WINS_BY_FAR, STANDING_LOSES}, /* RTX 40, L40, L4 */
        {90, STANDING_WINS, STANDING_WINS, STANDING_WINS, STANDING_WINS},           /* H100, H200 */
        {100, STANDING_WINS, STANDING_LOSES, STANDING_WINS, STANDING_LOSES},        /* B200 */
        {103, STANDING_LOSES, STANDING_LOSES, STANDING_WINS_BY_FAR,
         STANDING_LOSES}, /* B300, whose split could fall back on slow float64 */
        {120, STANDING_LOSES, STANDING_LOSES, STANDING_WINS_BY_FAR, STANDING_LOSES}, /* RTX 50, RTX PRO */
        {0, STANDING_LOSES, STANDING_LOSES, STANDING_LOSES, STANDING_LOSES},         /* any other */
    };
    int row = 0;
    while (CARDS[row].capability != 0 && CARDS[row].capability != capability)
        row++;
    Capabilities capabilities = {.warpgroups = warpgroups};
    capabilities.standings[PRODUCT_SPLIT] = CARDS[row].split;
    capabilities.standings[PRODUCT_WIDENED] = CARDS[row].widened;
    capabilities.standings[PRODUCT_MODULAR] = CARDS[row].modular;
    capabilities.standings[PRODUCT_FLOAT64] = CARDS[row].float64;
    return capabilities;
}

/* How to get code for a GPU that a build with this major version of CUDA has none for. */
static inline Label card_advice(int capability, int cuda)
{
    enum { VOLTA = 70, TURING = 75, FIRST_CUDA_WITHOUT_VOLTA = 13 };
    if (capability < VOLTA)
        return (Label){"it is too old; gpubatch needs compute capability 7.0 or later"};
    Label advice = {""};
    if (capability < TURING && cuda >= FIRST_CUDA_WITHOUT_VOLTA)
        text_append(advice.text, sizeof advice.text, "it needs CUDA 12, since CUDA %d has dropped it; with that, ",
                    cuda);
    text_append(advice.text, sizeof advice.text, "configure with --with-cuda-arch=%d", capability);
    return advice;
}

#endif
