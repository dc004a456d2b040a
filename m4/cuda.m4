# Finding nvcc and the static CUDA runtime. Without --with-cuda, a missing toolkit is not an error.
AC_DEFUN([GPUBATCH_CUDA], [
  AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@], [build the CUDA back end, with the toolkit in DIR (default: if found)])],
              [], [with_cuda=auto])
  AC_ARG_WITH([cuda-arch],
              [AS_HELP_STRING([--with-cuda-arch=LIST], [GPUs to compile for, such as 80,90a, or native for those of this machine (default: 75,80,90a, and 100,120 if nvcc can)])],
              [], [with_cuda_arch=])
  AC_ARG_VAR([NVCC], [the CUDA compiler])
  AC_ARG_VAR([NVCCFLAGS], [more flags for it])

  AS_CASE([$with_cuda],
    [no], [NVCC= cuda_summary="no (--without-cuda)"],
    [yes | auto], [AC_PATH_PROG([NVCC], [nvcc], [], [$PATH:${CUDA_HOME:-/usr/local/cuda}/bin])],
    [NVCC=$with_cuda/bin/nvcc])
  AS_IF([test "$with_cuda" != no], [
    cuda_version=$(${NVCC:-false} --version 2>/dev/null | sed -n 's/.*release \(@<:@0-9.@:>@*\).*/\1/p')
    cuda_summary=
    AS_IF([test -z "$cuda_version"], [cuda_summary="no: ${NVCC:-nvcc} was not found"],
          [test "${cuda_version%%.*}" -lt 12], [cuda_summary="no: $NVCC is version $cuda_version"],
          [GPUBATCH_CUDA_FLAGS])
    AS_IF([test -n "$cuda_summary"], [
      cuda_summary="$cuda_summary; install CUDA 12 or later (cuda-toolkit from NVIDIA, or nvidia-cuda-toolkit)"
      AS_IF([test "$with_cuda" != auto], [AC_MSG_ERROR([CUDA was asked for, but ${cuda_summary@%:@no: }])])
      NVCC=
    ], [
      cuda_summary="$cuda_version ($NVCC), for $cuda_targets"
      AC_DEFINE([HAVE_CUDA], [1], [Define to build the CUDA back end.])
      AC_DEFINE_UNQUOTED([CUDA_TARGETS], ["$cuda_targets"], [The GPUs that it is compiled for; a change compiles it again.])
    ])
  ])
  AM_CONDITIONAL([CUDA], [test -n "$NVCC"])
])

# Sets $cuda_archs from --with-cuda-arch. The kernels do not compile for GPUs before Volta.
AC_DEFUN([GPUBATCH_CUDA_ARCHS], [
  nvcc_knows() { $NVCC --list-gpu-code 2>/dev/null | grep -qx "sm_${1%a}"; }
  cuda_list=$with_cuda_arch
  AS_IF([test "$with_cuda_arch" = native],
        [cuda_list=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
                     awk '$[]1 + 0 >= 7 { print $[]1 }' | sort -un)])
  cuda_archs=$(echo "$cuda_list" | sed 's/,/ /g; s/sm_//g; s/\.//g')
  for arch in $cuda_archs; do
    nvcc_knows $arch && continue
    AS_CASE([$arch], [70 | 72], [AC_MSG_WARN([a V100 (sm_$arch) needs CUDA 12, and $NVCC is version $cuda_version])])
    AS_IF([test "$with_cuda_arch" = native], [cuda_archs=])
  done
  AS_IF([test -z "$cuda_archs"], [
    cuda_archs="75 80 90"
    for arch in 100 120; do
      AS_IF([nvcc_knows $arch], [cuda_archs="$cuda_archs $arch"])
    done
  ])
])

# Sets CUDA_ARCH_FLAGS and CUDA_LIBS, or else $cuda_summary.
AC_DEFUN([GPUBATCH_CUDA_FLAGS], [
  GPUBATCH_CUDA_ARCHS
  cuda_targets=
  CUDA_ARCH_FLAGS=
  for arch in $cuda_archs; do
    # The instructions that only Hopper has need the "a".
    AS_IF([test $arch = 90], [arch=90a])
    # Later GPUs compile PTX as they start. That for Ampere has the tensor kernels.
    AS_IF([test -z "$cuda_targets" || test $arch = 80],
          [CUDA_ARCH_FLAGS="$CUDA_ARCH_FLAGS -gencode=arch=compute_${arch%a},code=compute_${arch%a}"])
    CUDA_ARCH_FLAGS="$CUDA_ARCH_FLAGS -gencode=arch=compute_$arch,code=sm_$arch"
    cuda_targets="${cuda_targets:+$cuda_targets }sm_$arch"
  done
  AC_MSG_CHECKING([whether nvcc compiles for $cuda_targets])
  echo '__global__ void kernel() {}' >conftest.cu
  AS_IF([$NVCC $NVCCFLAGS $CUDA_ARCH_FLAGS -c conftest.cu -o conftest.o >&AS_MESSAGE_LOG_FD 2>&1], [AC_MSG_RESULT([yes])], [
    AC_MSG_RESULT([no])
    AC_MSG_ERROR([$NVCC cannot compile for $cuda_targets; see config.log, and change --with-cuda-arch or use --without-cuda])
  ])
  rm -f conftest.cu conftest.o

  cuda_root=$(dirname "$(dirname "$(readlink -f "$NVCC")")")
  for folder in "$cuda_root/lib64" "$cuda_root/lib"; do
    AS_IF([test -f "$folder/libcudart_static.a"], [cuda_libdir=$folder; break])
  done
  CUDA_LIBS="${cuda_libdir:+-L$cuda_libdir} -lcudart_static -lstdc++ -ldl -lrt -lpthread"
  GPUBATCH_LINKS([for the static CUDA runtime], [], [$CUDA_LIBS], [int cudaDeviceSynchronize(void);], [return cudaDeviceSynchronize();])
  AS_IF([test $links = no], [cuda_summary="no: libcudart_static.a or libstdc++ was not found"; CUDA_LIBS=])
  AC_SUBST([CUDA_ARCH_FLAGS])
  AC_SUBST([CUDA_LIBS])
])
