"""Set FiftyOne up with tracking off and a real database."""

import atexit
import logging
import os
import shutil
import sys
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import psutil

from augforge.cache import cache_dir
from augforge.errors import MissingExtra, UserError

STOP_WITHIN_S = 10


def find_mongod() -> str | None:
    """On the PATH, or in this environment: `make test` puts one in its `mongodb` folder."""
    places = [os.environ.get("PATH", ""), *(str(Path(sys.prefix, each)) for each in ("bin", "mongodb/bin"))]
    return shutil.which("mongod", path=os.pathsep.join(places))


@cache
def configure() -> None:
    if not find_spec("fiftyone"):
        raise MissingExtra("view", "FiftyOne")
    os.environ["FIFTYONE_DO_NOT_TRACK"] = "true"
    import fiftyone as fo

    fo.config.do_not_track = True  # in case the caller imported it first
    logging.getLogger("fiftyone.utils.eval").setLevel(logging.WARNING)  # it would write to stdout, before the address
    if not fo.core.odm.database._client:  # else the caller has connected, and it is theirs to stop
        atexit.register(_stop_database)
    if fo.config.database_uri or shutil.which("mongod", path=fo.constants.FIFTYONE_DB_BIN_DIR):
        return
    if not (mongod := find_mongod()):
        raise UserError(
            "FiftyOne needs MongoDB, and none was found. Put `mongod` on the PATH, for example with "
            "`conda install -c conda-forge mongodb`, or set FIFTYONE_DATABASE_URI to a server that you run."
        )
    # FiftyOne then starts it as its own: on loopback, shared by all clients, and stopped after the last.
    fo.constants.FIFTYONE_DB_BIN_DIR = str(Path(mongod).parent)
    # Another version of mongod must not open, and so upgrade, the user's own FiftyOne database.
    os.environ.setdefault("FIFTYONE_DATABASE_DIR", str(cache_dir("mongodb")))


def _stop_database() -> None:
    """FiftyOne would stop it a few seconds after we exit. This sees it done, unless another client still needs it."""
    from fiftyone.core.odm import database

    if (service := database._db_service) and not service.attached and (process := service.child):
        database._disconnect()
        service.stop()
        with suppress(psutil.TimeoutExpired):
            process.wait(STOP_WITHIN_S)
