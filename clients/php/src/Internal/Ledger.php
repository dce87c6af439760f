<?php

declare(strict_types=1);

namespace Turnwise\Internal;

use Closure;
use Throwable;
use Turnwise\Refused;
use Turnwise\Task;

/**
 * The leases that a worker holds on one node. It keeps them alive, and records their outcomes in
 * batches. Each leaves with an answer from the server, or with a line in the log.
 *
 * @internal
 */
final class Ledger
{
    /** How long a shutdown tries to record the last outcomes. */
    public const LAST_OUTCOMES = 10.0;

    /** Far below what a request may hold. One larger outcome goes alone. */
    private const BATCH_BYTES = 256 << 10;

    /** @var array<string, Lease> By execution id */
    private array $leases = [];
    private bool $recording = false;
    /** How many outcomes are to go one at a time, to find the one for which their batch was refused. */
    private int $alone = 0;
    private readonly Backoff $backoff;

    /**
     * @param Closure(string): mixed $log
     * @param (Closure(Task, string): mixed)|null $onOutcome
     */
    public function __construct(
        public readonly Http $http,
        private readonly float $leaseLength,
        private readonly Closure $log,
        private readonly ?Closure $onOutcome,
    ) {
        $this->backoff = new Backoff("record outcomes on $http->name", $log);
    }

    public function hold(Task $task, float $askedAt): Lease
    {
        return $this->leases[$task->executionId]
            ??= new Lease($task, $this->http, $this->leaseLength, $askedAt, $this->log);
    }

    /** @return array<string, Lease> By execution id */
    public function leases(): array
    {
        return $this->leases;
    }

    /** Whether more tasks would only add to outcomes that are not getting through. */
    public function isBehind(): bool
    {
        return $this->backoff->isFailing() || count($this->leases) >= 1000;
    }

    public function tend(): void
    {
        foreach ($this->leases as $lease) {
            $lease->renewIfDue();
        }
        if (!$this->recording && $this->backoff->isOver()) {
            $this->record();
        }
    }

    /** @return int How many leases are left to expire */
    public function abandon(): int
    {
        foreach ($this->leases as $lease) {
            $outcome = $lease->outcome->name ?? 'none yet';
            $lease->log("may run again: its outcome ($outcome) was not recorded on {$this->http->name}");
        }
        return count($this->leases);
    }

    private function record(): void
    {
        [$batch, $items, $bytes] = [[], [], 0];
        foreach ($this->leases as $lease) {
            if (!$lease->isReadyToRecord()) {
                continue;
            }
            $item = $lease->outcome->json($lease->task);
            $bytes += strlen($item);
            if ($batch !== [] && ($this->alone > 0 || $bytes > self::BATCH_BYTES)) {
                break;
            }
            $batch[] = $lease;
            $items[] = $item;
        }
        if ($batch === []) {
            return;
        }
        $this->recording = true;
        $this->alone = max(0, $this->alone - 1);
        $this->http->post('/v1/outcomes', '{"outcomes":[' . implode(',', $items) . ']}', Http::TIMEOUT)
            ->then(fn (array $reply) => $this->recorded($batch, $reply['results']))
            ->otherwise(fn (Throwable $error) => $this->notRecorded($batch, $error));
    }

    /**
     * @param list<Lease> $batch
     * @param list<array<string, mixed>> $results
     */
    private function recorded(array $batch, array $results): void
    {
        $this->recording = false;
        $this->backoff->succeeded();
        foreach ($results as $index => $result) {
            $this->close($batch[$index], $result['state'] ?? 'lost', $result['problem']['detail'] ?? null);
        }
    }

    /** @param list<Lease> $batch */
    private function notRecorded(array $batch, Throwable $error): void
    {
        $this->recording = false;
        [$lease] = $batch;
        if (!$error instanceof Refused || !in_array($error->getCode(), [400, 413], true)) {
            $this->backoff->failed($error);
        } elseif (count($batch) > 1) {
            $this->alone = count($batch);
        } elseif ($lease->outcome->name === 'fail') {
            $this->close($lease, 'lost', $error->getMessage());
        } else {
            $lease->log("fails, because its outcome was refused: {$error->getMessage()}");
            $lease->outcome = Outcome::unusable($error, $lease->outcome->fields['cost'] ?? null);
        }
    }

    private function close(Lease $lease, string $state, ?string $refusal): void
    {
        unset($this->leases[$lease->task->executionId]);
        if ($refusal !== null) {
            $lease->log("ended, but its outcome ({$lease->outcome->name}) does not count: $refusal");
        }
        try {
            $this->onOutcome?->__invoke($lease->task, $state);
        } catch (Throwable $error) {
            $lease->log('made onOutcome fail: ' . Outcome::describe($error));
        }
    }
}
