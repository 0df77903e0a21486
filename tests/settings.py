"""Settings for the tests that use Django in their own process. No test may touch the user's own service."""

import atexit
import os
import shutil
import tempfile

os.environ["SPAR_HOME"] = tempfile.mkdtemp(prefix="spar-test-")
atexit.register(shutil.rmtree, os.environ["SPAR_HOME"], ignore_errors=True)
for name in ("DATABASE_URL", "REDIS_URL", "SPAR_URL"):
    os.environ.pop(name, None)

from spar_web.settings import *  # noqa: E402, F403

SECRET_KEY = "only-for-these-tests"
