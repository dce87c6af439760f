<?php

declare(strict_types=1);

$connection = [
    'driver' => 'turnwise',
    'url' => env('TURNWISE_URL'),
    'token' => env('TURNWISE_WORKER_TOKEN'),
    'lease' => env('LEASE_SECONDS', 30),
    'block_for' => env('BLOCK_FOR'),
    'jobs' => ['block' => App\Probe::class],
];

return [
    'default' => 'turnwise',
    'connections' => [
        'turnwise' => $connection + ['database' => 'pgsql', 'schema' => env('TURNWISE_SCHEMA')],
        'http' => $connection,
    ],
    'failed' => ['driver' => 'database-uuids', 'database' => 'pgsql', 'table' => 'failed_jobs'],
];
