<?php

declare(strict_types=1);

namespace Turnwise\Laravel;

use Turnwise\Failure;
use Turnwise\Internal\Channel;
use Turnwise\Internal\Clock;
use Turnwise\Internal\Http;
use Turnwise\Internal\Interrupts;
use Turnwise\Internal\Lease;
use Turnwise\Internal\Ledger;
use Turnwise\Internal\Loop;
use Turnwise\Internal\Outcome;
use Turnwise\Task;

/**
 * A process beside `queue:work` that sends its heartbeats and outcomes, however long a job blocks.
 * It outlives the worker just long enough to give back a job that the worker died with.
 *
 * @internal
 */
final class Keeper
{
    /** The lease whose job is running, until that job has been told to stop. */
    private ?Lease $running = null;

    public function __construct(
        private readonly Http $http,
        private readonly float $leaseLength,
        private readonly int $workerPid,
    ) {
    }

    public function serve(Channel $worker): void
    {
        $loop = new Loop();
        $ledger = new Ledger(
            $this->http->on($loop),
            $this->leaseLength,
            static fn (string $line): bool => error_log("turnwise: $line"),
            static fn (Task $task) => $worker->send('ended', $task->executionId),
        );
        // A program that a job started may keep the channel open after the worker has gone.
        while ($worker->isOpen() && posix_getppid() === $this->workerPid) {
            $this->obey($worker, $ledger);
            $ledger->tend();
            if ($ledger->leases() === []) {
                Channel::fill([$worker], 1);
            } else {
                $loop->turn([$worker]);
            }
            if ($this->running?->loss !== null) {
                $reason = "task {$this->running->task->id} was stopped, because {$this->running->loss}";
                Interrupts::send($worker, $this->workerPid, $this->running->task->executionId, $reason);
                $this->running = null;
            }
        }
        $this->obey($worker, $ledger);
        $this->windUp($ledger, $loop);
    }

    private function obey(Channel $worker, Ledger $ledger): void
    {
        while ($message = $worker->receive(0)) {
            match (array_shift($message)) {
                'hold' => $this->hold($ledger, ...$message),
                'end' => $this->end($ledger, ...$message),
            };
        }
    }

    private function hold(Ledger $ledger, Task $task, float $askedAt): void
    {
        // A listener that throws can make Laravel drop a job. Its lease must not be kept for ever.
        $this->failUnended($ledger, 'the worker went on to another job, and left this one without an outcome');
        $this->running = $ledger->hold($task, $askedAt);
    }

    private function end(Ledger $ledger, Task $task, Outcome $outcome, ?string $progress): void
    {
        $lease = $ledger->hold($task, Clock::now());
        [$lease->outcome, $lease->progress] = [$outcome, $progress];
        $this->running = null;
    }

    private function windUp(Ledger $ledger, Loop $loop): void
    {
        $this->failUnended($ledger, 'the worker ended during the job: it timed out, crashed or was killed');
        $deadline = Clock::now() + Ledger::LAST_OUTCOMES;
        while ($ledger->leases() !== [] && Clock::now() < $deadline) {
            $ledger->tend();
            $loop->turn([]);
        }
        $ledger->abandon();
    }

    private function failUnended(Ledger $ledger, string $cause): void
    {
        foreach ($ledger->leases() as $lease) {
            $lease->outcome ??= Outcome::fail(new Failure($cause, 'crash'));
        }
    }
}
