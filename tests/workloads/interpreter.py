"""interpreter.py SECONDS: keeps Python busy in many of its parts."""
import json
import re
import sys
import time


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def one_round():
    records = [{"id": i, "name": f"item {i}", "tags": [str(i * j) for j in range(4)]} for i in range(100)]
    text = json.dumps(records)
    sorted(json.loads(text), key=lambda record: record["name"])
    re.findall(r"item (\d+)", text)
    fibonacci(18)


while time.process_time() < float(sys.argv[1]):
    one_round()
