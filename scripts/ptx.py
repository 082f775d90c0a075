"""Compiles the kernels to PTX, and checks that it assembles without spills for each generation."""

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
GENERATIONS = ["sm_75", "sm_80", "sm_90"]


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


def assemble(generation: str) -> None:
    with tempfile.NamedTemporaryFile() as cubin:
        command = [str(NVIDIA / "cuda_nvcc/bin/ptxas"), "-v", f"-arch={generation}", str(PTX)]
        done = subprocess.run([*command, "-o", cubin.name], capture_output=True, text=True)
    pattern = r"properties for (\w+)\n\s*(\d+) bytes stack frame, (\d+) bytes spill.*\n.*Used (.*)"
    kernels = re.findall(pattern, done.stderr)
    if done.returncode or not kernels:
        sys.exit(done.stderr)
    for name, stack, spilled, used in kernels:
        print(f"{generation} {name}: {used}")
        if int(stack) or int(spilled):
            sys.exit(f"{name} has {stack} bytes of stack, and spills {spilled}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the PTX is stale")
    check = parser.parse_args().check
    ptx = compile_ptx()
    if not check:
        PTX.write_text(ptx)
    elif PTX.read_text() != ptx:
        sys.exit(f"{PTX} is stale; run scripts/ptx")
    for generation in GENERATIONS:
        assemble(generation)


if __name__ == "__main__":
    main()
