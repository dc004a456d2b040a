ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src $(MPI_CFLAGS) $(HDF5_CFLAGS) $(PNG_CFLAGS) $(ZLIB_CFLAGS) $(DEFLATE_CFLAGS) $(JANSSON_CFLAGS)

# Every back end must give the same bits, so neither compiler may fuse a multiply and an add on its own.
AM_CFLAGS = -std=c11 -ffp-contract=off -fno-math-errno -fno-trapping-math $(OPENMP_CFLAGS) \
    -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wno-missing-field-initializers
nvcc_flags = -std=c++17 -O3 -fmad=false -I$(srcdir)/src -Xcompiler -Wall,-Wextra,-Wno-missing-field-initializers,-ffp-contract=off,-fPIE $(CUDA_ARCH_FLAGS)
if WERROR
AM_CFLAGS += -Werror
nvcc_flags += -Werror all-warnings -Xcompiler -Werror
endif

bin_PROGRAMS = gpubatch
gpubatch_SOURCES = src/main.c
LDADD = $(cuda_objects) $(noinst_LIBRARIES) $(CUDA_LIBS) $(HDF5_LIBS) $(PNG_LIBS) $(ZLIB_LIBS) $(DEFLATE_LIBS) $(JANSSON_LIBS) $(MPI_LIBS) -lm
gpubatch_DEPENDENCIES = $(cuda_objects) $(noinst_LIBRARIES)

noinst_LIBRARIES = libgpubatch.a libportable.a
libgpubatch_a_SOURCES = \
    src/band/band.c src/band/band.h src/band/chunk_store.c src/band/chunk_store.h src/band/context.h src/band/gather.c \
    src/band/gather.h src/band/png_store.c src/band/png_store.h src/band/ring.c src/band/ring.h src/band/sweep.c \
    src/band/sweep.h src/core/alpha.h src/core/arena.c src/core/arena.h src/core/array.c src/core/array.h \
    src/core/backend.h src/core/boundary.h src/core/checksum.c src/core/checksum.h src/core/difference.h \
    src/core/element.h src/core/error.c src/core/error.h src/core/filter.h src/core/filter_point.h src/core/formula.h \
    src/core/log.c src/core/log.h src/core/order.h src/core/pattern.h src/core/picture.h src/core/pool.c \
    src/core/pool.h src/core/product.h src/core/rect.c src/core/rect.h src/core/shared.h src/core/spread.h \
    src/core/survey.h src/core/text.c src/core/text.h src/core/view.c src/core/view.h src/cpu/backend.c \
    src/cpu/cblas.c src/cpu/cblas.h src/cpu/kernels.h src/dist/desk.c src/dist/desk.h src/dist/node.c src/dist/node.h \
    src/dist/team.c src/dist/team.h src/io/chunk_codec.c src/io/chunk_codec.h src/io/coherence.c src/io/coherence.h \
    src/io/draft.c src/io/draft.h src/io/file.c src/io/file.h src/io/hdf5_base.c src/io/hdf5_base.h \
    src/io/hdf5_chunks.c src/io/hdf5_chunks.h src/io/hdf5_conventions.c src/io/hdf5_input.h src/io/hdf5_links.c \
    src/io/hdf5_list.c src/io/hdf5_packing.c src/io/hdf5_probe.c src/io/hdf5_read.c src/io/hdf5_select.c \
    src/io/hdf5_select.h src/io/hdf5_shape.c src/io/hdf5_storage.c src/io/hdf5_transfer.c src/io/hdf5_values.c \
    src/io/hdf5_virtual.c src/io/hdf5_write.c src/io/hdf5_write.h src/io/library.h src/io/lock.c src/io/lock.h \
    src/io/name.c src/io/name.h src/io/netcdf.c src/io/netcdf.h src/io/png_chunks.h src/io/png_read.c \
    src/io/png_whole.c src/io/png_whole.h src/io/png_write.c src/io/png_write.h src/io/record.c src/io/record.h \
    src/io/region.c src/io/region.h src/io/source.c src/io/source.h src/io/source_files.c src/io/source_files.h \
    src/job/encoding.c src/job/encoding.h src/job/formula.c src/job/formula.h src/job/ini.c src/job/ini.h \
    src/job/job.c src/job/job.h src/job/section.c src/job/section.h src/job/value.c src/job/value.h src/job/weights.c \
    src/job/weights.h src/ops/broadcast.c src/ops/broadcast.h src/ops/chores.c src/ops/chores.h src/ops/chores_save.c \
    src/ops/colormaps.c src/ops/colormaps.h src/ops/compare.c src/ops/copy.c src/ops/derivatives.c src/ops/differ.c \
    src/ops/differ.h src/ops/eval.c src/ops/filter.c src/ops/filter.h src/ops/filter_pass.c src/ops/filter_run.c \
    src/ops/filter_verify.c src/ops/filter_weights.c src/ops/gaussian.c src/ops/generate.c src/ops/matmul.c \
    src/ops/matmul.h src/ops/matmul_guard.c src/ops/matmul_rounds.c src/ops/matmul_route.c src/ops/matmul_run.c \
    src/ops/matmul_verify.c src/ops/matvec.c src/ops/matvec.h src/ops/mean.c src/ops/op.c src/ops/op.h \
    src/ops/percentiles.c src/ops/percentiles.h src/ops/rank_filters.c src/ops/render.c src/ops/sample.c \
    src/ops/sample.h src/ops/stencil.c src/ops/table.c src/ops/task.c src/ops/task.h src/ops/transpose.c \
    src/run/batch.c src/run/batch.h src/run/batch_claims.c src/run/batch_claims.h src/run/batch_dealer.c \
    src/run/batch_dealer.h src/run/batch_items.c src/run/batch_items.h src/run/batch_worker.c src/run/batch_worker.h \
    src/run/checkpoint.c src/run/checkpoint.h src/run/early.c src/run/early.h src/run/execute.c src/run/execute.h \
    src/run/flags.c src/run/flags.h src/run/help.c src/run/help.h src/run/inputs.c src/run/inputs.h \
    src/run/invocation.c src/run/invocation.h src/run/launch.c src/run/launch.h src/run/lineage.c src/run/lineage.h \
    src/run/list.c src/run/list.h src/run/load.c src/run/load.h src/run/machine.c src/run/machine.h src/run/outputs.c \
    src/run/outputs.h src/run/pattern.c src/run/pattern.h src/run/place.c src/run/plan.c src/run/plan.h \
    src/run/preview.c src/run/preview.h src/run/progress.c src/run/progress.h src/run/report.c src/run/report.h \
    src/run/run.c src/run/run.h src/run/scan.c src/run/scan.h src/run/settings.c src/run/settings.h src/run/stages.c \
    src/run/stages.h src/run/stamp.c src/run/stamp.h src/run/state.c src/run/state.h src/run/stop.c src/run/stop.h

# The CPU kernels, once for each instruction set.
cpu_kernel_sources = \
    src/cpu/kernels/box_lines.h src/cpu/kernels/common.h src/cpu/kernels/elementwise.c src/cpu/kernels/evaluate.c \
    src/cpu/kernels/filter.c src/cpu/kernels/filter.h src/cpu/kernels/filter_box.c src/cpu/kernels/filter_median.c \
    src/cpu/kernels/filter_rows.h src/cpu/kernels/filter_weighted.c src/cpu/kernels/filter_windows.h \
    src/cpu/kernels/lanes.c src/cpu/kernels/median_rows.h src/cpu/kernels/product.c src/cpu/kernels/product_tiles.h \
    src/cpu/kernels/table.c src/cpu/kernels/transpose.c
libportable_a_SOURCES = $(cpu_kernel_sources)
libportable_a_CFLAGS = $(AM_CFLAGS) -DINSTRUCTION_SET=portable
if X86
noinst_LIBRARIES += libavx2.a libavx512.a
libavx2_a_SOURCES = $(cpu_kernel_sources)
libavx2_a_CFLAGS = $(AM_CFLAGS) -DINSTRUCTION_SET=avx2 -mavx2 -mfma
libavx512_a_SOURCES = $(cpu_kernel_sources)
libavx512_a_CFLAGS = $(AM_CFLAGS) -DINSTRUCTION_SET=avx512 -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512
endif

cuda_sources = \
    cuda/backend.cu cuda/elementwise.cu cuda/evaluate.cu cuda/filter.cu cuda/filter_3x3.cu cuda/filter_median.cu \
    cuda/filter_separable.cu cuda/filter_stencil.cu cuda/fused_mean.cu cuda/fused_stencil.cu cuda/picture.cu \
    cuda/product.cu cuda/product_blas.cu cuda/product_split.cu cuda/product_tensor.cu cuda/product_tiled.cu \
    cuda/split_pack.cu cuda/transpose.cu
cuda_headers = \
    cuda/async.cuh cuda/columns.cuh cuda/common.cuh cuda/each.cuh cuda/filter.cuh cuda/fused.cuh cuda/hopper.cuh \
    cuda/lines.cuh cuda/order.cuh cuda/pace.cuh cuda/product.cuh cuda/rules.cuh cuda/separable.cuh cuda/split.cuh \
    cuda/wgmma.cuh
if CUDA
cuda_objects = $(cuda_sources:.cu=.o)
-include $(wildcard cuda/*.d)
endif
SUFFIXES = .cu .tidy
.cu.o:
	@$(MKDIR_P) cuda
	$(AM_V_GEN)$(NVCC) $(nvcc_flags) $(NVCCFLAGS) -MMD -MP -MF $(@:.o=.d) -c -o $@ $<
CLEANFILES = cuda/*.o cuda/*.d

dist_man_MANS = doc/gpubatch.1
dist_doc_DATA = README.md
manualdir = $(docdir)/doc
dist_manual_DATA = doc/accuracy.md doc/clusters.md doc/contributing.md doc/design.md doc/files.md doc/heat.png \
    doc/install.md doc/jobs.md doc/limits.md doc/performance.md
slurm_scripts = jobs/array.sbatch jobs/cpu.sbatch jobs/gpus_mpirun.sbatch jobs/gpus_srun.sbatch jobs/long.sbatch
nobase_dist_pkgdata_DATA = data/detector.h5 data/still_life.png $(slurm_scripts) \
    jobs/blur.ini jobs/coordinates.ini jobs/flat_field.ini jobs/folder.ini jobs/heat.ini jobs/photograph.ini \
    jobs/ramp_mean.ini jobs/rectangular_product.ini jobs/square_product.ini

completiondir = $(datadir)/bash-completion/completions
install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(completiondir)"
	$(INSTALL_DATA) $(srcdir)/doc/gpubatch.bash "$(DESTDIR)$(completiondir)/gpubatch"
uninstall-local:
	rm -f "$(DESTDIR)$(completiondir)/gpubatch"

EXTRA_DIST = $(cuda_sources) $(cuda_headers) quickstart pyproject.toml .clang-format .clang-tidy data/make_samples.py \
    doc/gpubatch.bash tests/asan.supp tests/bench tests/fuzz tests/install-check tests/jobs tests/nfs tests/stored \
    tests/with-nfs tests/with-slurm
dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +

check_PROGRAMS = gpubatch-faulty
gpubatch_faulty_SOURCES = src/main.c tests/faults/backend.c tests/faults/calls.c tests/faults/faults.h tests/faults/mpi.c \
    tests/faults/tensor.c
gpubatch_faulty_LDFLAGS = -Wl,--wrap=machine_open,--wrap=chunk_inflate,--wrap=io_start \
    -Wl,--wrap=calloc,--wrap=fallocate,--wrap=fcntl,--wrap=fsync,--wrap=gethostname,--wrap=madvise,--wrap=rename
gpubatch_faulty_DEPENDENCIES = $(gpubatch_DEPENDENCIES)

if CMOCKA
check_PROGRAMS += tests/unit/unit
tests_unit_unit_SOURCES = \
    tests/unit/arithmetic.c tests/unit/job.c tests/unit/main.c tests/unit/splitting.c tests/unit/unit.h
tests_unit_unit_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
tests_unit_unit_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_unit_DEPENDENCIES = $(gpubatch_DEPENDENCIES)
endif

python = GPUBATCH=$(abs_builddir)/gpubatch PYTHONDONTWRITEBYTECODE=1 $(PYTHON)

check-local: $(bin_PROGRAMS) $(check_PROGRAMS)
	@test -n "$(CMOCKA_LIBS)" || { echo "make check needs cmocka: install libcmocka-dev and configure again" >&2; exit 1; }
	tests/unit/unit
	$(python) -m pytest $(srcdir)/tests/jobs $(PYTEST_PARALLEL) $(PYTEST_FLAGS)

check-large: $(bin_PROGRAMS)
	$(python) -m pytest $(srcdir)/tests/jobs -m large $(PYTEST_FLAGS)

check-nfs: gpubatch$(EXEEXT) gpubatch-faulty$(EXEEXT)
	$(python) -m pytest $(srcdir)/tests/nfs $(if $(PYTEST_PARALLEL),-n 2 --dist loadgroup) $(PYTEST_FLAGS)

# The clone has only what is committed.
INSTALL_CHECK_FLAGS = --without-cuda CFLAGS=-O1
check-install: dist
	$(srcdir)/tests/install-check $(distdir).tar.gz $(INSTALL_CHECK_FLAGS)
	test ! -e $(srcdir)/.git || $(srcdir)/tests/install-check $(srcdir) $(INSTALL_CHECK_FLAGS)

bench: $(bin_PROGRAMS)
	$(python) $(srcdir)/tests/bench/bench.py $(BENCH_FLAGS)

# A second build, under ASan and UBSan, runs the tests that feed it bad input and faults.
SANITIZED_TESTS = absent_data batches checkpoints compression conventions faults hdf5_input job_file limits list netcdf \
    png stored virtual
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
fuzz_targets = tests/fuzz/array_name.c tests/fuzz/formula.c tests/fuzz/job_file.c tests/fuzz/png_whole.c \
    tests/fuzz/weights.c
fuzz_parsers = src/core/arena.c src/core/error.c src/core/text.c src/io/file.c src/io/name.c \
    $(filter src/job/%.c,$(libgpubatch_a_SOURCES))

fuzz: $(fuzz_targets:tests/fuzz/%.c=fuzz-%)

fuzz-png_whole: fuzz_more = $(addprefix $(srcdir)/src/,core/array.c core/rect.c core/view.c io/chunk_codec.c io/png_read.c io/png_whole.c) \
    -I. $(PNG_CFLAGS) $(DEFLATE_CFLAGS) $(PNG_LIBS) $(ZLIB_LIBS) $(DEFLATE_LIBS)

fuzz-%:
	@rm -rf fuzzers/$*.found && $(MKDIR_P) fuzzers/$*.found
	$(AM_V_GEN)$(FUZZ_CC) -std=c11 -O1 -g -D_GNU_SOURCE -I$(srcdir)/src -fsanitize=fuzzer,address,undefined \
	    -fno-sanitize-recover=all -o fuzzers/$* $(addprefix $(srcdir)/,tests/fuzz/$*.c $(fuzz_parsers)) $(fuzz_more) -lm
	fuzzers/$* -timeout=10 -verbosity=0 -print_final_stats=1 -artifact_prefix=fuzzers/$*- $(FUZZ_FLAGS) \
	    fuzzers/$*.found $(srcdir)/tests/fuzz/seeds/$*

clean-local:
	rm -rf fuzzers sanitized

CLANG_FORMAT = clang-format
CLANG_TIDY = clang-tidy
c_files = $(gpubatch_faulty_SOURCES) $(libgpubatch_a_SOURCES) $(cpu_kernel_sources) $(tests_unit_unit_SOURCES) \
    $(fuzz_targets) tests/fuzz/fuzz.h

lint: $(patsubst %.c,%.tidy,$(filter %.c,$(c_files)))
	cd $(srcdir) && $(CLANG_FORMAT) --dry-run --Werror $(c_files) $(cuda_sources) $(cuda_headers) tests/bench/peers.cpp
	cd $(srcdir) && ruff check --no-cache . && ruff format --no-cache --check . && mypy --cache-dir=/dev/null data
	cd $(srcdir) && shellcheck quickstart $(wildcard $(abs_srcdir)/.ci/run) doc/gpubatch.bash $(slurm_scripts) tests/install-check \
	    tests/nfs/cases.sh tests/with-nfs tests/with-slurm

.c.tidy:
	$(AM_V_GEN)$(CLANG_TIDY) --quiet $< -- -std=c11 -fopenmp -I. $(AM_CPPFLAGS) -DINSTRUCTION_SET=portable

.PHONY: check-install check-large check-nfs check-sanitized bench fuzz lint
