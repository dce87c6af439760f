"""The subject of clients/scenarios in plain Python."""

import sys

from common import DATABASE_URL, HANDLERS, SCHEMA, announced, new_worker, read_task
from turnwise import Client, Transaction


def wait(task):
    task.set_progress("waiting")
    task.sleep(600)


def handle(task):
    with announced(task):
        return (HANDLERS | {"wait": wait})[task.type](task)


match sys.argv[1]:
    case "work":
        worker = new_worker()
        for type in [*HANDLERS, "wait"]:
            worker.handler(type)(handle)
        worker.run()
    case "enqueue":
        with Client() as client:
            print(client.enqueue(**read_task()))
    case ending:
        import psycopg

        with psycopg.connect(DATABASE_URL) as connection:
            print(Transaction(connection, schema=SCHEMA).enqueue(**read_task()))
            getattr(connection, ending)()
