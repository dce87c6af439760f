<?php

// A Turnwise worker. Put your own work in its handlers.
// Settings: TURNWISE_URL, TURNWISE_WORKER_TOKEN, TURNWISE_QUEUE, LEASE_SECONDS.

declare(strict_types=1);

use Turnwise\Client;
use Turnwise\Task;
use Turnwise\Worker;

// In your application, this is vendor/autoload.php. This one needs Guzzle on the include path.
require __DIR__ . '/../../clients/php/autoload.php';

$queue = getenv('TURNWISE_QUEUE') ?: 'default';
$worker = new Worker(
    new Client(getenv('TURNWISE_URL') ?: Client::DEFAULT_URL, getenv('TURNWISE_WORKER_TOKEN') ?: null),
    queue: $queue,
    lease: (int) (getenv('LEASE_SECONDS') ?: 30),
    onOutcome: fn (Task $task, string $state) => print "$task->id $state\n",
);

// Stands for real work. It may block for longer than the lease.
$worker->handle('sleep', function (mixed $payload): void {
    $ms = $payload['ms'] ?? throw new InvalidArgumentException('the payload has no ms');
    usleep((int) (1000 * $ms));
});

echo "working on $queue\n";
$worker->run();
