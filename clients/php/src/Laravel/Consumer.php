<?php

declare(strict_types=1);

namespace Turnwise\Laravel;

use Closure;
use Turnwise\Cancelled;
use Turnwise\Internal\Clock;
use Turnwise\Internal\Http;
use Turnwise\Internal\Interrupts;
use Turnwise\Internal\Json;
use Turnwise\Internal\Outcome;
use Turnwise\Internal\Process;
use Turnwise\Task;
use Turnwise\Unavailable;

/**
 * Claims tasks for `queue:work`, one at a time. Jobs run in this process, so it hands each lease to
 * a Keeper in another.
 *
 * @internal
 */
final class Consumer
{
    private const CLAIM_TIMEOUT = 10.0;
    private const CLAIM_TRIES = 3;

    /** @var array<string, array{string, float}> By queue, the id and the time of a claim that got no answer */
    private array $unanswered = [];
    /** @var array<string, true> The queues that have come back empty since the last task */
    private array $empty = [];
    private ?Process $keeper = null;
    private Interrupts $interrupts;

    /** @param list<string> $types */
    public function __construct(
        private readonly Http $http,
        private readonly array $types,
        private readonly float $lease,
        private readonly float $wait,
    ) {
    }

    public function claim(string $queue): ?Task
    {
        // First, so that a process which cannot fork takes no task.
        $keeper = $this->keeper();
        [$requestId, $askedAt] = $this->unanswered[$queue] ??= [bin2hex(random_bytes(16)), Clock::now()];
        // Laravel asks its queues in order, so it returns to an empty one only when all were empty.
        $wait = isset($this->empty[$queue]) ? $this->wait : 0;
        $claim = Json::encode([
            'types' => $this->types,
            'lease' => Json::duration($this->lease),
            'wait' => Json::duration($wait),
            'request_id' => $requestId,
        ], 'a claim');
        // Repeated here, because Laravel takes some broken connections as a reason to quit.
        $reply = retry(
            self::CLAIM_TRIES,
            fn (): array => $this->http
                ->post(Http::queuePath($queue, 'claims'), $claim, $wait + self::CLAIM_TIMEOUT)
                ->wait(),
            100,
            static fn (mixed $error): bool => $error instanceof Unavailable,
        );
        unset($this->unanswered[$queue]);
        if ($reply['tasks'] === []) {
            $this->empty[$queue] = true;
            return null;
        }
        $this->empty = [];
        $task = new Task($reply['tasks'][0]);
        $keeper->channel->send('hold', $task, $askedAt);
        return $task;
    }

    /** @throws Cancelled */
    public function whileLeased(Task $task, Closure $work): void
    {
        $this->interrupts->during($task->executionId, $work);
    }

    /**
     * Waits until the outcome is recorded, for a lease's length at most. The keeper goes on trying after that.
     *
     * @param array<string, int>|null $progress
     */
    public function end(Task $task, Outcome $outcome, ?array $progress = null): void
    {
        $this->interrupts->disarm();
        $keeper = $this->keeper()->channel;
        $keeper->send('end', $task, $outcome, $progress === null ? null : Json::encode($progress, 'the progress'));
        do {
            $message = $keeper->receive($this->lease);
        } while ($message !== null && $message !== ['ended', $task->executionId]);
        if (!$keeper->isOpen()) {
            throw new Unavailable("task $task->id may run again: the process that was recording its outcome has died");
        }
    }

    private function keeper(): Process
    {
        if ($this->keeper === null || $this->keeper->ending() !== null) {
            $this->keeper?->destroy();
            $this->keeper = Process::fork((new Keeper($this->http, $this->lease, getmypid()))->serve(...));
            $this->interrupts = new Interrupts($this->keeper->channel);
        }
        return $this->keeper;
    }
}
