ACLOCAL_AMFLAGS = -I m4
format_cflags = $(HDF5_CFLAGS) $(PNG_CFLAGS) $(TIFF_CFLAGS) $(CFITSIO_CFLAGS) $(JPEG_CFLAGS) $(ZLIB_CFLAGS) $(DEFLATE_CFLAGS) $(ISAL_CFLAGS) \
    $(LZ4_ZSTD_CFLAGS)
format_libs = $(HDF5_LIBS) $(PNG_LIBS) $(TIFF_LIBS) $(CFITSIO_LIBS) $(JPEG_LIBS) $(ZLIB_LIBS) $(DEFLATE_LIBS) $(ISAL_LIBS) $(LZ4_ZSTD_LIBS)
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src $(MPI_CFLAGS) $(format_cflags) $(JANSSON_CFLAGS)

# Every back end must give the same bits, so neither compiler may fuse a multiply and an add on its own.
# Hidden, our functions cannot take the place of a library's own of the same name.
AM_CFLAGS = -std=c11 -fvisibility=hidden -ffp-contract=off -fno-math-errno -fno-trapping-math $(OPENMP_CFLAGS) \
    -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wno-missing-field-initializers
nvcc_flags = -std=c++17 -O3 -fmad=false -I$(srcdir)/src -I$(srcdir)/cuda -Xcompiler -Wall,-Wextra,-Wno-missing-field-initializers,-ffp-contract=off,-fPIE $(CUDA_ARCH_FLAGS)
if WERROR
AM_CFLAGS += -Werror
nvcc_flags += -Werror all-warnings -Xcompiler -Werror
endif

bin_PROGRAMS = gpubatch
gpubatch_SOURCES = src/cli/main.c
LDADD = $(cuda_objects) $(noinst_LIBRARIES) $(CUDA_LIBS) $(format_libs) $(JANSSON_LIBS) $(MPI_LIBS) -lm
gpubatch_DEPENDENCIES = $(cuda_objects) $(noinst_LIBRARIES)

noinst_LIBRARIES = libgpubatch.a libportable.a
libgpubatch_a_SOURCES =
cpu_kernel_sources =
cuda_files =
include src/files.am
include cuda/files.am

# The CPU kernels, once for each instruction set.
libportable_a_SOURCES = $(cpu_kernel_sources)
libportable_a_CFLAGS = $(AM_CFLAGS) -DINSTRUCTION_SET=portable
if X86
noinst_LIBRARIES += libavx2.a libavx512.a
libavx2_a_SOURCES = $(cpu_kernel_sources)
libavx2_a_CFLAGS = $(AM_CFLAGS) -DINSTRUCTION_SET=avx2 -mavx2 -mfma
libavx512_a_SOURCES = $(cpu_kernel_sources)
libavx512_a_CFLAGS = $(AM_CFLAGS) -DINSTRUCTION_SET=avx512 -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512
endif

if CUDA
cuda_objects = $(patsubst %.cu,%.o,$(filter %.cu,$(cuda_files)))
$(cuda_objects): config.h
-include $(wildcard cuda/*.d cuda/*/*.d)
endif
SUFFIXES = .cu .tidy
.cu.o:
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)$(NVCC) $(nvcc_flags) $(NVCCFLAGS) -MMD -MP -MF $(@:.o=.d) -c -o $@ $<
CLEANFILES = cuda/*.o cuda/*.d cuda/*/*.o cuda/*/*.d

dist_man_MANS = doc/gpubatch.1
dist_doc_DATA = README.md
manualdir = $(docdir)/doc
dist_manual_DATA = doc/accuracy.md doc/arrays.md doc/clusters.md doc/contributing.md doc/design.md doc/files.md \
    doc/filters.md doc/formats.md doc/formulas.md doc/gray_scott.png doc/install.md doc/jobs.md doc/limits.md \
    doc/numpy.md doc/ops.md doc/performance.md doc/report.md doc/running.md
slurm_scripts = jobs/array.sbatch jobs/cpu.sbatch jobs/gpus_mpirun.sbatch jobs/gpus_srun.sbatch jobs/long.sbatch \
    jobs/scaling.sbatch
sample_slices = data/cells/slice_1.tif data/cells/slice_2.tif data/cells/slice_3.tif data/cells/slice_4.tif \
    data/cells/slice_5.tif data/cells/slice_6.tif data/cells/slice_7.tif data/cells/slice_8.tif \
    data/cells/slice_9.tif data/cells/slice_10.tif data/cells/slice_11.tif data/cells/slice_12.tif
example_jobs = jobs/anomalies.ini jobs/blur.ini jobs/conjugate_gradients.ini jobs/coordinates.ini jobs/flat_field.ini \
    jobs/flat_field_stacks.ini jobs/folder.ini jobs/gray_scott.ini jobs/heat.ini jobs/land_mask.ini \
    jobs/nearest_neighbours.ini jobs/pagerank.ini jobs/photograph.ini jobs/projection.ini jobs/ramp_mean.ini \
    jobs/rectangular_product.ini jobs/richardson_lucy.ini jobs/square_product.ini jobs/thumbnails.ini jobs/volume.ini \
    jobs/wave.ini
nobase_dist_pkgdata_DATA = data/air.nc data/calibration.h5 data/detector.h5 data/nuclei.tif data/sea.nc \
    data/still_life.jpg data/still_life.png $(sample_slices) $(slurm_scripts) $(example_jobs)

completiondir = $(datadir)/bash-completion/completions
install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(completiondir)"
	$(INSTALL_DATA) $(srcdir)/doc/gpubatch.bash "$(DESTDIR)$(completiondir)/gpubatch"
uninstall-local:
	rm -f "$(DESTDIR)$(completiondir)/gpubatch"

EXTRA_DIST = $(cuda_files) quickstart pyproject.toml .clang-format .clang-tidy data/make_samples.py \
    doc/gpubatch.bash tests/asan.supp tests/bench tests/fuzz tests/install-check tests/jobs tests/layers.py tests/nfs \
    tests/stored tests/with-nfs tests/with-slurm
dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +

check_PROGRAMS = gpubatch-faulty
gpubatch_faulty_SOURCES = src/cli/main.c tests/faults/backend.c tests/faults/calls.c tests/faults/compiler.c tests/faults/faults.h \
    tests/faults/late.c tests/faults/links.c tests/faults/mpi.c tests/faults/tensor.c
gpubatch_faulty_LDFLAGS = -Wl,--wrap=machine_open,--wrap=chunk_inflate,--wrap=io_start,--wrap=exchange_wants_nccl \
    -Wl,--wrap=calloc,--wrap=fallocate,--wrap=fcntl,--wrap=fsync,--wrap=gethostname,--wrap=madvise,--wrap=rename \
    -Wl,--wrap=glob,--wrap=memfd_create
gpubatch_faulty_DEPENDENCIES = $(gpubatch_DEPENDENCIES)

if CMOCKA
check_PROGRAMS += tests/unit/unit
tests_unit_unit_SOURCES = \
    tests/unit/arithmetic.c tests/unit/job.c tests/unit/main.c tests/unit/schemes.c tests/unit/splitting.c \
    tests/unit/unit.h
tests_unit_unit_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
tests_unit_unit_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_unit_DEPENDENCIES = $(gpubatch_DEPENDENCIES)
endif

python = GPUBATCH=$(abs_builddir)/gpubatch PYTHONDONTWRITEBYTECODE=1 $(PYTHON)

check-local: $(bin_PROGRAMS) $(check_PROGRAMS)
	@test -n "$(CMOCKA_LIBS)" || { echo "make check needs cmocka: install libcmocka-dev and configure again" >&2; exit 1; }
	tests/unit/unit
	$(python) -m pytest $(srcdir)/tests/jobs -m 'not large and not lengthy' $(PYTEST_PARALLEL) $(PYTEST_FLAGS)

check-slow: gpubatch$(EXEEXT) gpubatch-faulty$(EXEEXT)
	$(python) -m pytest $(srcdir)/tests/jobs -m lengthy $(PYTEST_PARALLEL) $(PYTEST_FLAGS)

check-large: $(bin_PROGRAMS)
	$(python) -m pytest $(srcdir)/tests/jobs -m large $(PYTEST_FLAGS)

# The tests of results and of the engine, for running again on another back end or transport.
RESULT_TESTS = alpha arrays axes chains checkpoints compiled compression eval every_kernel filters formats frames fusion \
    guard iterations join loops matmul memory png reduce render resize tensor traffic verify windows

check-results: gpubatch$(EXEEXT) gpubatch-faulty$(EXEEXT)
	$(python) -m pytest $(RESULT_TESTS:%=$(srcdir)/tests/jobs/test_%.py) \
	    -k 'not twenty and not million and not large_windows' $(PYTEST_PARALLEL) $(PYTEST_FLAGS)

# With queues that run as late as the waits allow, on imitated nodes of two GPUs.
check-late:
	GPUBATCH_BACKEND=late GPUBATCH_TRANSPORT=mixed GPUBATCH_SEEDS=6 $(MAKE) check-results

check-nfs: gpubatch$(EXEEXT) gpubatch-faulty$(EXEEXT)
	$(python) -m pytest $(srcdir)/tests/nfs $(if $(PYTEST_PARALLEL),-n 2 --dist loadgroup) $(PYTEST_FLAGS)

# The clone has only what is committed.
INSTALL_CHECK_FLAGS = --without-cuda CFLAGS=-O1
check-install: dist
	$(srcdir)/tests/install-check $(distdir).tar.gz $(INSTALL_CHECK_FLAGS)
	test ! -e $(srcdir)/.git || $(srcdir)/tests/install-check $(srcdir) $(INSTALL_CHECK_FLAGS)

EXTRA_PROGRAMS = gpubatch-lean
gpubatch_lean_SOURCES = src/cli/main.c tests/bench/no_formats.c
gpubatch_lean_LDFLAGS = -Wl,--as-needed
gpubatch_lean_DEPENDENCIES = $(gpubatch_DEPENDENCIES)
CLEANFILES += $(EXTRA_PROGRAMS)

bench: $(bin_PROGRAMS) $(EXTRA_PROGRAMS)
	$(python) $(srcdir)/tests/bench/bench.py $(BENCH_FLAGS)

# A second build, under ASan and UBSan, runs the tests that feed it bad input and faults.
SANITIZED_TESTS = absent_data axes batches checkpoints compiled compression conventions coordinates faults filter_plugins \
    fits formats fusion hdf5_input job_file join jpeg limits list loops netcdf npy png resize stored tiff transports virtual windows
sanitizer_flags = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

check-sanitized:
	@$(MKDIR_P) sanitized
	test -f sanitized/Makefile || (cd sanitized && $(abs_srcdir)/configure -q --without-cuda CFLAGS='$(sanitizer_flags)')
	$(MAKE) -C sanitized gpubatch gpubatch-faulty
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:exitcode=99:suppressions=$(abs_srcdir)/tests/asan.supp \
	    UBSAN_OPTIONS=print_stacktrace=1:exitcode=99 \
	    GPUBATCH=$(abs_builddir)/sanitized/gpubatch PYTHONDONTWRITEBYTECODE=1 $(PYTHON) -m pytest \
	    $(SANITIZED_TESTS:%=$(srcdir)/tests/jobs/test_%.py) -k 'not longest and not budget_of_memory' \
	    $(PYTEST_PARALLEL) $(PYTEST_FLAGS)

# The same seed and number of runs try the same inputs. For a longer search: make fuzz FUZZ_FLAGS=-max_total_time=600
FUZZ_CC = clang
FUZZ_FLAGS = -seed=1 -runs=100000
fuzz_targets = tests/fuzz/array_name.c tests/fuzz/formula.c tests/fuzz/input_file.c tests/fuzz/job_file.c \
    tests/fuzz/png_whole.c tests/fuzz/weights.c
if LZ4_ZSTD
fuzz_targets += tests/fuzz/hdf5_chunk.c
endif
fuzzed_files = $(filter src/core/% src/formats/% src/job/%,$(libgpubatch_a_SOURCES))
fuzzed_objects = $(patsubst %.c,fuzzers/%.o,$(filter %.c,$(fuzzed_files)))
fuzz_compile = $(FUZZ_CC) -std=c11 -O1 -g -fopenmp -I. $(AM_CPPFLAGS) -fno-sanitize-recover=all

fuzz: $(fuzz_targets:tests/fuzz/%.c=fuzz-%)

$(fuzzed_objects): fuzzers/%.o: %.c config.h $(filter %.h,$(fuzzed_files))
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)$(fuzz_compile) -fsanitize=fuzzer-no-link,address,undefined -c -o $@ $<

fuzz-%: $(fuzzed_objects)
	@rm -rf fuzzers/$*.found && $(MKDIR_P) fuzzers/$*.found
	$(AM_V_GEN)$(fuzz_compile) -fsanitize=fuzzer,address,undefined -o fuzzers/$* $(srcdir)/tests/fuzz/$*.c $^ \
	    $(format_libs) $(JANSSON_LIBS) -lm
	fuzzers/$* -timeout=10 -verbosity=0 -print_final_stats=1 -artifact_prefix=fuzzers/$*- $(FUZZ_FLAGS) \
	    fuzzers/$*.found $(srcdir)/tests/fuzz/seeds/$*

clean-local:
	rm -rf fuzzers sanitized

CLANG_FORMAT = clang-format
CLANG_TIDY = clang-tidy
c_files = $(gpubatch_faulty_SOURCES) $(libgpubatch_a_SOURCES) $(cpu_kernel_sources) $(tests_unit_unit_SOURCES) \
    $(fuzz_targets) tests/fuzz/fuzz.h tests/bench/no_formats.c

lint: $(noinst_LIBRARIES) $(patsubst %.c,%.tidy,$(filter %.c,$(c_files)))
	$(PYTHON) $(srcdir)/tests/layers.py $(srcdir) $(noinst_LIBRARIES)
	cd $(srcdir) && $(CLANG_FORMAT) --dry-run --Werror $(c_files) $(cuda_files) tests/bench/peers.cpp \
	    tests/jobs/warps.hpp
	cd $(srcdir) && ruff check --no-cache . && ruff format --no-cache --check . && mypy --cache-dir=/dev/null data
	cd $(srcdir) && shellcheck quickstart $(wildcard $(abs_srcdir)/.ci/run) doc/gpubatch.bash $(slurm_scripts) tests/install-check \
	    tests/nfs/cases.sh tests/with-nfs tests/with-slurm

.c.tidy:
	$(AM_V_GEN)$(CLANG_TIDY) --quiet $< -- -std=c11 -fopenmp -I. $(AM_CPPFLAGS) -DINSTRUCTION_SET=portable

.PHONY: check-install check-large check-late check-nfs check-results check-sanitized check-slow bench fuzz lint
