# Finding the libraries. Whatever is not found is added to $missing, so that one run names it all.

# GPUBATCH_MISSING(WHAT, DEBIAN-PACKAGES, FEDORA-PACKAGES)
AC_DEFUN([GPUBATCH_MISSING], [missing="$missing
  $1: $2 (Debian, Ubuntu) or $3 (Fedora, RHEL)"])

# GPUBATCH_NEED(PREFIX, MODULE, DEBIAN-PACKAGES, FEDORA-PACKAGES)
AC_DEFUN([GPUBATCH_NEED], [PKG_CHECK_MODULES([$1], [$2], [], [GPUBATCH_MISSING([$2], [$3], [$4])])])

# GPUBATCH_OPTIONAL(PREFIX, FLAG, MODULE, DEBIAN-PACKAGE, WHAT-IT-DOES) defines HAVE_PREFIX, and sets $PREFIX_summary.
AC_DEFUN([GPUBATCH_OPTIONAL], [
  AC_ARG_WITH([$2], [AS_HELP_STRING([--without-$2], [build without the library that $5])])
  $1_summary="no: $4 $5"
  AS_IF([test "$with_$2" != no], [PKG_CHECK_MODULES([$1], [$3], [$1_summary=yes], [:])])
  AS_IF([test "$$1_summary" = yes], [AC_DEFINE([HAVE_$1], [1], [Define to use $2.])],
        [test "$with_$2" = yes], [AC_MSG_ERROR([$3 is missing; install $4])])
  AM_CONDITIONAL([$1], [test "$$1_summary" = yes])
])

# GPUBATCH_LINKS(WHAT, CFLAGS, LIBS, INCLUDES, BODY) sets $links to yes or no.
AC_DEFUN([GPUBATCH_LINKS], [
  AC_MSG_CHECKING([$1])
  kept_CPPFLAGS=$CPPFLAGS kept_LIBS=$LIBS
  CPPFLAGS="$CPPFLAGS $2" LIBS="$3 $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([$4], [$5])], [links=yes], [links=no])
  CPPFLAGS=$kept_CPPFLAGS LIBS=$kept_LIBS
  AC_MSG_RESULT([$links])
])

# The flags come from the compiler wrapper, which matches the mpirun on the PATH. CC may also be a wrapper itself.
AC_DEFUN([GPUBATCH_MPI], [
  AC_ARG_VAR([MPICC], [the MPI compiler wrapper, which is asked for its flags])
  AC_PATH_PROGS([MPICC], [$MPICC mpicc])
  mpi_summary="built into $CC"
  AS_IF([test -n "$MPICC"], [
    mpi_summary=$MPICC
    for flag in $($MPICC -show 2>/dev/null); do
      AS_CASE([$flag],
        [-I*], [MPI_CFLAGS="$MPI_CFLAGS -isystem ${flag@%:@-I}"],
        [-D*], [MPI_CFLAGS="$MPI_CFLAGS $flag"],
        [-L* | -l* | -Wl,* | -pthread], [MPI_LIBS="$MPI_LIBS $flag"])
    done
  ])
  AC_SUBST([MPI_CFLAGS])
  AC_SUBST([MPI_LIBS])
  GPUBATCH_LINKS([for MPI 3], [$MPI_CFLAGS], [$MPI_LIBS], [@%:@include <mpi.h>],
                 [MPI_Comm node; return MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);])
  AS_IF([test $links = no], [GPUBATCH_MISSING([MPI], [libopenmpi-dev openmpi-bin], [openmpi-devel])])
])

# Either build will do: no collective HDF5 call is made. HDF5_CFLAGS and HDF5_LIBS override the search.
AC_DEFUN([GPUBATCH_HDF5], [
  for module in hdf5-serial hdf5 hdf5-openmpi hdf5-mpich; do
    $PKG_CONFIG --exists $module && break
  done
  PKG_CHECK_MODULES([HDF5], [$module], [hdf5_summary=$($PKG_CONFIG --modversion $module 2>/dev/null)], [HDF5_LIBS=-lhdf5])
  HDF5_CFLAGS=$(echo " $HDF5_CFLAGS" | sed 's| -I/usr/include | |g; s| -I| -isystem |g')
  GPUBATCH_LINKS([for HDF5 1.10.6 or later], [$HDF5_CFLAGS $MPI_CFLAGS], [$HDF5_LIBS $MPI_LIBS], [@%:@include <hdf5.h>],
                 [return H5Sselect_project_intersection(0, 0, 0) < 0;])
  AS_IF([test $links = no], [GPUBATCH_MISSING([HDF5 1.10.6 or later], [libhdf5-dev], [hdf5-devel])], [
    GPUBATCH_LINKS([whether HDF5 is parallel], [$HDF5_CFLAGS $MPI_CFLAGS], [$HDF5_LIBS $MPI_LIBS], [@%:@include <hdf5.h>],
                   [return H5_HAVE_PARALLEL;])
    AS_IF([test $links = yes], [hdf5_summary="$hdf5_summary parallel"], [hdf5_summary="$hdf5_summary serial"])
  ])
  GPUBATCH_LINKS([for HDF5's dimension scales], [$HDF5_CFLAGS $MPI_CFLAGS], [-lhdf5_hl $HDF5_LIBS $MPI_LIBS],
                 [@%:@include <hdf5_hl.h>], [return H5DSis_scale(0);])
  netcdf_summary="no: it takes HDF5's high-level library"
  AS_IF([test $links = yes], [
    netcdf_summary=yes HDF5_LIBS="-lhdf5_hl $HDF5_LIBS"
    AC_DEFINE([HAVE_HDF5_HL], [1], [Define to write netCDF through HDF5's dimension scales.])
  ])
  AM_CONDITIONAL([HDF5_HL], [test $links = yes])
])

# What `make check` needs. The program builds without it.
AC_DEFUN([GPUBATCH_TEST_TOOLS], [
  PKG_CHECK_MODULES([CMOCKA], [cmocka], [cmocka_summary=yes], [cmocka_summary="no: install libcmocka-dev"])
  AM_CONDITIONAL([CMOCKA], [test "$cmocka_summary" = yes])
  AC_ARG_VAR([PYTHON], [the Python that runs the tests and benchmarks])
  AC_MSG_CHECKING([for a Python with the test modules])
  python_summary="no: install python3-pytest python3-numpy python3-scipy python3-h5py python3-netcdf4 python3-pil python3-hypothesis python3-tifffile python3-astropy python3-xarray"
  for candidate in ${PYTHON:-python3 /usr/bin/python3}; do
    AS_IF([$candidate -c 'import pytest, numpy, scipy, h5py, PIL, hypothesis, tifffile' 2>/dev/null],
          [PYTHON=$candidate python_summary=$candidate; break])
  done
  : "${PYTHON:=python3}"
  AC_MSG_RESULT([$python_summary])
  dnl A test spends part of its time waiting for mpirun, so two cores need three workers to stay busy.
  AS_IF([$PYTHON -c 'import xdist' 2>/dev/null], [AC_SUBST([PYTEST_PARALLEL], ["-n 3"])])
])
