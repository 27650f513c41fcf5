"""The recipe for Spack 1. docs/install.md says how to use it."""

from spack.package import Executable, depends_on, license, run_after, version
from spack_repo.builtin.build_systems.cargo import CargoPackage


class Perfloom(CargoPackage):
    """Tells you where a job's time and memory went, and what to do about it."""

    license("MIT OR Apache-2.0")

    # The source is a checkout, which `spack develop` or `spack dev-build` names.
    version("0.1.0")

    depends_on("rust@1.89:", type="build")

    sanity_check_is_file = ("bin/perfloom",)

    @property
    def build_args(self) -> list[str]:
        return ["--locked"]

    @run_after("install")
    def install_manual_and_sdk(self) -> None:
        perfloom = Executable(self.prefix.bin.perfloom)
        perfloom("man", "-o", self.prefix.share.man.man1)
        perfloom("sdk", "--prefix", self.prefix)
