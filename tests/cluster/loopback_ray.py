"""The `ray` command, without the socket to 8.8.8.8 by which it learns its own address.

`ray start` opens that socket even when it is given 127.0.0.1. A variable turns it off, but rules
out a second node too. So only the processes that the command starts get the variable.
"""

import os

from ray._private import services
from ray.scripts.scripts import main

if __name__ == "__main__":
    services.get_node_ip_address = lambda address=None: "127.0.0.1"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    main()
