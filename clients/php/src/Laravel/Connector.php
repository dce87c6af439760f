<?php

declare(strict_types=1);

namespace Turnwise\Laravel;

use Illuminate\Queue\Connectors\ConnectorInterface;
use Turnwise\Client;

/** Reads a connection of `config/queue.php`. */
final class Connector implements ConnectorInterface
{
    /** @param array<string, mixed> $config */
    public function connect(array $config): TurnwiseQueue
    {
        $client = new Client($config['url'] ?? Client::DEFAULT_URL, $config['token'] ?? null, $config['http'] ?? []);
        $jobs = $config['jobs'] ?? [];
        $types = [TurnwiseQueue::TYPE, ...array_map(strval(...), array_keys($jobs))];
        return new TurnwiseQueue(
            $client,
            new Consumer($client->http, $types, (float) ($config['lease'] ?? 30), (float) ($config['block_for'] ?? 0)),
            defaultQueue: $config['queue'] ?? 'default',
            database: $config['database'] ?? null,
            schema: $config['schema'] ?? 'turnwise',
            jobs: $jobs,
            afterCommit: (bool) ($config['after_commit'] ?? false),
        );
    }
}
