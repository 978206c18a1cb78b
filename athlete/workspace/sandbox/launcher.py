"""Starts a command under Landlock, and stays outside to end all that it leaves behind.

Arguments: ABI open|closed KIND:PATH... -- COMMAND... It runs before every command, so it imports next to nothing.
"""

import _thread
import ctypes
import os
import select
import stat
import struct
import sys

CREATE_RULESET, ADD_RULE, RESTRICT_SELF, IO_URING_SETUP = 444, 445, 446, 425
SET_SECCOMP, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVS = 22, 36, 38
SIGKILL, SIGPIPE, SIGXFSZ = 9, 13, 25
SOCKET_CALLS = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}

EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1, 2, 4, 8
MAKE_CHAR, MAKE_SOCK, MAKE_BLOCK = 1 << 6, 1 << 9, 1 << 11
TRUNCATE, IOCTL_DEV, RESOLVE_UNIX = 1 << 14, 1 << 15, 1 << 16
OF_FILES = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV | RESOLVE_UNIX
RIGHTS = {
    "read": EXECUTE | READ_FILE | READ_DIR,
    "write": ~(MAKE_CHAR | MAKE_BLOCK),
    "use": ~(MAKE_CHAR | MAKE_BLOCK | READ_DIR | RESOLVE_UNIX),
    "listen": MAKE_SOCK,
}
ABSTRACT_SOCKETS_AND_SIGNALS = 3

libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int | bytes) -> int:
    """Call a function of the C library. Raises OSError if it fails."""
    result: int = libc[function](*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), function)
    return result


def restrict(abi: int, sockets: str, grants: list[str]) -> None:
    """Give up, for this process and its children, all access to files but the `grants`."""
    handled = IOCTL_DEV - 1  # all the rights that are older than this one
    if abi >= 5:
        handled |= IOCTL_DEV
    if abi >= 9:
        handled |= RESOLVE_UNIX
    attributes = struct.pack("QQQ", handled, 0, ABSTRACT_SOCKETS_AND_SIGNALS if abi >= 6 else 0)
    ruleset = call("syscall", CREATE_RULESET, attributes, len(attributes), 0)
    for kind, _, path in (grant.partition(":") for grant in grants):
        try:
            opened = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            continue  # what is missing or out of reach stays denied
        rights = RIGHTS[kind] & handled
        if not stat.S_ISDIR(os.fstat(opened).st_mode):
            rights &= OF_FILES
        call("syscall", ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, opened), 0)
        os.close(opened)
    call("prctl", SET_NO_NEW_PRIVS, 1, 0, 0, 0)  # which also keeps root from regaining its capabilities
    call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))
    call("syscall", RESTRICT_SELF, ruleset, 0)
    if sockets == "closed" and not handled & RESOLVE_UNIX:
        forbid_unix_sockets()


def forbid_unix_sockets() -> None:
    """Deny all new Unix sockets but connected pairs. Older kernels cannot tell one socket's path from another's."""
    architecture, socket = SOCKET_CALLS[os.uname().machine]
    load, equal, at_least, answer = 0x20, 0x15, 0x35, 0x06
    steps = [  # operation, steps to skip if true, and if false, operand
        (load, 0, 0, 4),
        (equal, 0, 7, architecture),
        (load, 0, 0, 0),
        (at_least, 5, 0, 0x40000000),  # the x32 calls
        (equal, 4, 0, IO_URING_SETUP),
        (equal, 0, 2, socket),
        (load, 0, 0, 16),
        (equal, 1, 0, 1),  # AF_UNIX
        (answer, 0, 0, 0x7FFF0000),  # allow
        (answer, 0, 0, 0x00050001),  # EPERM
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    call("prctl", SET_SECCOMP, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0)


def supervise(command: int) -> int:
    """Wait until the command ends or Athlete lets go of standard input. Orphans, daemons too, become our children."""

    def watch_input() -> None:
        hang_up = select.poll()
        hang_up.register(0, select.POLLHUP)
        while not hang_up.poll(100):
            clear_office_sockets()
        kill(command)

    _thread.start_new_thread(watch_input, ())
    while (ended := os.wait())[0] != command:
        pass
    kill(-command)
    try:
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for child in filter(is_child, filter(str.isdigit, os.listdir("/proc"))):
                    kill(int(child))
                os.wait()
    except ChildProcessError:
        clear_office_sockets()
        status = os.waitstatus_to_exitcode(ended[1])
        return status if status >= 0 else 128 - status


def clear_office_sockets() -> None:
    """Remove LibreOffice's dead sockets from /tmp. It may not do so itself, and will not start while one is there."""
    if not os.access("/tmp", os.R_OK):
        return
    for name in os.listdir("/tmp"):
        try:
            if name.startswith(f"OSL_PIPE_{os.getuid()}_") and stat.S_ISSOCK(os.lstat(f"/tmp/{name}").st_mode):
                with open("/proc/net/unix", "rb") as live:
                    if os.fsencode(name) not in live.read():
                        os.unlink(f"/tmp/{name}")
        except OSError:
            continue  # another launcher was quicker


def kill(pid: int) -> None:
    libc.kill(pid, SIGKILL)  # unlike os.kill, silent if it has ended already


def is_child(pid: str) -> bool:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return int(file.read().rpartition(b")")[2].split()[1]) == os.getpid()
    except OSError:
        return False


if __name__ == "__main__":
    split = sys.argv.index("--")
    call("prctl", SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if started := os.fork():
        os._exit(supervise(started))
    os.setsid()
    restrict(int(sys.argv[1]), sys.argv[2], sys.argv[3:split])
    for ignored_by_python in (SIGPIPE, SIGXFSZ):
        libc.signal(ignored_by_python, None)
    os.execv(sys.argv[split + 1], sys.argv[split + 1 :])
