"""Runs a command under the usual limit of open files and writes its cost to a file.

A child's peak memory starts from its parent's, so the parent has to be as small as this.
"""

import os
import resource
import sys
import time

if __name__ == "__main__":
    report, *command = sys.argv[1:]
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    os.environ.pop("LD_PRELOAD", None)  # It is for the peers alone.
    began = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - began
    with open(report, "w") as file:
        print(seconds, usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime, file=file)
    sys.exit(os.waitstatus_to_exitcode(status))
