<?php

// The PHP worker's rate against bare curl calls that hold as many tasks at once, on a private server.
// Usage: TURNWISE_BIN=target/release/turnwise php benches/clients/php/main.php [ROUNDS [TASKS]]

declare(strict_types=1);

use Turnwise\Client;
use Turnwise\NewTask;

require __DIR__ . '/../../../clients/php/autoload.php';
require __DIR__ . '/drains.php';

$rounds = (int) ($argv[1] ?? 5);
$tasks = (int) ($argv[2] ?? 2000);
$drains = ['worker' => drainWithWorker(...), 'one by one' => drainOneByOne(...), 'in batches' => drainInBatches(...)];

$median = function (array $values): float {
    sort($values);
    return $values[intdiv(count($values), 2)];
};

$rate = function (Closure $drain, string $url, int $slots) use ($tasks): float {
    $client = new Client($url);
    $queue = uniqid();
    $ids = $client->enqueueAll(array_fill(0, $tasks, new NewTask('nothing', queue: $queue)));
    $startedAt = microtime(true);
    $seconds = $drain($url, $queue, $slots, $tasks) - $startedAt;
    if ($client->task(end($ids))->state !== 'done') {
        throw new RuntimeException('the queue was not drained');
    }
    return $tasks / $seconds;
};

putenv('no_proxy=127.0.0.1');
$folder = sys_get_temp_dir() . '/' . uniqid('turnwise-bench-');
$serve = ['serve', '--dev', '--json', '--listen', '127.0.0.1:0', '--data-dir', $folder];
$server = proc_open([getenv('TURNWISE_BIN') ?: 'turnwise', ...$serve], [1 => ['pipe', 'w']], $pipes);
try {
    $url = rtrim(json_decode((string) fgets($pipes[1]), flags: JSON_THROW_ON_ERROR)->url, '/');
    echo "Tasks a second: medians of $rounds rounds of $tasks. The target for the ratio is 0.5.\n";
    echo "slots      worker  one by one  in batches  worker / the faster (range)\n";
    foreach ([1, 8, 32] as $slots) {
        [$rates, $ratios] = [[], []];
        // The ways alternate, so that other work on the machine slows them alike.
        for ($round = 0; $round < $rounds; $round++) {
            $rates[] = $now = array_map(fn (Closure $drain): float => $rate($drain, $url, $slots), $drains);
            $ratios[] = $now['worker'] / max($now['one by one'], $now['in batches']);
        }
        $medians = array_map(fn (string $way): float => $median(array_column($rates, $way)), array_keys($drains));
        vprintf(
            "%5d %11d %11d %11d  %.2f (%.2f to %.2f)\n",
            [$slots, ...$medians, $median($ratios), min($ratios), max($ratios)],
        );
    }
} finally {
    proc_terminate($server);
    proc_close($server);
    exec('rm -rf ' . escapeshellarg($folder));
}
