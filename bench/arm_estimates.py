"""Estimates the speed of the NEON GEMM loops from their disassembly, and checks them for spills.

    cmake --preset aarch64 && cmake --build --preset aarch64 --target ulna_neon
    python3 bench/arm_estimates.py build/aarch64

It needs Debian's llvm-19. The figures come from a model of the processor, not from one.
"""

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# LLVM describes the Cortex-A76 by its model of the older A57. The Neoverse N1 is the A76 for
# servers and has a model of its own. Of these, only the N2 has the matrix instructions.
PROCESSORS = ["cortex-a76", "neoverse-n1", "neoverse-n2"]


@dataclass(frozen=True)
class Kernel:
    dot: str
    mnemonic: str
    macs_per_instruction: int


KERNELS = [
    Kernel("FloatDot", "fmla", 4),
    Kernel("HalfDot", "fmla", 8),
    Kernel("WordDot", "smlal", 4),
    Kernel("ByteDot", "sdot", 16),
    Kernel("ByteSquareDot", "smmla", 32),
    Kernel("BfloatDot", "bfmmla", 16),
]


def loops_of(listing: str, kernel: Kernel) -> list[list[str]]:
    """The widest tile's loops that have no branch inside them."""
    function = re.search(rf"multiply_tiles<[\w:]+::{kernel.dot}, 6, 4>.*>:\n((?:.+\n)+)", listing)
    if function is None:
        sys.exit(f"there is no tile for {kernel.dot}")
    loops = []
    straight: dict[str, str] = {}
    for address, instruction in re.findall(r"^ *(\w+):\t(.*)", function[1], re.MULTILINE):
        branch = re.match(r"(?:b|b\.\w+|cbn?z|tbn?z)\t(?:.*, )?(\w+) <", instruction)
        if branch is None:
            straight[address] = instruction
            continue
        if branch[1] in straight:
            loops.append(list(straight.values())[list(straight).index(branch[1]) :])
        straight = {}
    return loops


def cycles_of(loop: list[str], processor: str) -> float:
    iterations = 200
    command = ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={processor}", f"-iterations={iterations}"]
    report = subprocess.run(
        command, input="\n".join(loop), check=True, stdout=subprocess.PIPE, text=True
    ).stdout
    return int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / iterations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("build", type=Path)
    (gemm,) = parser.parse_args().build.glob("src/CMakeFiles/ulna_neon.dir/**/gemm.cpp.o")
    command = ["aarch64-linux-gnu-objdump", "-d", "-C", "--no-show-raw-insn", gemm]
    listing = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    print(f"| Loop | Instructions | Multiplies | Spills | {' | '.join(PROCESSORS)} |")
    print("|---" * (4 + len(PROCESSORS)) + "|")
    for kernel in KERNELS:
        loop = max(loops_of(listing, kernel), key=len)
        multiplies = sum(line.startswith(kernel.mnemonic) for line in loop)
        cells = [kernel.dot, len(loop), multiplies, sum("[sp" in line for line in loop)]
        for processor in PROCESSORS:
            if kernel.mnemonic.endswith("mmla") and processor != "neoverse-n2":
                cells.append("")
                continue
            macs = multiplies * kernel.macs_per_instruction
            cells.append(f"{macs / cycles_of(loop, processor):.1f}")
        print(f"| {' | '.join(map(str, cells))} |")
    print("\nThe last columns are multiply-adds a cycle.")


if __name__ == "__main__":
    main()
