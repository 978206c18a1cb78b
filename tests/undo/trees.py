"""What the tests of undo look at."""

import os
import re
import subprocess

from tests.plans.script import opening
from tests.standins.model import call


def signed(line):
    """A command line in which git knows who commits."""
    return re.sub(r"(?<![\w.])git ", "git -c user.name=a -c user.email=a@b ", line)


def write(path, content):
    return call("write_file", path=path, content=content)


def command(line, **options):
    return call("run_shell", command=signed(line), **options)


def each_its_own(**scripts):
    """A move by which a session follows the script whose name its first message starts with."""
    return lambda asked: scripts[opening(asked).split()[0]][asked.step]


def sh(folder, line):
    """Run a command as the user does, outside Athlete."""
    return subprocess.run(signed(line), shell=True, cwd=folder, check=True, capture_output=True, text=True).stdout


def tree(folder, git=False):
    """Every folder with its mode, and every file and link with its time and content too."""
    found = {}
    for top, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if git or name != ".git"]
        for path in (os.path.join(top, name) for name in [*folders, *files]):
            status, name = os.lstat(path), os.path.relpath(path, folder)
            if os.path.islink(path):
                found[name] = (status.st_mode, status.st_mtime_ns, os.readlink(path))
            elif os.path.isdir(path):
                found[name] = (status.st_mode,)
            else:
                with open(path, "rb") as file:
                    found[name] = (status.st_mode, status.st_mtime_ns, file.read())
    return found


def history(folder):
    """All that git knows: its refs, HEAD, the stash and what is staged. Fails if an object is missing."""
    sh(folder, "git fsck --no-dangling")
    return sh(folder, "git for-each-ref; cat .git/HEAD; git stash list; git ls-files --stage")


def holders(folder, data):
    """The files below a folder that hold these bytes."""
    return [file for file in folder.rglob("*") if file.is_file() and data in file.read_bytes()]
