"""The tarball, the Debian package and the wheel, each made from one staged tree that is laid out as /usr."""

import base64
import hashlib
import shutil
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from .binaries import DEBIAN, FILES, ROOT, run

SUMMARY = "Portable OpenCL driver, with tools to diagnose and measure any other"
DESCRIPTION = "Weft runs OpenCL programs on the CPU and on GPUs. It needs no LLVM, compiler or linker."

# Contents by name.
Files = dict[str, bytes]


@dataclass
class Release:
    version: str
    machine: str
    glibc: str
    tree: Path


def tarball(release: Release, out: Path) -> Path:
    name = f"weft-{release.version}-{release.machine}-linux"

    def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "root", "root"
        return member

    path = out / f"{name}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        archive.add(release.tree, name, filter=without_owner)
    return path


def deb(release: Release, out: Path) -> Path:
    root = release.tree.with_name("deb")
    shutil.copytree(release.tree, root / "usr", symlinks=True)
    kibibytes = sum(path.lstat().st_size for path in root.rglob("*")) >> 10
    control = {
        "Package": "weft",
        "Version": release.version,
        "Architecture": DEBIAN[release.machine],
        "Maintainer": "The Weft project",
        "Installed-Size": kibibytes,
        "Depends": f"libc6 (>= {release.glibc}), libgcc-s1 | libgcc1",
        "Recommends": "ocl-icd-libopencl1 | libopencl1",
        "Provides": "opencl-icd",
        "Section": "libs",
        "Priority": "optional",
        "Description": f"{SUMMARY}\n {DESCRIPTION}",
    }
    files = {
        "DEBIAN/control": "".join(f"{field}: {value}\n" for field, value in control.items()),
        # It is no conffile: one would outlive `apt remove`, and name a library that is gone.
        "etc/OpenCL/vendors/weft.icd": "/usr/lib/weft/libweft.so\n",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text(text)
    path = out / f"weft_{release.version}_{DEBIAN[release.machine]}.deb"
    run("dpkg-deb", "--root-owner-group", "-Zxz", "-z1", "--build", root, path)
    return path


def wheel(release: Release, out: Path) -> Path:
    platform = f"manylinux_{release.glibc.replace('.', '_')}_{release.machine}"
    binaries = {file: (release.tree / "lib/weft" / file).read_bytes() for file in FILES}
    documents = release.tree / "share/doc/weft"
    licences = {file: (documents / file).read_bytes() for file in ["LICENSE-MIT", "LICENSE-APACHE", "copyright"]}
    # The loader in PyOpenCL's wheel reads its own folder, which is what the dynamic linker takes $ORIGIN for.
    registration = {"pyopencl/.libs/weft.icd": b"$ORIGIN/../../weft_opencl/libweft.so\n"}
    return write_wheel(out, release.version, platform, binaries, licences, registration)


def write_wheel(out: Path, version: str, platform: str, binaries: Files, licences: Files, others: Files) -> Path:
    name = f"weft_opencl-{version}"
    tag = f"py3-none-{platform}"
    info = f"{name}.dist-info"
    metadata = [
        "Metadata-Version: 2.1",
        "Name: weft-opencl",
        f"Version: {version}",
        f"Summary: {SUMMARY}",
        "License: MIT OR Apache-2.0",
        f"\n{DESCRIPTION}\n",
    ]
    texts = {
        f"{info}/METADATA": "\n".join(metadata),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: weft\nRoot-Is-Purelib: false\nTag: {tag}\n",
        f"{info}/entry_points.txt": "[console_scripts]\nweft = weft_opencl:main\n",
    }
    contents = {
        "weft_opencl/__init__.py": (ROOT / "packages/weft_opencl/__init__.py").read_bytes(),
        **{f"weft_opencl/{file}": data for file, data in binaries.items()},
        **others,
        **{member: text.encode() for member, text in texts.items()},
        **{f"{info}/{file}": data for file, data in licences.items()},
    }

    def record(member: str, data: bytes) -> str:
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        return f"{member},sha256={digest},{len(data)}\n"

    contents[f"{info}/RECORD"] = ("".join(record(*item) for item in contents.items()) + f"{info}/RECORD,,\n").encode()
    path = out / f"{name}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for member, data in contents.items():
            entry = zipfile.ZipInfo(member)
            entry.external_attr = (0o100755 if Path(member).name in binaries else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path
