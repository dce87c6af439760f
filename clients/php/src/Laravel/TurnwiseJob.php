<?php

declare(strict_types=1);

namespace Turnwise\Laravel;

use Illuminate\Container\Container;
use Illuminate\Contracts\Queue\Job as JobContract;
use Illuminate\Queue\Jobs\Job;
use Throwable;
use Turnwise\Cancelled;
use Turnwise\Failure;
use Turnwise\Internal\Outcome;
use Turnwise\Task;

/**
 * A claimed task, as Laravel's worker sees it.
 *
 * Laravel decides about retries. So a release is a snooze, which no retry policy can turn into
 * anything else. A snooze spends no attempt, so the task's progress counts the releases.
 */
final class TurnwiseJob extends Job implements JobContract
{
    private bool $ended = false;
    private ?Throwable $failure = null;

    /** @internal */
    public function __construct(
        Container $container,
        ?string $connectionName,
        private readonly Consumer $consumer,
        public readonly Task $task,
        private readonly string $body,
    ) {
        $this->container = $container;
        $this->connectionName = $connectionName;
        $this->queue = $task->queue;
    }

    public function getJobId(): string
    {
        return (string) $this->task->id;
    }

    public function getRawBody(): string
    {
        return $this->body;
    }

    public function attempts(): int
    {
        return $this->task->attempts + $this->releases();
    }

    public function fire(): void
    {
        try {
            $this->consumer->whileLeased($this->task, parent::fire(...));
        } catch (Cancelled $cancelled) {
            // The job has not failed, and may be with another worker. Laravel leaves a deleted one alone.
            parent::delete();
            $this->end(Outcome::release());
            throw $cancelled;
        }
        // Only a job that was pushed as a string can get here without deleting itself.
        $this->end(Outcome::fail(new Failure('the job returned, and was neither deleted nor released')));
    }

    public function release(mixed $delay = 0): void
    {
        parent::release($delay);
        $this->end(Outcome::release($this->secondsUntil($delay)), ['releases' => $this->releases() + 1]);
    }

    public function fail(mixed $e = null): void
    {
        $this->failure = $e instanceof Throwable ? $e : null;
        parent::fail($e);
    }

    public function delete(): void
    {
        parent::delete();
        if (!$this->hasFailed()) {
            $this->end(Outcome::complete());
            return;
        }
        $failure = $this->failure === null
            ? new Failure('the job called fail()', permanent: true)
            : new Failure(Outcome::describe($this->failure), get_debug_type($this->failure), permanent: true);
        // A redrive starts the count of attempts again.
        $this->end(Outcome::fail($failure), $this->releases() > 0 ? ['releases' => 0] : null);
    }

    private function releases(): int
    {
        return (int) ($this->task->progress['releases'] ?? 0);
    }

    /** @param array<string, int>|null $progress */
    private function end(Outcome $outcome, ?array $progress = null): void
    {
        if (!$this->ended) {
            $this->ended = true;
            $this->consumer->end($this->task, $outcome, $progress);
        }
    }
}
