"""Keeping a server's memory level while it loads one version after another."""

import ctypes
import gc
import platform

_GLIBC = platform.libc_ver()[0] == "glibc"


def share_one_heap() -> None:
    """glibc gives each thread a heap of its own, and can hand back the whole of only the first one."""
    if _GLIBC:
        arena_max = -8
        ctypes.CDLL(None).mallopt(arena_max, 1)


def release() -> None:
    """A model holds cycles and glibc keeps freed memory, so a reload would add the size of a model."""
    gc.collect()
    trim()


def trim() -> None:
    """Hand free pages back. Buffers wander through the gaps that an old model left, and would fill them all."""
    if _GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
