<?php

declare(strict_types=1);

namespace Turnwise;

use RuntimeException;
use Throwable;

/** Any exception fails a task. A handler throws this one to say how. */
class Failure extends RuntimeException
{
    /**
     * @param string|null $kind A short label for the retry policy
     * @param float|null $retryAfter Asks the retry policy for this delay, in seconds
     * @param bool $permanent Parks the task with no retry
     */
    public function __construct(
        string $message,
        public readonly ?string $kind = null,
        public readonly ?float $retryAfter = null,
        public readonly bool $permanent = false,
        ?Throwable $previous = null,
    ) {
        parent::__construct($message, previous: $previous);
    }
}
