<?php

declare(strict_types=1);

namespace Turnwise\Internal;

use Turnwise\Unavailable;

/**
 * A worker's main loop. It shares the slots among the nodes, and shuts down in order.
 *
 * @internal
 */
final class Supervisor
{
    /** How long a shutdown waits for the answer to a claim, so as to release its tasks. */
    private const LAST_CLAIMS = 5.0;

    /** A released task returns to its place, so with no delay the next claim would bring it back. */
    private const SUSPECT_DELAY = 1.0;

    /** Quick handlers end within this, and one claim and one batch of outcomes then serve them all. */
    private const LINGER = 0.005;

    /** @var array<int, Lease> Claimed, and not yet started */
    private array $waiting = [];
    private float $lingerUntil = 0;
    private ?float $stoppedAt = null;

    /** @param array<int, Claimer> $claimers Each goes to the back when it has had a turn */
    public function __construct(
        private readonly Loop $loop,
        private array $claimers,
        private readonly Pool $pool,
        private readonly float $grace,
    ) {
    }

    public function run(): void
    {
        $wasAsync = pcntl_async_signals(true);
        $formerHandlers = [];
        foreach ([SIGTERM, SIGINT] as $signal) {
            $formerHandlers[$signal] = pcntl_signal_get_handler($signal);
            pcntl_signal($signal, $this->stop(...));
        }
        try {
            while ($this->stoppedAt === null) {
                $this->turn();
            }
            $this->shutDown();
        } finally {
            $this->pool->destroy();
            $unrecorded = array_sum(array_map(static fn (Claimer $of): int => $of->ledger->abandon(), $this->claimers));
            array_map(pcntl_signal(...), array_keys($formerHandlers), $formerHandlers);
            pcntl_async_signals($wasAsync);
        }
        foreach ($this->claimers as $claimer) {
            if ($claimer->refusal !== null) {
                throw $claimer->refusal;
            }
        }
        if ($unrecorded > 0) {
            throw new Unavailable("the worker stopped with $unrecorded of its outcomes unrecorded");
        }
    }

    private function stop(): void
    {
        $this->stoppedAt ??= Clock::now();
    }

    private function shutDown(): void
    {
        while (!$this->pool->isIdle() || $this->awaitsLastClaim()) {
            if (Clock::now() >= $this->stoppedAt + $this->grace) {
                $this->pool->cancelAll('the worker is shutting down');
            }
            $this->turn();
        }
        $deadline = Clock::now() + Ledger::LAST_OUTCOMES;
        while ($this->held() !== [] && Clock::now() < $deadline) {
            $this->turn();
        }
    }

    private function awaitsLastClaim(): bool
    {
        return Clock::now() < $this->stoppedAt + self::LAST_CLAIMS
            && array_filter($this->claimers, static fn (Claimer $claimer): bool => $claimer->isUnanswered()) !== [];
    }

    private function turn(): void
    {
        $this->loop->turn($this->pool->channels());
        $this->pool->tend();
        foreach ($this->claimers as $claimer) {
            array_push($this->waiting, ...$claimer->take());
            $claimer->repeatIfDue();
            if ($claimer->refusal !== null) {
                $this->stop();
            }
        }
        $this->startWaiting();
        if (Clock::now() < $this->lingerUntil && !$this->pool->isIdle()) {
            return;
        }
        $this->lingerUntil = 0;
        if ($this->stoppedAt === null) {
            $this->claim();
        }
        foreach ($this->claimers as $claimer) {
            $claimer->ledger->tend();
        }
    }

    private function startWaiting(): void
    {
        $free = $this->pool->free();
        foreach ($this->waiting as $index => $lease) {
            if ($this->stoppedAt !== null || $lease->loss !== null) {
                $lease->outcome = Outcome::release();
            } elseif ($lease->isSuspect() && $this->hasSuspectAheadOf($lease)) {
                $lease->outcome = Outcome::release(self::SUSPECT_DELAY);
            } elseif ($free === [] || ($lease->isSuspect() && $this->hasSuspectBeside($lease))) {
                continue;
            } else {
                array_shift($free)->start($lease);
                $this->lingerUntil = $this->lingerUntil ?: Clock::now() + self::LINGER;
            }
            unset($this->waiting[$index]);
        }
    }

    /**
     * When a worker dies, nothing tells which task killed it, and its tasks come back together. So
     * it keeps only one suspect: the one that runs, or else the first that waits.
     */
    private function hasSuspectAheadOf(Lease $lease): bool
    {
        $behind = array_slice($this->waiting, array_search($lease, array_values($this->waiting), true));
        foreach ($this->held() as $other) {
            if ($other->isSuspect() && $other->outcome === null && !in_array($other, $behind, true)) {
                return true;
            }
        }
        return false;
    }

    /** That one starts only when its node has taken the others back, in case it kills this worker too. */
    private function hasSuspectBeside(Lease $lease): bool
    {
        foreach ($this->held() as $other) {
            if ($other !== $lease && $other->isSuspect() && $other->http === $lease->http) {
                return true;
            }
        }
        return false;
    }

    /** Divides the slots that nothing has a claim on among the nodes, starting with the one that has waited longest. */
    private function claim(): void
    {
        $promised = array_sum(array_map(static fn (Claimer $claimer): int => $claimer->promised(), $this->claimers));
        $room = count($this->pool->free()) - count($this->waiting) - $promised;
        $ready = array_filter($this->claimers, static fn (Claimer $claimer): bool => $claimer->isReady());
        foreach ($ready as $index => $claimer) {
            if ($room <= 0) {
                return;
            }
            $share = (int) ceil($room / count($ready));
            $claimer->claim($share);
            $room -= $share;
            unset($ready[$index], $this->claimers[$index]);
            $this->claimers[$index] = $claimer;
        }
    }

    /** @return list<Lease> */
    private function held(): array
    {
        $leases = array_map(static fn (Claimer $claimer): array => $claimer->ledger->leases(), $this->claimers);
        return array_values(array_merge(...$leases));
    }
}
