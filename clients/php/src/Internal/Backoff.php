<?php

declare(strict_types=1);

namespace Turnwise\Internal;

use Closure;
use Throwable;

/**
 * Spaces out the tries of something that fails, and logs an outage without flooding the log.
 *
 * @internal
 */
final class Backoff
{
    private const FIRST_PAUSE = 0.1;
    private const LONGEST_PAUSE = 2.0;
    private const LOG_INTERVAL = 30.0;

    private float $pause = 0;
    private float $retryAt = 0;
    private float $logAt = 0;

    /** @param Closure(string): mixed $log */
    public function __construct(private readonly string $action, private readonly Closure $log)
    {
    }

    public function isOver(): bool
    {
        return Clock::now() >= $this->retryAt;
    }

    public function isFailing(): bool
    {
        return $this->pause > 0;
    }

    public function failed(Throwable $error): void
    {
        $this->pause = min(self::LONGEST_PAUSE, max(self::FIRST_PAUSE, 2 * $this->pause));
        $this->retryAt = Clock::now() + $this->pause * random_int(75, 100) / 100;
        if (Clock::now() >= $this->logAt) {
            $this->logAt = Clock::now() + self::LOG_INTERVAL;
            ($this->log)("cannot $this->action, and will try again: {$error->getMessage()}");
        }
    }

    public function succeeded(): void
    {
        if ($this->isFailing()) {
            ($this->log)("can $this->action again");
        }
        $this->pause = $this->retryAt = $this->logAt = 0;
    }
}
