"""Seatbelt, the sandbox of macOS. It has not been run on a Mac yet; like the others, it must pass the probe."""

import os

from athlete.errors import ToolError
from athlete.settings.language import say
from athlete.workspace.limits import Access, AccessRules
from athlete.workspace.sandbox.base import View

PROGRAM = "/usr/bin/sandbox-exec"
# Left out on purpose: the keychain, Apple events, launchd, preferences, and kern.procargs2 (others' environments).
BASE = """(version 1)
(deny default)
(allow process-exec process-fork pseudo-tty ipc-posix-sem ipc-posix-shm system-socket file-read-metadata)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "net.routetable.") (sysctl-name-prefix "kern.proc.pid.") (sysctl-name-prefix "kern.proc.pgrp.")
  (sysctl-name "kern.argmax") (sysctl-name "kern.hostname") (sysctl-name "kern.maxfilesperproc")
  (sysctl-name "kern.maxproc") (sysctl-name "kern.ngroups") (sysctl-name "kern.secure_kernel")
  (sysctl-name "kern.usrstack64") (sysctl-name "kern.version") (sysctl-name "sysctl.proc_cputype")
  (sysctl-name "vm.loadavg"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.bsd.dirhelper") (global-name "com.apple.logd") (global-name "com.apple.fonts")
  (global-name "com.apple.system.notification_center") (global-name "com.apple.PowerManagement.control")
  (global-name "com.apple.dnssd.service") (global-name "com.apple.networkd")
  (global-name "com.apple.trustd") (global-name "com.apple.trustd.agent") (global-name "com.apple.ocspd")
  (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx") (literal "/dev/dtracehelper")
  (subpath "/dev/fd") (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
"""
# Every rule names the same operations, since one for a single operation would beat a later one for a wildcard.
READING, WRITING = "file-read-data file-read-xattr file-map-executable", "file-write* network-bind network-outbound"
RULES = {
    Access.HIDDEN: f"(deny {READING} {WRITING} (subpath PATH))",
    Access.READ: f"(allow {READING} (subpath PATH)) (deny {WRITING} (subpath PATH))",
    Access.WRITE: f"(allow {READING} {WRITING} (subpath PATH)) (deny file-write-unlink (literal PATH))",
}


class Seatbelt:
    name = "seatbelt"
    masks = True
    namespaces = False

    def confine(self, view: View, argv: list[str]) -> list[str]:
        if not os.path.exists(PROGRAM):
            raise ToolError(say("sandbox_missing"))
        return [PROGRAM, *arguments(view.rules), "--", *argv]


def arguments(limits: AccessRules) -> list[str]:
    """Return the profile for these rules, and its parameters, as arguments of sandbox-exec.

    The last rule that matches wins, so deeper paths come later. Paths are parameters, and need no quoting.
    """
    ordered = list(enumerate(sorted(limits)))
    lines = (RULES[limits[path]].replace("PATH", f'(param "P{number}")') for number, path in ordered)
    return ["-p", BASE + "\n".join(lines), *(f"-DP{number}={path}" for number, path in ordered)]
