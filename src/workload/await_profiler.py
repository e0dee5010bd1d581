"""Gives py-spy time to find a new Python process, or a short run would be over before its first sample.

Arbor installs this as sitecustomize. py-spy leaves out the time in which a process sleeps.
"""

import os
import sys
import time

MOST_WAITING = 4  # so that a benchmark that starts many processes still ends in time

for number in range(MOST_WAITING):
    try:
        os.close(os.open(f"{os.environ['ARBOR_PROFILE']}-{os.getsid(0)}-{number}", os.O_CREAT | os.O_EXCL))
    except (OSError, KeyError):
        continue
    time.sleep(0.2)
    break

# The next file of this name on the path still runs.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError:
    sys.modules[__name__] = this
