#include "cpu/fftw.h"

#include <complex.h>
#include <dlfcn.h>
#include <pthread.h>

/* Plans that are not timed are the same in every run, and so are their bits. */
enum { FFTW_ESTIMATE = 1 << 6 };

typedef struct Fftw {
    void *(*plan_forward)(int dimensions, const int *lengths, void *values, void *spectrum, unsigned flags);
    void *(*plan_back)(int dimensions, const int *lengths, void *spectrum, void *values, unsigned flags);
    void (*forward)(void *plan, void *values, void *spectrum);
    void (*back)(void *plan, void *spectrum, void *values);
    void (*destroy)(void *plan);
} Fftw;

static const char *const PREFIXES[] = {"fftwf", "fftw"}, *const LIBRARIES[] = {"libfftw3f.so.3", "libfftw3.so.3"};
static Fftw precisions[2];
/* Only FFTW's transforms may run side by side. */
static pthread_mutex_t planner = PTHREAD_MUTEX_INITIALIZER;

static void *find(void *library, int precision, const char *name, Error *error)
{
    Label symbol = {""};
    text_append(symbol.text, sizeof symbol.text, "%s_%s", PREFIXES[precision], name);
    void *function = library ? dlsym(library, symbol.text) : NULL;
    if (!function)
        error_set(error, STATUS_FAILED,
                  "method = fft cannot load %s; install FFTW 3, or add its folder to LD_LIBRARY_PATH",
                  LIBRARIES[precision]);
    return function;
}

void cpu_load_fft(Device *device)
{
    pthread_mutex_lock(&planner);
    for (int i = 0; i < COUNT_OF(precisions); i++) {
        if (precisions[i].destroy)
            continue;
        void *library = dlopen(LIBRARIES[i], RTLD_NOW | RTLD_LOCAL);
        Error *error = device->error;
        Fftw found = {find(library, i, "plan_dft_r2c", error), find(library, i, "plan_dft_c2r", error),
                      find(library, i, "execute_dft_r2c", error), find(library, i, "execute_dft_c2r", error),
                      find(library, i, "destroy_plan", error)};
        if (error_ok(error))
            precisions[i] = found;
    }
    pthread_mutex_unlock(&planner);
}

typedef struct Transforms {
    const FourierWork *work;
    const Fftw *fftw;
    void *forward, *back;
    char *weights; /* their spectrum */
} Transforms;

#define EACH_CELL(lengths)                                                                                             \
    for (int z = 0, i = 0; z < (lengths)[0]; z++)                                                                      \
        for (int y = 0; y < (lengths)[1]; y++)                                                                         \
            for (int x = 0; x < (lengths)[2]; x++, i++)

/* By the conjugates of the weights, which makes it a correlation. */
static void multiply(char *spectrum, const char *weights, Type type, int64_t count)
{
    if (type == TYPE_FLOAT32)
        for (int64_t i = 0; i < count; i++)
            ((float complex *)spectrum)[i] *= conjf(((const float complex *)weights)[i]);
    else
        for (int64_t i = 0; i < count; i++)
            ((double complex *)spectrum)[i] *= conj(((const double complex *)weights)[i]);
}

static void run_block(const Transforms *transforms, int64_t index, char *values, char *spectrum)
{
    const FourierWork copy = *transforms->work, *work = &copy;
    const FourierBlock block = fourier_block(work, index);
    const int *lengths = work->shape.lengths;
    Type type = work->filter.input.type;
    bool spoilt = false;
    EACH_CELL(lengths)
    {
        double value = fourier_input(&work->filter, &block, z, y, x);
        spoilt |= fourier_spoils(type, value);
        element_store(values, type, i, fourier_spoils(type, value) ? 0 : value);
    }
    transforms->fftw->forward(transforms->forward, values, spectrum);
    multiply(spectrum, transforms->weights, type, fourier_frequencies(&work->shape));
    transforms->fftw->back(transforms->back, spectrum, values);
    Distances *distances = spoilt ? (Distances *)spectrum : NULL;
    for (int column = 0; column < lengths[0] * lengths[2] && spoilt; column++)
        fourier_measure_column(work, &block, column / lengths[2], column % lengths[2], distances);
    EACH_CELL(lengths)
    {
        fourier_output(work, &block, z, y, x, element_load(values, type, i), distances);
    }
}

void cpu_fourier(Device *device, const FourierWork *work)
{
    Type type = work->filter.input.type;
    FourierMemory memory = fourier_memory(&work->shape, type);
    char *scratch = work->filter.scratch, *values = scratch + memory.values, *spectra = scratch + memory.spectra;
    Transforms transforms = {work, &precisions[type == TYPE_FLOAT64], .weights = scratch + memory.weights};
    int lengths[DIRECTIONS], dimensions = fourier_dimensions(&work->shape, lengths);
    pthread_mutex_lock(&planner);
    transforms.forward = transforms.fftw->plan_forward(dimensions, lengths, values, spectra, FFTW_ESTIMATE);
    transforms.back = transforms.fftw->plan_back(dimensions, lengths, spectra, values, FFTW_ESTIMATE);
    pthread_mutex_unlock(&planner);
    if (transforms.forward && transforms.back) {
        EACH_CELL(work->shape.lengths)
        {
            element_store(values, type, i, fourier_weight(work, z, y, x));
        }
        transforms.fftw->forward(transforms.forward, values, transforms.weights);
        int64_t count = fourier_block_count(work), slots = least(least(work->shape.batch, device->threads), count);
#pragma omp parallel for num_threads(slots)
        for (int64_t slot = 0; slot < slots; slot++)
            for (int64_t index = slot; index < count; index += slots)
                run_block(&transforms, index, values + slot * memory.spectrum_bytes,
                          spectra + slot * memory.spectrum_bytes);
    } else {
        error_set(device->error, STATUS_FAILED, "FFTW has no plan for the blocks of method = fft");
    }
    pthread_mutex_lock(&planner);
    transforms.fftw->destroy(transforms.forward);
    transforms.fftw->destroy(transforms.back);
    pthread_mutex_unlock(&planner);
}
