AC_PREREQ([2.69])
AC_INIT([gpubatch], [0.1.0])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

: "${CFLAGS=-O3 -g}"
AC_PROG_CC
AC_PROG_RANLIB
AC_SUBST([ARFLAGS], [cr])
AM_PROG_AR
AC_OPENMP
AS_IF([test "$ac_cv_prog_c_openmp" = unsupported],
      [AC_MSG_ERROR([$CC has no OpenMP; use gcc, or install libomp-dev for clang])])
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([install pkg-config, then run autoreconf again])])
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AM_CONDITIONAL([WERROR], [test "$enable_werror" = yes])

AM_CONDITIONAL([X86], [test "$host_cpu" = x86_64])
AM_COND_IF([X86], [AC_DEFINE([HAVE_X86_KERNELS], [1], [Define to build the AVX2 and AVX-512 kernels.])])

AC_SEARCH_LIBS([dlopen], [dl])
GPUBATCH_MPI
GPUBATCH_HDF5
GPUBATCH_NEED([PNG], [libpng >= 1.6], [libpng-dev], [libpng-devel])
GPUBATCH_NEED([ZLIB], [zlib >= 1.2.9], [zlib1g-dev], [zlib-devel])
GPUBATCH_NEED([JANSSON], [jansson >= 2.11], [libjansson-dev], [jansson-devel])
AS_IF([test -n "$missing"], [AC_MSG_ERROR([some libraries are missing. Install:$missing])])
GPUBATCH_OPTIONAL([DEFLATE], [libdeflate], [libdeflate], [libdeflate-dev], [makes PNG, TIFF and compressed HDF5 faster])
GPUBATCH_OPTIONAL([TIFF], [libtiff], [libtiff-4 >= 4.1 expat], [libtiff-dev libexpat1-dev], [reads TIFF])
GPUBATCH_OPTIONAL([CFITSIO], [cfitsio], [cfitsio], [libcfitsio-dev], [reads FITS])
GPUBATCH_OPTIONAL([JPEG], [libjpeg], [libjpeg >= 2.0], [libjpeg-dev], [reads and writes JPEG])
GPUBATCH_OPTIONAL([ISAL], [isal], [libisal], [libisal-dev], [makes reading noisy PNG faster])
GPUBATCH_OPTIONAL([LZ4_ZSTD], [lz4-zstd], [liblz4 libzstd], [liblz4-dev libzstd-dev],
                  [reads HDF5 with LZ4, bitshuffle or zstd])
GPUBATCH_CUDA
GPUBATCH_TEST_TOOLS

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AS_ECHO(["
$PACKAGE_STRING is configured:
  compiler    $CC $CFLAGS
  MPI         $mpi_summary
  HDF5        $hdf5_summary
  netCDF out  $netcdf_summary
  libpng      $($PKG_CONFIG --modversion libpng 2>/dev/null)
  libdeflate  $DEFLATE_summary
  ISA-L       $ISAL_summary
  LZ4, zstd   $LZ4_ZSTD_summary
  libtiff     $TIFF_summary
  CFITSIO     $CFITSIO_summary
  libjpeg     $JPEG_summary
  CUDA        $cuda_summary
  unit tests  $cmocka_summary
  job tests   $python_summary
  prefix      $prefix
"])
