import sys

from mlirjit._cli.main import main

sys.exit(main())
