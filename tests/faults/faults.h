/*
 * gpubatch-faulty is gpubatch with a back end and a system that misbehave as the environment says:
 *
 *   FAULT_KERNEL  this kernel adds FAULT_BY to the element at FAULT_ROW and FAULT_COLUMN of what it writes, on the
 *                 rank FAULT_RANK. Negative places count from the end.
 *   FAULT_TENSOR  the CPU imitates tensor cores. 1 stands for Hopper's, and 86 for those of compute capability 8.6.
 *   FAULT_COMPILER the CPU imitates NVRTC, with this header, which is tests/jobs/warps.hpp
 *   FAULT_LATE    the CPU's queues run as late as the waits allow
 *   FAULT_SKIP    with that, these waits do nothing: "join", "await", "has_passed" or "finish"
 *   FAULT_LINKS   the CPU imitates the ways between GPUs that are named: "peer", "nccl", or "peer nccl"
 *   FAULT_NODES   a letter for each rank: the node that it claims to be on
 *   FAULT_FABRIC  1 or 0: whether the node has a fast network. Each rank prints whether MPI was given a pml.
 *   FAULT_BUSY    the job claims enough traffic for NCCL
 *   FAULT_BUSES   a letter for each rank: the GPU that it claims to have
 *   FAULT_SLICES  with that, a digit for each rank: its MIG slice of the GPU
 *   FAULT_TRACE   each chunk that is inflated, tile that the CPU packs and kernel that it compiles prints a line
 *   FAULT_LOCKS   every lock fails with this errno value
 *   FAULT_ALONE   locks succeed and keep nobody out, as if each job had a host of its own: "flock", or "flock fcntl"
 *   FAULT_HOST    the name of the host
 *   FAULT_THREADS the level of thread support that MPI grants; a call to MPI from another thread then aborts
 *   FAULT_TRAFFIC each rank prints how many bytes it has handed to MPI, and counts some of its calls
 *   FAULT_CALL    call number FAULT_AT (from 1) of this kind, on the rank FAULT_RANK, prints "planted" and suffers
 *                 FAULT_EFFECT. The kinds are the names given to fault_strikes; "load" is as the libraries start.
 *   FAULT_EFFECT  an errno value to fail with (a full disk stays full); the signal "kill", "usr1" or "term"; "wait",
 *                 which makes the file ../waiting and goes on once that is removed; or "term and wait"
 */
#ifndef TESTS_FAULTS_H
#define TESTS_FAULTS_H

#include "kernels/backend.h"

/* Whether this call must fail. If so, errno is set. */
bool fault_strikes(const char *call);

/* The same back end, with its queues running late. It must do its own work at once. */
const Backend *make_late(const Backend *backend);

/* Gives the CPU's back end what FAULT_LINKS names. */
void imitate_links(Backend *backend, const char *links);

/* Gives the CPU's back end the guard's kernels, and returns the capabilities that FAULT_TENSOR names. */
Capabilities imitate_tensor_cores(Backend *backend, const char *card);
void imitate_tensor_product(const Product *product);

extern const Compiler IMITATED_COMPILER;
void imitate_strips(Device *device, const StripLaunch *launch);

#endif
