<?php

declare(strict_types=1);

namespace Turnwise\Internal;

use Turnwise\Failure;

/**
 * A process that runs one handler at a time, as the supervisor sees it.
 *
 * @internal
 */
final class Slot
{
    /** How long a cancelled handler has to end before its process is killed. */
    private const CANCEL_GRACE = 5.0;

    public readonly Process $process;

    private ?Lease $lease = null;
    private ?float $killAt = null;
    private ?string $lastWords = null;

    public function __construct(Runner $runner)
    {
        $this->process = Process::fork($runner->serve(...));
    }

    public function isFree(): bool
    {
        return $this->lease === null;
    }

    public function start(Lease $lease): void
    {
        $this->lease = $lease;
        $this->process->channel->send('run', $lease->task->fields);
    }

    public function cancel(string $reason): void
    {
        if ($this->lease === null || $this->killAt !== null) {
            return;
        }
        $this->killAt = Clock::now() + self::CANCEL_GRACE;
        $this->lease->log("is being stopped, because $reason");
        Interrupts::send($this->process->channel, $this->process->pid, $this->lease->task->executionId, $reason);
    }

    /** @return bool Whether its process is still of use */
    public function tend(): bool
    {
        $ending = $this->process->ending();
        $channel = $this->process->channel;
        while ($message = $ending === null ? $channel->take() : $channel->receive(0)) {
            match ($message[0]) {
                'progress' => $this->noteProgress($message[1]),
                'outcome' => $this->finish($message[1]),
                'dying' => $this->lastWords = $message[1],
            };
        }
        if ($ending !== null) {
            $cause = $this->lastWords ?? $ending;
            $this->finish(Outcome::fail(new Failure("the handler's process ended with $cause", 'crash')));
            return false;
        }
        if (Clock::now() >= ($this->killAt ?? INF)) {
            $this->lease->log('did not stop, so its process is killed');
            $this->finish(Outcome::release());
            return false;
        }
        if ($this->lease?->loss !== null) {
            $this->cancel($this->lease->loss);
        }
        return true;
    }

    private function noteProgress(string $json): void
    {
        if ($this->lease !== null) {
            $this->lease->progress = $json;
        }
    }

    private function finish(Outcome $outcome): void
    {
        if ($this->lease === null) {
            return;
        }
        if ($outcome->name === 'fail') {
            // As JSON, so that a task's text cannot forge a line of the log.
            $error = Json::encode($outcome->fields['error'], 'an error', JSON_INVALID_UTF8_SUBSTITUTE);
            $this->lease->log("failed: $error");
        }
        $this->lease->outcome = $outcome;
        $this->lease = $this->killAt = null;
    }
}
