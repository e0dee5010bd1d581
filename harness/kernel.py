"""The kernel harness: `python3 -I kernel.py NAME build|check|bench|roofline|counters`, from the repository's root."""

import sys
from pathlib import Path

if __name__ == "__main__":
    home = Path(__file__).resolve().parent
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(home))  # -I leaves the script's folder off the path
    from arbor_kernel.main import main

    sys.exit(main(home, sys.argv[1:]))
