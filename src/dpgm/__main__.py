import sys

from dpgm.cli import main

sys.exit(main())
