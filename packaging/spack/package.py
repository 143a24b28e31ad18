"""A Spack recipe that builds the checkout in which it lies. docs/install.md says how to use it."""

from pathlib import Path

from spack.package import depends_on, license, version  # type: ignore[import-not-found]
from spack_repo.builtin.build_systems.cargo import CargoPackage  # type: ignore[import-not-found]


class Fxtail(CargoPackage):  # type: ignore[misc]
    """Shows a running StarPU job from its FxT trace, and says why it is slow."""

    git = Path(__file__).resolve().parents[2].as_uri()

    license("MIT")

    version("main", branch="main")

    depends_on("c", type="build")
    depends_on("rust@1.95:", type="build")
