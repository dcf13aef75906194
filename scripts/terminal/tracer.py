"""Runs a program on x86-64 Linux, and notes each of its functions the first time that it is called.

Usage: tracer.py LINKER_MAP NOTES PROGRAM [ARGUMENT...]

Valgrind cannot run the sandbox, and a sampling profiler misses what runs once. So this puts a
breakpoint on every function, and takes it away when it is hit.
"""

import ctypes
import os
import re
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

TRACE_ME, CONTINUE, GET_REGISTERS, SET_REGISTERS, DETACH, SET_OPTIONS = 0, 7, 12, 13, 17, 0x4200
FOLLOW_FORKS_THREADS_AND_EXECS = 0x1E
EXEC_EVENT = 4
WAIT_FOR_THREADS_TOO = 0x40000000
REGISTERS, INSTRUCTION_POINTER = 27, 16
BREAKPOINT = 0xCC

libc = ctypes.CDLL(None)
libc.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]


class Function(NamedTuple):
    address: int
    size: int
    section: str


def functions(linker_map: Path) -> list[Function]:
    """From a map that LLD wrote. Each function has a section of its own."""
    rows = re.findall(
        r"^ *(\w+) +\w+ +(\w+) +\d+ .*:\((\.text\.\S+)\)$", linker_map.read_text(), re.MULTILINE
    )
    return [Function(int(address, 16), int(size, 16), name) for address, size, name in rows if size != "0"]


def plant(process: int, addresses: list[int]) -> dict[int, int]:
    """Gives the bytes that the breakpoints replaced."""
    start = min(addresses)
    with Path(f"/proc/{process}/mem").open("r+b") as memory:
        memory.seek(start)
        code = bytearray(memory.read(max(addresses) + 1 - start))
        replaced = {address: code[address - start] for address in addresses}
        for address in addresses:
            code[address - start] = BREAKPOINT
        memory.seek(start)
        memory.write(code)
    return replaced


def step_back(thread: int, replaced: dict[int, int]) -> int | None:
    """Removes the breakpoint that `thread` stopped at, if it did, and gives its address."""
    registers = (ctypes.c_ulong * REGISTERS)()
    libc.ptrace(GET_REGISTERS, thread, None, registers)
    address: int = registers[INSTRUCTION_POINTER] - 1
    if address not in replaced:
        return None
    with suppress(OSError), Path(f"/proc/{thread}/mem").open("r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), bytes([replaced[address]]), address)
    registers[INSTRUCTION_POINTER] = address
    libc.ptrace(SET_REGISTERS, thread, None, registers)
    return address


def main() -> None:
    linker_map, notes_path, *command = sys.argv[1:]
    process = os.fork()
    if process == 0:
        libc.ptrace(TRACE_ME, 0, None, None)
        os.execv(command[0], command)
    os.waitpid(process, 0)
    base = int(Path(f"/proc/{process}/maps").read_text().partition("-")[0], 16)
    sections = {base + function.address: function.section for function in functions(Path(linker_map))}
    replaced = plant(process, list(sections))
    libc.ptrace(SET_OPTIONS, process, None, FOLLOW_FORKS_THREADS_AND_EXECS)
    libc.ptrace(CONTINUE, process, None, None)
    with Path(notes_path).open("a", buffering=1) as notes:
        while True:
            thread, status = os.waitpid(-1, WAIT_FOR_THREADS_TOO)
            if not os.WIFSTOPPED(status):
                if thread == process:
                    raise SystemExit(os.waitstatus_to_exitcode(status))
                continue
            cause, event = os.WSTOPSIG(status), status >> 16
            if cause == signal.SIGTRAP and not event and (address := step_back(thread, replaced)):
                print(sections[address], file=notes)
            passed_on = 0 if cause in (signal.SIGTRAP, signal.SIGSTOP) else cause
            libc.ptrace(DETACH if event == EXEC_EVENT else CONTINUE, thread, None, passed_on)


if __name__ == "__main__":
    main()
