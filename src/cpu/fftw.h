/* `method = fft` on the CPU. FFTW is found when a job asks for it, so the build needs none. */
#ifndef CPU_FFTW_H
#define CPU_FFTW_H

#include "kernels/backend.h"

/* The libraries stay loaded. */
void cpu_load_fft(Device *device);
void cpu_fourier(Device *device, const FourierWork *work);

#endif
