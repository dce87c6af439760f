<?php

// The PHP subject of clients/scenarios, whose README says what it must do.

declare(strict_types=1);

use Turnwise\Client;
use Turnwise\Context;
use Turnwise\Failure;
use Turnwise\NewTask;
use Turnwise\Snooze;
use Turnwise\SqlClient;
use Turnwise\Worker;

require __DIR__ . '/../autoload.php';
require __DIR__ . '/../../../examples/php-worker/connect.php';

$nodes = array_map(
    fn ($url) => new Client($url, getenv('TURNWISE_WORKER_TOKEN') ?: null),
    explode(',', getenv('TURNWISE_URL') ?: Client::DEFAULT_URL),
);

$handlers = [
    'echo' => fn ($payload) => $payload,
    'block' => function ($payload) {
        $end = microtime(true) + $payload['seconds'];
        while (($left = $end - microtime(true)) > 0) {
            usleep((int) ($left * 1e6));
        }
    },
    'wait' => function ($payload, Context $context) {
        $context->setProgress('waiting');
        sleep(600);
    },
    'raise' => fn ($payload) => throw new RuntimeException($payload['message']),
    'fail' => fn ($how) => throw new Failure($how['message'], $how['kind'], $how['retry_after'], $how['permanent']),
    'resume' => function ($payload, Context $context) {
        if ($context->task->progress === null) {
            $context->setProgress(['step' => 1]);
            throw new Snooze(1);
        }
        $context->setCost(7);
        return ['progress' => $context->task->progress, 'traceparent' => $context->task->traceparent];
    },
    'large' => fn ($payload) => str_repeat('x', $payload['bytes']),

    // The rest are for this folder's tests.
    'exit' => fn () => exit(3),
    'exhaust' => function () {
        ini_set('memory_limit', '16M');
        for ($hoard = [];; $hoard[] = str_repeat('x', 100)) {
        }
    },
    'kill' => fn () => posix_kill(getmypid(), SIGKILL),
    'binary' => fn () => "\xff",
    'raise-binary' => fn () => throw new RuntimeException("bad \xff byte"),
    'chatter' => fn ($payload, Context $context) => $context->setProgress(str_repeat('x', 9000)),
    'program' => fn ($payload, Context $context) => shell_exec("echo $$ > {$payload['pid_file']}; exec sleep 600"),
    'wrapper' => function () {
        try {
            sleep(600);
        } catch (Throwable $error) {
            throw new RuntimeException('the export broke off', previous: $error);
        }
    },
    'stubborn' => function () {
        while (true) {
            try {
                sleep(600);
            } catch (Throwable) {
            }
        }
    },
];

if ($argv[1] === 'work') {
    $worker = new Worker(
        $nodes,
        slots: (int) (getenv('SLOTS') ?: 1),
        lease: (int) (getenv('LEASE_SECONDS') ?: 30),
        grace: (int) getenv('GRACE_SECONDS'),
    );
    foreach ($handlers as $type => $handler) {
        $worker->handle($type, function ($payload, Context $context) use ($handler) {
            try {
                echo "start {$context->task->id}\n";
                return $handler($payload, $context);
            } finally {
                echo "end {$context->task->id}\n";
            }
        });
    }
    $worker->run();
    exit;
}

$given = json_decode(stream_get_contents(STDIN), true, flags: JSON_THROW_ON_ERROR | JSON_BIGINT_AS_STRING);
$task = new NewTask(
    $given['type'],
    $given['payload'] ?? null,
    fairnessKey: $given['fairness_key'] ?? null,
    uniqueKey: $given['unique_key'] ?? null,
    priority: $given['priority'] ?? null,
);
if ($argv[1] === 'enqueue') {
    echo $nodes[0]->enqueue($task), "\n";
    exit;
}
$database = connect(getenv('DATABASE_URL'));
$database->beginTransaction();
echo (new SqlClient($database, getenv('TURNWISE_SCHEMA') ?: 'turnwise'))->enqueue($task), "\n";
$argv[1] === 'commit' ? $database->commit() : $database->rollBack();
