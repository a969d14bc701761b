"""The zip and the wheel for Windows, from binaries that `make dist-windows` has cross-built."""

import argparse
import sys
import tempfile
import zipfile
from pathlib import Path

from . import formats
from .binaries import ROOT, run, version

FILES = ["weft.exe", "weft.dll", "weft-compiler.exe", "weft_loader.dll"]


def stripped(file: Path) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        run("x86_64-w64-mingw32-strip", "--strip-all", file, "-o", Path(folder, file.name))
        return Path(folder, file.name).read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m packages.for_windows", description=__doc__)
    parser.add_argument("binaries", type=Path, metavar="FOLDER")
    parser.add_argument("--out", type=Path, metavar="FOLDER", default=ROOT / "dist")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)

    binaries = {name: stripped(options.binaries / name) for name in FILES}
    licences = {path.name: path.read_bytes() for path in ROOT.glob("LICENSE-*")}
    licences["copyright"] = run(sys.executable, "scripts/notices.py", "x86_64-pc-windows-gnu").encode()
    documents = [ROOT / "README.md", ROOT / "include/weft_plugin.h", *ROOT.glob("docs/*.*")]

    name = f"weft-{version()}-x86_64-windows"
    with zipfile.ZipFile(options.out / f"{name}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for member, data in {**binaries, **licences}.items():
            archive.writestr(f"{name}/{member}", data)
        for document in documents:
            archive.write(document, f"{name}/{document.relative_to(ROOT)}")

    contents = {
        "weft_opencl.pth": b"import weft_opencl.offer\n",
        "weft_opencl/offer.py": (ROOT / "packages/weft_opencl/offer.py").read_bytes(),
    }
    wheel = formats.write_wheel(options.out, version(), "win_amd64", binaries, licences, contents)
    for path in options.out / f"{name}.zip", wheel:
        print(f"{path}: {path.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
