"""python -m shiftgauge"""

import sys

from shiftgauge._cli.main import main

sys.exit(main())
