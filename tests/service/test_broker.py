"""The embedded broker under load, with its senders and consumers in processes of their own."""

import subprocess
import sys

MESSAGES = 500
PRELUDE = """
import sys
from kombu import Connection
queue = Connection("memory://localhost/", transport="tasks.engine.broker:Transport").SimpleQueue("load", no_ack=True)
"""
SEND = f"""{PRELUDE}
for number in range({MESSAGES}):
    queue.put([sys.argv[1], number, "padding " * 2000])
"""
CONSUME = f"""{PRELUDE}
print("ready", file=sys.stderr, flush=True)
while payload := queue.get(timeout=120).payload:
    print(*payload[:2])
"""


def test_two_consumers_get_every_message_exactly_once(service):
    def python(*args, **options):
        return subprocess.Popen([sys.executable, "-c", *args], env=service.env, **options)

    outputs = [service.root / name for name in ("first", "second")]
    consumers = []
    for path in outputs:
        with path.open("w") as output:
            consumers.append(python(CONSUME, stdout=output, stderr=subprocess.PIPE))
    assert [consumer.stderr.readline() for consumer in consumers] == [b"ready\n"] * 2

    senders = [python(SEND, name) for name in "ab"]
    assert [sender.wait(120) for sender in senders] == [0, 0]
    assert python(f"{PRELUDE}queue.put([]); queue.put([])").wait(120) == 0

    assert [consumer.communicate(timeout=120)[1] for consumer in consumers] == [b"", b""]
    first, second = (path.read_text().splitlines() for path in outputs)
    assert first
    assert second
    assert sorted(first + second) == sorted(f"{name} {number}" for name in "ab" for number in range(MESSAGES))
