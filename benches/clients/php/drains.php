<?php

// Ways to drain a queue of tasks that do nothing. Each returns the moment at which the last was done.

declare(strict_types=1);

use Turnwise\Client;
use Turnwise\Worker;

function drainWithWorker(string $url, string $queue, int $slots, int $tasks): float
{
    $endedAt = 0.0;
    $count = function () use (&$tasks, &$endedAt): void {
        if (--$tasks === 0) {
            $endedAt = microtime(true);
            posix_kill(posix_getpid(), SIGTERM);
        }
    };
    (new Worker(new Client($url), $queue, $slots, onOutcome: $count))->handle('nothing', fn (): mixed => null)->run();
    return $endedAt;
}

/** A process for each slot claims one task and completes it, over and over. */
function drainOneByOne(string $url, string $queue, int $slots): float
{
    $processes = [];
    while (count($processes) < $slots) {
        if (($processes[] = pcntl_fork()) !== 0) {
            continue;
        }
        $curl = curl_init();
        while ([$task] = post($curl, "$url/v1/queues/$queue/claims", ['max' => 1])['tasks'] ?: null) {
            post($curl, "$url/v1/tasks/{$task['id']}/complete", ['execution_id' => $task['execution_id']]);
        }
        exit;
    }
    array_map(fn (int $pid): int => pcntl_waitpid($pid, $status), $processes);
    return microtime(true);
}

/** One process claims a task for each slot, and completes them all in one request. */
function drainInBatches(string $url, string $queue, int $slots): float
{
    $curl = curl_init();
    $complete = fn (array $task): array
        => ['id' => $task['id'], 'execution_id' => $task['execution_id'], 'outcome' => 'complete'];
    while ($tasks = post($curl, "$url/v1/queues/$queue/claims", ['max' => $slots])['tasks']) {
        post($curl, "$url/v1/outcomes", ['outcomes' => array_map($complete, $tasks)]);
    }
    return microtime(true);
}

/**
 * @param array<string, mixed> $body
 * @return array<string, mixed>
 */
function post(CurlHandle $curl, string $url, array $body): array
{
    curl_setopt_array($curl, [
        CURLOPT_URL => $url,
        CURLOPT_POSTFIELDS => json_encode($body),
        CURLOPT_HTTPHEADER => ['Content-Type: application/json'],
        CURLOPT_RETURNTRANSFER => true,
        CURLOPT_FAILONERROR => true,
        CURLOPT_TIMEOUT => 30,
    ]);
    return json_decode(curl_exec($curl) ?: throw new RuntimeException(curl_error($curl)), true);
}
