"""Compiles the kernels to PTX, and assembles that, without spills, for each generation of GPU."""

import argparse
import ctypes
import re
import subprocess
import sys
import sysconfig
import tempfile
import zlib
from pathlib import Path

KERNELS = Path(__file__).resolve().parent.parent / "kernels"
PTX = KERNELS / "motiftok.ptx"
NVIDIA = Path(sysconfig.get_path("purelib")) / "nvidia"
# The oldest assembler that knows each generation, since a cubin needs a driver of its own CUDA's
# major version. src/scan/cuda/module.rs lists the same generations.
ASSEMBLERS = {
    "sm_75": NVIDIA / "cuda_nvcc/bin/ptxas",
    "sm_80": NVIDIA / "cuda_nvcc/bin/ptxas",
    "sm_90": NVIDIA / "cuda_nvcc/bin/ptxas",
    "sm_100": NVIDIA / "cu13/bin/ptxas",
    "sm_120": NVIDIA / "cu13/bin/ptxas",
}


def stamp() -> str:
    """The first line of the PTX. build.rs computes the same."""
    sources = b"".join(path.read_bytes() for path in sorted(KERNELS.glob("*.cu*")))
    return f"// Sources: {zlib.crc32(sources):08x}\n"


def compile_ptx() -> str:
    libraries = NVIDIA / "cuda_nvrtc/lib"
    ctypes.CDLL(str(libraries / "libnvrtc-builtins.so.12.0"))
    nvrtc = ctypes.CDLL(str(libraries / "libnvrtc.so.12"))
    program = ctypes.c_void_p()

    def fetch(what: str) -> str:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value.decode()

    source = (KERNELS / "motiftok.cu").read_bytes()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"motiftok.cu", 0, None, None)
    options = [b"--gpu-architecture=compute_75", b"--std=c++17", b"-I" + bytes(KERNELS)]
    if nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options)):
        sys.exit(fetch("ProgramLog"))
    return stamp() + fetch("PTX")


def assemble(ptx: str, generation: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, PTX.name).write_text(ptx)
        command = [
            str(ASSEMBLERS[generation]),
            "-v",
            f"-arch={generation}",
            PTX.name,
            "-o",
            "cubin",
        ]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        cubin = Path(folder, "cubin").read_bytes()
    pattern = r"properties for (\w+)\n\s*(\d+) bytes stack frame, (\d+) bytes spill.*\n.*Used (.*)"
    kernels = re.findall(pattern, done.stderr)
    if not kernels:
        sys.exit(done.stderr)
    for name, stack, spilled, used in kernels:
        print(f"{generation} {name}: {used}")
        if int(stack) or int(spilled):
            sys.exit(f"{name} has {stack} bytes of stack, and spills {spilled}")
    return cubin


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the PTX or a cubin is stale")
    check = parser.parse_args().check
    ptx = compile_ptx()
    files = {KERNELS / f"cubins/{name}.cubin": assemble(ptx, name) for name in ASSEMBLERS}
    # The build checks only the PTX's stamp, so the PTX is written last.
    files[PTX] = ptx.encode()
    for path, content in files.items():
        if not check:
            path.write_bytes(content)
        elif path.read_bytes() != content:
            sys.exit(f"{path} is stale; run scripts/ptx")


if __name__ == "__main__":
    main()
