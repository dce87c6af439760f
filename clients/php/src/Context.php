<?php

declare(strict_types=1);

namespace Turnwise;

use InvalidArgumentException;
use Turnwise\Internal\Channel;
use Turnwise\Internal\Json;

/** What a handler gets beside the payload. */
final class Context
{
    private const MAX_PROGRESS_BYTES = 8192;

    private ?int $cost = null;

    /** @internal */
    public function __construct(public readonly Task $task, private readonly Channel $supervisor)
    {
    }

    /**
     * Says how far the work has come. The task keeps the latest, and its next execution finds it in
     * `$task->progress`. This does not wait for the server.
     */
    public function setProgress(mixed $progress): void
    {
        $json = Json::encode($progress, 'the progress');
        if (strlen($json) > self::MAX_PROGRESS_BYTES) {
            throw new InvalidArgumentException(
                sprintf('progress: must be at most %d bytes of JSON, got %d', self::MAX_PROGRESS_BYTES, strlen($json)),
            );
        }
        $this->supervisor->send('progress', $json);
    }

    /** Says what this execution cost, in a unit of your own. Governors are shown it. */
    public function setCost(int $cost): void
    {
        $this->cost = $cost;
    }

    public function cost(): ?int
    {
        return $this->cost;
    }
}
