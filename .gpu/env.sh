packed=$(mktemp -d)
tar -C "$packed" -xzf "$(dirname "${BASH_SOURCE[0]}")/programs.tar.gz"
# Where the host has a library, its own copy serves: its mpirun and Python depend on that.
(cd "$packed/lib" && ldconfig -p | awk '/x86-64/ { print $1 }' | xargs rm -f)
export PATH=$packed/bin:$PATH LD_LIBRARY_PATH=$packed/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
# One host: shared memory only, and no search for a fabric.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_rmaps_base_oversubscribe=1
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
