"""`python -m firl_tools` is the `firl` command."""

import sys

from firl_tools.cli import main

sys.exit(main())
