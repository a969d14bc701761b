"""Shows Weft to PyOpenCL on Windows, whose loader reads no folder. weft_opencl.pth imports this when Python starts.

Nothing is done, and nothing more is imported, until PyOpenCL's own compiled module is.
"""

import os
import sys

FOLDER = os.path.dirname(__file__)
VARIABLE = "OCL_ICD_FILENAMES"


class Watcher:
    """A finder of modules that finds none."""

    @staticmethod
    def find_spec(name: str, path: "list[str] | None" = None, target: object = None) -> None:
        if name == "pyopencl._cl" and path:
            offer(f"{path[0]}.libs")


def offer(libraries: str) -> None:
    driver = os.path.join(FOLDER, "weft.dll")
    named = [name for name in os.environ.get(VARIABLE, "").split(os.pathsep) if name]
    if not any(os.path.basename(name) == "weft.dll" for name in named):
        os.environ[VARIABLE] = os.pathsep.join([*named, driver])
    if sys.platform == "win32":
        import contextlib
        import ctypes
        import glob

        # Khronos's loader ignores the variable in an elevated process, and reads it in the system's code page. Windows
        # takes a DLL that is loaded already for any other of its name, so there Weft's loader stands in.
        if ctypes.windll.shell32.IsUserAnAdmin() or not driver.isascii():
            for own in glob.glob("opencl*.dll", root_dir=libraries):
                with contextlib.suppress(OSError):
                    ctypes.CDLL(loader_named(own))


def loader_named(name: str) -> str:
    """A copy of Weft's loader, in a folder that is trusted as much as this module."""
    import filecmp
    import shutil

    loader = os.path.join(FOLDER, "weft_loader.dll")
    copy = os.path.join(FOLDER, "__pycache__", name)
    if not (os.path.exists(copy) and filecmp.cmp(loader, copy, shallow=False)):
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        os.replace(shutil.copyfile(loader, f"{copy}.{os.getpid()}"), copy)
    return copy


sys.meta_path.insert(0, Watcher)  # type: ignore[arg-type]
