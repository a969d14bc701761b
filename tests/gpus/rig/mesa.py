"""Mesa's real drivers on GPUs that run nothing, and what they say of the shaders that they compile."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]
# What `make gpu-tools` prepares.
TOOLS = REPOSITORY / "target" / "gpus"
BUILD = Path(os.environ.get("OPENCL_TEST_BUILD", REPOSITORY / "target" / "release"))
ARM_BUILD = REPOSITORY / "target" / "aarch64-unknown-linux-gnu" / "release"
AS_LARGE_AS_ALLOWED = 1 << 20
# Every integer argument is 0 here, which as a constant would leave little of a kernel.
TUNED = {
    "WEFT_VULKAN_EFFORT": "tuned",
    "WEFT_DISABLE": ",".join(["constant-arguments", *filter(None, [os.environ.get("WEFT_DISABLE")])]),
}
LAUNCH = re.compile(r"^@kernel (\S+) (\d+)\n(.*?)^@end ([^\n]*)", re.M | re.S)


@dataclass(frozen=True)
class Driver:
    manifest: str
    shim: str
    # The variable that chooses the GPU, and the one that prints machine code.
    selector: str
    printing: tuple[str, str] = ("", "")
    # Patterns in what it prints.
    instructions: str = ""
    registers: str = ""
    is_arm: bool = False


RADV = Driver(
    "radeon", "amdgpu", "AMDGPU_GPU_ID", ("RADV_DEBUG", "asm,cs,shaderstats"), r"Instructions: (\d+)", r"\nVGPRs: (\d+)"
)
TURNIP = Driver("freedreno", "freedreno", "FD_GPU_ID", ("IR3_SHADER_DEBUG", "cs"), r"(\d+) instr,", r"(\d+) full,")
ANV = Driver(
    "intel", "", "INTEL_STUB_ID", ("INTEL_DEBUG", "cs"), r"shader: (\d+) instructions", r"GRF registers: (\d+)"
)
HASVK = Driver("intel_hasvk", "", "INTEL_STUB_ID", ANV.printing, ANV.instructions)
V3DV = Driver("broadcom", "v3d", "V3D_GPU_ID", is_arm=True)
PANVK = Driver("panfrost", "panfrost", "PAN_GPU_ID", is_arm=True)


@dataclass
class Shader:
    """One kernel's launch."""

    program: Path
    name: str
    max_group_size: int
    printed: str
    error: str


@dataclass
class Outcome:
    shaders: list[Shader] = field(default_factory=list)
    # The programs that did not build, each with its first error.
    refusals: dict[Path, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Gpu:
    name: str
    driver: Driver
    identity: str

    def run(self, command: Iterable[str | Path], variables: dict[str, str]) -> subprocess.CompletedProcess[str]:
        """Runs a program with the C library that this Mesa needs. Weft's compiler is started as it always is."""
        driver = self.driver
        root = TOOLS / ("arm64" if driver.is_arm else "amd64") / "usr"
        libraries = root / "lib" / ("aarch64-linux-gnu" if driver.is_arm else "x86_64-linux-gnu")
        shim = libraries / f"lib{driver.shim}_noop_drm_shim.so" if driver.shim else TOOLS / "intel_stub.so"
        linker = [*["qemu-aarch64"] * driver.is_arm, *libraries.glob("ld-linux-*"), "--library-path", libraries]
        with tempfile.NamedTemporaryFile() as memory:
            memory.truncate(1 << 40)
            environment = {
                "G_SLICE": "always-malloc",
                "INTEL_STUB_NODE": memory.name,
                "MESA_SHADER_CACHE_DISABLE": "true",
                "OCL_ICD_VENDORS": str((ARM_BUILD if driver.is_arm else BUILD) / "libweft.so"),
                "PAN_I_WANT_A_BROKEN_VULKAN_DRIVER": "1",
                "VK_ICD_FILENAMES": str(root / "share" / "vulkan" / "icd.d" / f"{driver.manifest}_icd.json"),
                "WEFT_CACHE_SIZE": "0",
                "WEFT_DEVICES": "vulkan",
                driver.selector: self.identity,
            }
            words = [str(word) for word in [*linker, "--preload", shim, *command]]
            return subprocess.run(
                words, env=os.environ | environment | variables, capture_output=True, text=True, errors="replace"
            )

    def launch(
        self, programs: Iterable[Path], options: str = "", group: int = 256, prints: bool = False, tuned: bool = False
    ) -> Outcome:
        """Has the driver compile every kernel. The process must survive that."""
        launcher = TOOLS / ("launch-arm" if self.driver.is_arm else "launch")
        variables = dict([self.driver.printing] * prints) | (TUNED if tuned else {})
        ran = self.run([launcher, str(group), options, *programs], variables)
        if ran.returncode:
            last = ran.stderr.rpartition("@program")[2]
            raise RuntimeError(f"{self.name} ended with {ran.returncode}:\n{last[:200]}\n...\n{last[-1000:]}")
        outcome = Outcome()
        for text in ran.stderr.split("@program ")[1:]:
            program = Path(text.partition("\n")[0])
            if refusal := re.search(r"^@refused (.*)", text, re.M):
                outcome.refusals[program] = refusal[1]
            for name, limit, printed, error in LAUNCH.findall(text):
                outcome.shaders.append(Shader(program, name, int(limit), printed, error))
        return outcome

    def instructions(self, shader: Shader) -> int:
        """Where a driver compiles for several widths, the last and widest counts."""
        return int(re.findall(self.driver.instructions, shader.printed)[-1])

    def registers(self, shader: Shader) -> int | None:
        found = re.findall(self.driver.registers, shader.printed) if self.driver.registers else []
        return int(found[-1]) if found else None


POLARIS = Gpu("polaris10", RADV, "polaris10")
NAVI = Gpu("navi21", RADV, "navi21")
ADRENOS = [Gpu(f"adreno{model}", TURNIP, model) for model in ["618", "660", "740"]]
INTELS = [Gpu("skylake", ANV, "1912"), Gpu("broadwell", HASVK, "1616"), Gpu("haswell", HASVK, "0412")]
COMPILING = [POLARIS, NAVI, *ADRENOS, *INTELS]
BOARDS = [Gpu("V3D", V3DV, "42"), Gpu("Mali-G52", PANVK, "7212"), Gpu("Mali-G610", PANVK, "a867")]
BENCHMARK = sorted((REPOSITORY / "bench" / "kernels").glob("*.cl"))
