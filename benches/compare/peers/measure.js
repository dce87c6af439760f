// The two measures, for a peer on Node. The only argument is the run's settings, as JSON.
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";

export const connectionString = process.env.DATABASE_URL;
export const settings = JSON.parse(process.argv[2]);

/**
 * @typedef {{ n: number }} Payload
 * @typedef {object} Peer
 * @property {(payload: Payload) => Promise<unknown>} enqueue
 * @property {(payloads: Payload[]) => Promise<unknown>} enqueueAll
 * @property {(handler: (n: number) => void) => Promise<() => Promise<void>>} work
 *   Starts a worker on connections of its own, and returns the function that stops it.
 * @property {string} unfinished What follows FROM in a query for the jobs with no committed completion.
 */

/** @param {Peer} peer */
export async function measure(peer) {
  const observer = new pg.Client({ connectionString });
  await observer.connect();
  const figures = await { drain, latency }[settings.measure](peer, observer);
  await observer.end();
  console.log(JSON.stringify(figures));
}

async function drain(peer, observer) {
  const { enqueue_seconds, enqueue_batch, producers, seconds } = settings;
  const began = performance.now();
  let tasks = 0;
  const produce = async () => {
    while (tasks < settings.tasks || secondsSince(began) < enqueue_seconds) {
      await peer.enqueueAll(Array.from({ length: enqueue_batch }, () => ({ n: tasks++ })));
    }
  };
  await Promise.all(Array.from({ length: producers }, produce));
  const enqueue_per_s = tasks / secondsSince(began);
  await observer.query("VACUUM ANALYZE");

  const runs = new Uint32Array(tasks);
  let firstStart;
  let started = 0;
  const stop = await peer.work((n) => {
    firstStart ??= performance.now();
    runs[n] += 1;
    started += 1;
  });
  while (started === 0 || (secondsSince(firstStart) < seconds && started < tasks)) await sleep(10);
  const timed_s = secondsSince(firstStart);
  const drain_per_s = (tasks - (await unfinished(peer, observer))) / timed_s;
  await stop();
  checkEachRanOnce(runs, tasks - (await unfinished(peer, observer)));
  return { tasks, enqueue_per_s, drain_per_s, timed_s };
}

async function latency(peer, observer) {
  const { seconds, warm_up, pause_ms } = settings;
  const runs = [];
  let start;
  const stop = await peer.work((n) => {
    start.resolve(performance.now());
    runs[n] += 1;
  });
  const sample = async () => {
    const n = runs.push(0) - 1;
    start = Promise.withResolvers();
    const began = performance.now();
    await peer.enqueue({ n });
    const wait = (await start.promise) - began;
    await sleep(pause_ms);
    return wait;
  };
  await sleep(200); // Until the worker listens.
  while (runs.length < warm_up) await sample();
  const began = performance.now();
  const waits = [];
  do waits.push(await sample());
  while (secondsSince(began) < seconds);
  const timed_s = secondsSince(began);
  await stop();
  checkEachRanOnce(runs, runs.length - (await unfinished(peer, observer)));
  waits.sort((a, b) => a - b);
  const percentile = (rank) => waits[Math.ceil((waits.length * rank) / 100) - 1];
  return { samples: waits.length, p50_ms: percentile(50), p99_ms: percentile(99), timed_s };
}

async function unfinished(peer, observer) {
  return Number((await observer.query(`SELECT count(*) FROM ${peer.unfinished}`)).rows[0].count);
}

function checkEachRanOnce(runs, finished) {
  const n = runs.findIndex((count) => count > 1);
  if (n >= 0) throw new Error(`task ${n} ran ${runs[n]} times`);
  const ran = runs.reduce((sum, count) => sum + count, 0);
  if (ran !== finished) throw new Error(`${ran} tasks ran, but ${finished} finished`);
}

function secondsSince(began) {
  return (performance.now() - began) / 1000;
}
