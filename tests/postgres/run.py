"""Start a PostgreSQL server, and run pytest with every test's store in it. Arguments go to pytest."""

import os
import subprocess
import sys

from tests.postgres.servers import PASSWORD, Postgres

if __name__ == "__main__":
    with Postgres(fsync="off", max_connections=300, autovacuum="off") as server:
        environment = os.environ | {
            "TESTED_POSTGRES": server.url.replace(f":{PASSWORD}", ""),
            "PGPASSWORD": PASSWORD,
        }
        status = subprocess.run([sys.executable, "-m", "pytest", *sys.argv[1:]], env=environment).returncode
    sys.exit(status)
