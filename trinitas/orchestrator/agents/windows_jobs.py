"""A process group for Windows, where npm's agents are `.cmd` files, and ending one ends only its shell."""

import ctypes
import subprocess
import sys
from ctypes import wintypes
from typing import Any

assert sys.platform == "win32"

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = wintypes.HANDLE
_CREATE_SUSPENDED = 0x4
_KILL_ON_JOB_CLOSE = 0x2000
_EXTENDED_LIMITS = 9
_Limits = wintypes.DWORD * (36 if sys.maxsize > 2**32 else 28)
"""JOBOBJECT_EXTENDED_LIMIT_INFORMATION. Its flags follow two times of 64 bits."""


class Job:
    """Programs, with all that they start. Windows ends them when it is closed, or this process is killed."""

    def __init__(self) -> None:
        self._handles = [wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))]
        limits = _Limits(0, 0, 0, 0, _KILL_ON_JOB_CLOSE)
        if not _kernel.SetInformationJobObject(
            self._handles[0], _EXTENDED_LIMITS, limits, ctypes.sizeof(limits)
        ):
            raise ctypes.WinError(ctypes.get_last_error())

    def start(self, command: list[str], **options: Any) -> subprocess.Popen[bytes]:
        """Start a program. It is held until it is in the job, so that no child of it can be outside."""
        process = subprocess.Popen(command, creationflags=_CREATE_SUSPENDED, **options)
        handle = wintypes.HANDLE(process._handle)  # type: ignore[attr-defined]
        _kernel.AssignProcessToJobObject(self._handles[0], handle)
        ctypes.WinDLL("ntdll").NtResumeProcess(handle)
        return process

    def close(self) -> None:
        """End the programs. Any thread may call this, more than once."""
        handles, self._handles = self._handles, []
        while handles:
            _kernel.CloseHandle(handles.pop())
