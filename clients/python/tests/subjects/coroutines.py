"""The subject of clients/scenarios on asyncio."""

import asyncio
import signal
import sys

from common import DATABASE_URL, HANDLERS, SCHEMA, announced, new_worker, read_task
from turnwise import AsyncClient, AsyncTransaction


async def handle(task):
    with announced(task):
        if task.type == "wait":
            task.set_progress("waiting")
            await asyncio.sleep(600)
        return HANDLERS[task.type](task)


async def main(command):
    match command:
        case "work":
            worker = new_worker()
            for type in [*HANDLERS, "wait"]:
                worker.handler(type)(handle)
            # Unlike the loop's own signal handlers, this runs while a handler blocks the loop.
            signal.signal(signal.SIGTERM, lambda *_: worker.stop())
            await worker.run_async()
        case "enqueue":
            async with AsyncClient() as client:
                print(await client.enqueue(**read_task()))
        case ending:
            import psycopg

            async with await psycopg.AsyncConnection.connect(
                DATABASE_URL
            ) as connection:
                tasks = AsyncTransaction(connection, schema=SCHEMA)
                print(await tasks.enqueue(**read_task()))
                await getattr(connection, ending)()


asyncio.run(main(sys.argv[1]))
