"""The recipe for Spack. It reads ranktape-VERSION.tar.gz from the current directory; docs/portability.md says how to make that."""

import os

from spack.package import conflicts, depends_on, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Ranktape(CMakePackage):
    """A flight recorder for MPI, OpenSHMEM, UCX, libfabric and verbs jobs, which says why a job crashed or hung."""

    url = f"file://{os.getcwd()}/ranktape-0.1.0.tar.gz"
    manual_download = True

    version("0.1.0")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.20:", type="build")
    # Only their headers are used. The recorder works with whichever of them a job loads.
    for transport in ("ucx@1.13:", "libfabric@1.17:", "rdma-core@34:"):
        depends_on(transport, type="build")
    for library in ("acl", "cli11", "elfutils@0.188:", "fmt@9:10", "libarchive", "libinih", "ncurses", "nlohmann-json@3.11:", "zstd"):
        depends_on(library)

    conflicts("%gcc@:10", msg="ranktape needs C++20")

    def cmake_args(self) -> list[str]:
        return [self.define("BUILD_TESTING", False)]
