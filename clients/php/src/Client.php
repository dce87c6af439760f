<?php

declare(strict_types=1);

namespace Turnwise;

use SensitiveParameter;
use Turnwise\Internal\Http;
use Turnwise\Internal\Json;

/** One Turnwise server. It keeps no connection open, so handlers may share it. */
final class Client
{
    public const DEFAULT_URL = 'http://127.0.0.1:7420';

    /** @internal */
    public readonly Http $http;

    /** @param array<string, mixed> $options Guzzle's request options, such as `verify` or `proxy` */
    public function __construct(
        string $url = self::DEFAULT_URL,
        #[SensitiveParameter] ?string $token = null,
        array $options = [],
    ) {
        $this->http = Http::to($url, $token, $options);
    }

    /**
     * Returns the task's id, or that of the task which holds its unique key.
     *
     * @throws Refused
     * @throws Unavailable The task may have been stored, so it is not sent again
     */
    public function enqueue(NewTask $task): int
    {
        return $this->enqueueAll([$task])[0];
    }

    /**
     * Enqueues tasks of one queue, all or none, and returns their ids in order.
     *
     * @param iterable<NewTask> $tasks
     * @return list<int>
     * @throws Refused
     * @throws Unavailable The tasks may have been stored, so they are not sent again
     */
    public function enqueueAll(iterable $tasks): array
    {
        $tasks = array_values([...$tasks]);
        if ($tasks === []) {
            return [];
        }
        $path = Http::queuePath($tasks[0]->queue, 'tasks');
        return $this->http->once('POST', $path, Json::encode(['tasks' => $tasks], 'a task'))['ids'];
    }

    /**
     * The task as it stands once it has ended, or after `$wait` seconds.
     *
     * @throws Refused
     * @throws Unavailable
     */
    public function task(int $id, float $wait = 0): Task
    {
        return new Task($this->http->once('GET', "/v1/tasks/$id?wait=" . Json::duration($wait), wait: $wait));
    }
}
