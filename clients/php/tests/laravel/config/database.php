<?php

declare(strict_types=1);

return [
    'default' => 'pgsql',
    'connections' => [
        'pgsql' => ['driver' => 'pgsql', 'url' => env('DATABASE_URL'), 'schema' => env('TURNWISE_SCHEMA')],
    ],
];
