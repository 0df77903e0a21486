"""The process that a scripted agent runs as. The test's own process decides what it does."""

import json
import os
import socket
import subprocess
import sys


def request(message):
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as connection:
        connection.sendall(json.dumps(message).encode())
        connection.shutdown(socket.SHUT_WR)
        return json.load(connection.makefile("rb"))


orders = request({"agent": sys.argv[2], "argv": sys.argv[3:], "prompt": sys.stdin.read(), "env": dict(os.environ)})
shown = subprocess.getoutput(orders["shell"]) if orders["shell"] else ""
print(shown, file=sys.stderr, flush=True)
ending = request({"call": orders["call"], "shown": shown, "pid": os.getpid()})
print(ending["stdout"])
sys.exit(ending["status"])
