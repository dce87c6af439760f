<?php

declare(strict_types=1);

namespace Turnwise\Internal;

use Closure;
use Throwable;
use Turnwise\Refused;
use Turnwise\Task;

/**
 * A task that this worker holds, from its claim until its outcome is recorded. It sends the heartbeats.
 *
 * @internal
 */
final class Lease
{
    private const PROGRESS_INTERVAL = 1.0;
    private const SHORTEST_TIMEOUT = 1.0;

    public ?Outcome $outcome = null;
    /** Why the work must stop, once the lease is lost. */
    public ?string $loss = null;
    /** Progress that the server does not have yet, as JSON. */
    public ?string $progress = null;

    private float $renewAt;
    private float $expiresAt;
    private float $reportAt = 0;
    private bool $renewing = false;
    private ?Backoff $backoff = null;

    /**
     * @param float $askedAt When the claim was first sent. The lease may be that old
     * @param Closure(string): mixed $log
     */
    public function __construct(
        public readonly Task $task,
        public readonly Http $http,
        private readonly float $length,
        float $askedAt,
        private readonly Closure $log,
    ) {
        $this->renewAt = $askedAt + $length / 3;
        $this->expiresAt = Clock::now() + $length;
    }

    public function log(string $event): void
    {
        ($this->log)("task {$this->task->id} $event");
    }

    /** Its last progress goes first, because an outcome ends the lease. */
    public function isReadyToRecord(): bool
    {
        return $this->outcome !== null && ($this->progress === null || $this->loss !== null);
    }

    /** Whether it may be what killed its earlier workers: this is its third attempt or later, after an expiry. */
    public function isSuspect(): bool
    {
        return $this->task->attempts >= 3 && $this->task->lastError === 'lease expired';
    }

    public function renewIfDue(): void
    {
        $now = Clock::now();
        $hasNews = $this->progress !== null && ($now >= $this->reportAt || $this->outcome !== null);
        if ($this->renewing || $this->loss !== null || ($now < $this->renewAt && !$hasNews)) {
            return;
        }
        $this->backoff ??= new Backoff("renew the lease of task {$this->task->id}", $this->log);
        if (!$this->backoff->isOver() && $now < $this->expiresAt) {
            return;
        }
        $this->renewing = true;
        $progress = $this->progress;
        $body = Json::with(Json::encode(['execution_id' => $this->task->executionId], 'an id'), 'progress', $progress);
        $this->http->post("/v1/tasks/{$this->task->id}/heartbeat", $body, $this->timeout($now))->then(
            fn () => $this->renewed($now, $progress),
            fn (Throwable $error) => $this->notRenewed($error, $progress),
        );
    }

    private function timeout(float $now): float
    {
        // A connection that has gone silent is given up while there is time to try another.
        $longest = min(Http::TIMEOUT, $this->length / 2);
        // Only a failed heartbeat stops the handler, so it must fail when the lease ends.
        return min($longest, max($this->expiresAt - $now, self::SHORTEST_TIMEOUT));
    }

    private function renewed(float $askedAt, ?string $progress): void
    {
        $this->renewing = false;
        $this->renewAt = $askedAt + $this->length / 3;
        $this->expiresAt = $askedAt + $this->length;
        if ($progress !== null) {
            $this->reportAt = $askedAt + self::PROGRESS_INTERVAL;
        }
        $this->forget($progress);
        $this->backoff->succeeded();
    }

    private function notRenewed(Throwable $error, ?string $progress): void
    {
        $this->renewing = false;
        $status = $error instanceof Refused ? $error->getCode() : null;
        if ($status === 404 || $status === 409) {
            $this->loss = "its lease is lost: {$error->getMessage()}";
        } elseif ($status === 400 && $progress !== null) {
            $this->forget($progress);
            $this->log("cannot keep its progress: {$error->getMessage()}");
        } elseif (Clock::now() >= $this->expiresAt) {
            // Another worker may be given the task now.
            $this->loss = "its lease ran out: {$error->getMessage()}";
        } else {
            $this->backoff->failed($error);
        }
    }

    private function forget(?string $sentProgress): void
    {
        if ($this->progress === $sentProgress) {
            $this->progress = null;
        }
    }
}
