import atexit
import logging
import os
import shutil
import tempfile

# Importing Airflow writes to its home folder and takes over the root logger, which other tests rely on.
_home = tempfile.mkdtemp(prefix="airflow-home-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
for _name in [name for name in os.environ if name.startswith("AIRFLOW")]:
    del os.environ[_name]
os.environ["AIRFLOW_HOME"] = _home
_handlers, _level = logging.root.handlers[:], logging.root.level

import airflow  # noqa: E402, F401

logging.root.handlers[:] = _handlers
logging.root.setLevel(_level)
logging.captureWarnings(False)
