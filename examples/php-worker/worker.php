<?php

// A Turnwise worker. Put your own work in $handlers.
// Settings: TURNWISE_URL, TURNWISE_WORKER_TOKEN, TURNWISE_QUEUE, LEASE_SECONDS.

declare(strict_types=1);

use Turnwise\{Client, Lease, LeaseLost};

require __DIR__ . '/turnwise.php';

$handlers = [
    // Stands for real work, done in steps.
    'sleep' => function (mixed $payload, Lease $lease): void {
        $left = $payload['ms'] ?? throw new InvalidArgumentException('the payload has no ms');
        for (; $left > 0; $left -= 100) {
            usleep(1000 * (int) min($left, 100));
            $lease->keepAlive();
        }
    },
];

/** Runs one task, reports its outcome, and returns its new state. */
function run(callable $handler, mixed $payload, Lease $lease): string
{
    try {
        $handler($payload, $lease);
    } catch (LeaseLost $lost) {
        throw $lost;
    } catch (Throwable $error) {
        return $lease->end('fail', ['error' => $error->getMessage(), 'error_kind' => $error::class]);
    }
    return $lease->end('complete');
}

$client = new Client(
    rtrim(getenv('TURNWISE_URL') ?: 'http://127.0.0.1:7420', '/'),
    trim(getenv('TURNWISE_WORKER_TOKEN') ?: ''),
);
$queue = getenv('TURNWISE_QUEUE') ?: 'default';
$seconds = (int) (getenv('LEASE_SECONDS') ?: 30);

if (extension_loaded('pcntl')) {
    pcntl_async_signals(true);
    foreach ([SIGINT, SIGTERM] as $signal) {
        pcntl_signal($signal, fn (): bool => $client->stopping = true);
    }
}

echo "working on $queue\n";
while (!$client->stopping) {
    $claimed = $client->postPatiently('/v1/queues/' . rawurlencode($queue) . '/claims', [
        'types' => array_keys($handlers),
        'lease' => "{$seconds}s",
        'wait' => '5s',
        'request_id' => bin2hex(random_bytes(16)),
    ]);
    foreach ($claimed['tasks'] as $task) {
        $lease = new Lease($client, $task['id'], $task['execution_id'], $seconds);
        try {
            $state = run($handlers[$task['type']], $task['payload'], $lease);
        } catch (LeaseLost) {
            $state = 'lost';
        }
        echo "{$task['id']} $state\n";
    }
}
